import java.net.*;
import java.util.*;
import java.util.concurrent.*;

/** Values of every shape, and one class in two loaders. It prints each collection as Java iterates it, in JSON. */
public class Values {
    public static class Twin { public static int number; }

    static class Shadow extends ArrayList<Integer> { int size = 99; }

    static final Map<String, Object> all = new LinkedHashMap<>();
    static final List<Class<?>> twins = new ArrayList<>();
    static final double[] doubles = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, -0.0, 0.1};
    static final float[] floats = {Float.NaN, 0.1f, Float.MAX_VALUE};
    static final String[] texts = {"", "caf\u00e9", "\u4e16\u754c", "\ud83d\ude00", "a\ud800b", "\udc00", "\0\u001b[2J\n"};
    static final char[] chars = {'a', '\u4e16', '\ud800'};
    static final List<Object> loop = new ArrayList<>();
    static final Map<String, Object> mapLoop = new HashMap<>();
    static final Map<Object, Object> keyed = new LinkedHashMap<>();
    static final Map<TimeUnit, String> byEnum = new EnumMap<>(TimeUnit.class);

    static <C extends Collection<Integer>> C filled(C collection) {
        for (int i = 0; i < 12; i++) collection.add(i * 37 % 101);
        if (collection instanceof Queue) {
            for (int i = 0; i < 9; i++) { ((Queue<?>) collection).poll(); collection.add(200 + i); }
        }
        collection.remove(10);
        return collection;
    }

    /** The keys all have one hash code, so hash maps keep them in a tree. */
    static <M extends Map<? super String, ? super Integer>> M filled(M map) {
        for (int i = 0; i < 32; i++) {
            String key = "";
            for (int bit = 0; bit < 5; bit++) key += (i >> bit & 1) == 0 ? "Aa" : "BB";
            map.put(key.intern(), i);
        }
        for (int i = 0; i < 40; i++) map.put("key" + i, i);
        map.remove("AaAaAaAaBB");
        return map;
    }

    static void add(Object... values) {
        for (Object value : values) all.put(all.size() + " " + value.getClass().getName(), value);
    }

    static void addOf(Class<?> type, Object... items) throws Exception {
        Class<?>[] parameters = new Class<?>[items.length];
        Arrays.fill(parameters, Object.class);
        try { add(type.getMethod("of", parameters).invoke(null, items)); } catch (NoSuchMethodException before9) { }
    }

    static Object pair = Arrays.asList(1, new Object());
    static {
        try {
            pair = List.class.getMethod("of", Object.class, Object.class).invoke(null, 1, new Object());
        } catch (ReflectiveOperationException before9) { }
    }

    static String json(Object value) {
        StringJoiner parts = value instanceof Map ? new StringJoiner(",", "{", "}") : new StringJoiner(",", "[", "]");
        if (value instanceof Map) ((Map<?, ?>) value).forEach((k, v) -> parts.add(json(k) + ":" + json(v)));
        else if (value instanceof Collection) for (Object item : (Collection<?>) value) parts.add(json(item));
        else return value instanceof String || value instanceof Enum ? "\"" + value + "\"" : String.valueOf(value);
        return parts.toString();
    }

    public static void main(String[] arguments) throws Exception {
        List<Integer> list = filled(new ArrayList<Integer>());
        Map<String, Integer> map = filled(new HashMap<String, Integer>());
        for (Object empty : new Object[] {
            new LinkedList<>(), new Vector<>(), new Stack<>(), new ArrayDeque<>(), new PriorityQueue<>(), new Shadow(),
            new HashSet<>(), new LinkedHashSet<>(), new TreeSet<>(), new ArrayBlockingQueue<>(13),
            new LinkedBlockingQueue<>(), new LinkedBlockingDeque<>(), new PriorityBlockingQueue<>(),
            new ConcurrentLinkedQueue<>(), new ConcurrentLinkedDeque<>(), new CopyOnWriteArrayList<>(),
            new CopyOnWriteArraySet<>(), new ConcurrentSkipListSet<>(), ConcurrentHashMap.newKeySet(),
            Collections.newSetFromMap(new IdentityHashMap<>()),
        }) add(filled((Collection<Integer>) empty));
        for (Object empty : new Object[] {
            new LinkedHashMap<>(), new TreeMap<>(), new Hashtable<>(), new Properties(), new ConcurrentHashMap<>(),
            new ConcurrentSkipListMap<>(), new IdentityHashMap<>(), new WeakHashMap<>(),
        }) add(filled((Map<String, Integer>) empty));
        add(list, map, new ArrayList<>(), new HashMap<>(), new TreeMap<>(), new ArrayDeque<>(), new LinkedList<>());
        add(new ConcurrentHashMap<>(), new ConcurrentSkipListMap<>(), new Properties(), new WeakHashMap<>());
        add(Arrays.asList(1, null, "x", list), Collections.emptyList(), Collections.emptySet(), Collections.emptyMap());
        add(Collections.singleton(1), Collections.singletonList(null), Collections.singletonMap("k", true));
        add(Collections.unmodifiableList(Collections.synchronizedList(list)), Collections.unmodifiableMap(map));
        add(Collections.synchronizedMap(map), Collections.checkedList(list, Integer.class), Collections.nCopies(3, "x"));
        add(Collections.checkedMap(map, String.class, Integer.class), Collections.emptyNavigableMap());
        add(map.keySet(), map.values(), list.subList(2, 7).subList(1, 3), Collections.unmodifiableSet(map.keySet()));
        TreeMap<String, Integer> tree = filled(new TreeMap<String, Integer>());
        LinkedHashMap<String, Integer> linked = filled(new LinkedHashMap<String, Integer>());
        add(tree.keySet(), tree.values(), linked.keySet(), linked.values());
        add(EnumSet.of(TimeUnit.DAYS, TimeUnit.SECONDS), EnumSet.range(Character.UnicodeScript.LATIN, Character.UnicodeScript.BAMUM));
        for (Class<?> type : new Class<?>[] {List.class, Set.class}) {
            addOf(type); addOf(type, 1); addOf(type, 1, 2); addOf(type, 1, 2, 3);
        }
        addOf(Map.class); addOf(Map.class, "a", 1); addOf(Map.class, "a", 1, "b", 2);
        System.out.println("all=" + json(all));

        loop.add(1); loop.add(loop);
        mapLoop.put("self", mapLoop);
        keyed.put(1, "one"); keyed.put(null, "none"); keyed.put("1", "text");
        byEnum.put(TimeUnit.DAYS, null); byEnum.put(TimeUnit.SECONDS, "s");
        for (int number = 1; number <= 2; number++) {
            URL[] path = {Values.class.getProtectionDomain().getCodeSource().getLocation()};
            twins.add(new URLClassLoader(path, null).loadClass("Values$Twin"));
            twins.get(number - 1).getField("number").setInt(null, number);
        }
        System.setProperty("changed", "later \u4e16");
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
