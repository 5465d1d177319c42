import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;

/** Each kind of waste beside its mended form, what only looks like waste, and a random graph with all of them. */
@SuppressWarnings({"unchecked", "rawtypes"})
public class Wasteful {
    /** In each pair of fields, the second has what the first has, mended. */
    static class Pairs {
        Object[] strings, stringsMended, arrays, arraysMended, constant, constantMended, empty, emptyMended;
        Object[] sparse, sparseMended, colliding, collidingMended;
    }

    static class Key implements Comparable<Key> {
        final int id, hash;
        Key(int id, int hash) { this.id = id; this.hash = hash; }
        @Override public int hashCode() { return hash; }
        public int compareTo(Key other) { return id - other.id; }
    }

    static class Node { Object a, b; Node next; }

    static class Labelled extends HashMap<Object, Object> { Object label; }

    static class Session { final Map<String, Object> attributes = new HashMap<>(); final String locale = new String("en_GB".toCharArray()); }

    public static class Plugin {}

    static class PluginLoader extends URLClassLoader {
        PluginLoader() { super(new URL[] {Wasteful.class.getProtectionDomain().getCodeSource().getLocation()}, null); }
    }

    static final Pairs pairs = new Pairs();
    static final List<Session> sessions = new LinkedList<>();
    static final Random random = new Random(25);
    static Object[] harmless, plugins, none, sharing;
    static Object garbage;
    static Node graph;

    static Object[] many(int count, IntFunction<Object> make) {
        Object[] made = new Object[count];
        for (int i = 0; i < count; i++) made[i] = make.apply(i);
        return made;
    }

    static String fresh(String text) { return new String(text.toCharArray()); }

    static <M extends Map> M keyed(M map, int size, IntUnaryOperator hash) {
        for (int i = 0; i < size; i++) map.put(new Key(i, hash.applyAsInt(i)), Boolean.TRUE);
        return map;
    }

    static <C extends Collection> C filled(C collection, int size) {
        for (int i = 0; i < size; i++) collection.add(i);
        return collection;
    }

    static Object[] collections(int list, int table) {
        return new Object[] {filled(new ArrayList(list), 5), filled(new Vector(list), 5), filled(new PriorityQueue(list), 5), filled(new HashSet(table), 5),
            keyed(new HashMap(table), 5, i -> i), keyed(new LinkedHashMap(table), 5, i -> i), Collections.synchronizedList(filled(new ArrayList(list), 5))};
    }

    static Object[] maps(IntUnaryOperator hash) {
        return new Object[] {keyed(new HashMap(), 200, hash), keyed(new LinkedHashMap(), 200, hash), keyed(new ConcurrentHashMap(), 200, hash), keyed(new Hashtable(), 200, hash)};
    }

    static void stage() throws Exception {
        Object[] texts = many(3, i -> fresh("mended \u0416" + i)), arrays = many(3, i -> new int[] {-i, 77, 78});
        pairs.strings = many(30, i -> fresh("wasted \u0416" + i % 3));
        pairs.stringsMended = many(30, i -> texts[i % 3]);
        pairs.arrays = many(30, i -> new int[] {i % 3, 87, 88});
        pairs.arraysMended = many(30, i -> arrays[i % 3]);
        double[] ones = new double[100];
        Arrays.fill(ones, 1);
        pairs.constant = new Object[] {new byte[1001], new String[64], new Node[9], ones};
        pairs.constantMended = new Object[4];
        pairs.empty = new Object[] {new ArrayList(), new ArrayList(50), new HashMap(), new HashSet(), new TreeSet(), new ArrayDeque(), new ConcurrentHashMap(),
            new LinkedList(), new Hashtable(), Collections.unmodifiableSet(new LinkedHashSet()), filled(new HashSet(), 99)};
        ((Set) pairs.empty[10]).clear();
        pairs.emptyMended = new Object[pairs.empty.length];
        pairs.sparse = collections(1000, 1000);
        pairs.sparseMended = collections(5, 8);
        pairs.colliding = maps(i -> i % 3);
        pairs.collidingMended = maps(i -> i);

        byte[] nearlyConstant = new byte[1001];
        nearlyConstant[1000] = 1;
        Properties defaults = new Properties();
        defaults.put("only", "one");
        harmless = new Object[] {127, 5L, 'c', true, Collections.emptyList(), nearlyConstant, new int[] {0x01020304}, new float[] {Float.intBitsToFloat(0x01020304)},
            new long[] {1, 2, 1, 2, 1, 2, 1, 2}, new short[] {1, 2, 1, 2, 1, 2, 1, 2}, new Labelled(), filled(new ArrayList(), 6), filled(new ArrayBlockingQueue(99), 1),
            keyed(new HashMap(), 200, i -> random.nextInt()), filled(new ConcurrentLinkedQueue(), 1)};
        none = many(4, i -> new Node[0]);
        String original = fresh("shares its array");
        sharing = new Object[] {original, new String(original), new String(original)};
        plugins = new Object[] {Plugin.class, new PluginLoader().loadClass("Wasteful$Plugin"), new PluginLoader().loadClass("Wasteful$Plugin")};
        garbage = new java.lang.ref.SoftReference(many(50, i -> new Labelled[99]));
    }

    static Object value(int depth) {
        int pick = random.nextInt(5), size = depth > 2 ? 0 : random.nextInt(4), room = 1 + random.nextInt(40);
        switch (random.nextInt(10)) {
            case 0: case 1: return fresh("random text " + pick + "......".substring(pick));
            case 2: return pick < 2 ? (Object) (1000L + pick) : pick < 4 ? (Object) (pick * 50) : (Object) 0.5;
            case 3: { char[] letters = new char[5 + pick * 3]; Arrays.fill(letters, '\u1234'); letters[letters.length - 1] += random.nextInt(2); return letters; }
            case 4: return many(size + 1, i -> value(depth + 1));
            case 5: { Node node = new Node(); node.a = value(depth + 1); node.b = value(depth + 1); return node; }
            case 6: case 7: {
                List list = pick == 0 ? new LinkedList() : new ArrayList(room);
                for (int i = 0; i < size; i++) list.add(value(depth + 1));
                return pick == 1 ? Collections.unmodifiableCollection(list) : list;
            }
            default: {
                Map map = pick == 0 ? new Labelled() : pick == 1 ? new ConcurrentHashMap(room) : pick == 2 ? new TreeMap() : new HashMap(room);
                for (int i = 0; i < size; i++) map.put(new Key(i, i), value(depth + 1));
                if (pick == 0) ((Labelled) map).label = value(depth + 1);
                return map;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        stage();
        for (int i = 0; i < 300; i++) {
            Node node = new Node();
            node.a = value(0);
            node.b = value(0);
            node.next = graph;
            graph = node;
        }
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) sessions.add(new Session());
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
