import java.io.PrintWriter;
import java.lang.reflect.*;
import java.util.*;

/** Scala's collections and values, and what their own methods say. Reflection lets it run on 2.11, 2.12 and 2.13. */
public class Scalas {
    static final List<Object> all = new ArrayList<>(), values = new ArrayList<>(), unknown = new ArrayList<>();
    static Object list, range, map, nested, roomy;
    static final String IMMUTABLE = "scala.collection.immutable.", MUTABLE = "scala.collection.mutable.";

    static Object module(String name) throws Exception { return Class.forName(name + "$").getField("MODULE$").get(null); }

    static Object call(Object target, String name, Object... arguments) throws Exception {
        for (Method method : target.getClass().getMethods()) {
            if (!method.getName().equals(name) || method.getParameterCount() != arguments.length) continue;
            method.setAccessible(true);
            try { return method.invoke(target, arguments); } catch (IllegalArgumentException anotherOverload) {}
        }
        throw new NoSuchMethodException(target.getClass() + "." + name);
    }

    static Object make(String name, Object... arguments) throws Exception { return call(module(name), "apply", arguments); }

    /** The first four have one hash code. */
    static String key(int i) { return i < 4 ? new String[] {"AaAa", "AaBB", "BBAa", "BBBB"}[i] : "k" + i; }

    static Object filled(String name, int size, Object... implicits) throws Exception {
        Object builder = call(module(name), "newBuilder", implicits);
        for (int i = 0; i < size; i++) call(builder, "$plus$eq", name.endsWith("Map") ? make("scala.Tuple2", key(i), i) : key(i));
        return call(builder, "result");
    }

    /** The maps and sets of numbers. A mutable LongMap has the keys 0 and Long.MIN_VALUE apart. */
    static void numbered(int size) throws Exception {
        Object ints = call(module(IMMUTABLE + "IntMap"), "empty"), longs = call(module(IMMUTABLE + "LongMap"), "empty"), open = call(module(MUTABLE + "LongMap"), "empty");
        Object bits = call(call(module(MUTABLE + "BitSet"), "empty"), "clone");
        for (int i = 0; i < size; i++) {
            long wide = i == 2 ? Long.MIN_VALUE : i * (i % 2 == 0 ? 7L << 33 : -3);
            ints = call(ints, "updated", i * (i % 2 == 0 ? 7 : -3), key(i));
            longs = call(longs, "updated", wide, key(i));
            call(open, "update", wide, key(i));
            call(bits, "add", i * 21);
        }
        call(open, "remove", -9L);
        all.addAll(Arrays.asList(ints, longs, open, bits, call(module(IMMUTABLE + "BitSet"), "fromBitMask", call(bits, "toBitMask"))));
    }

    static Object lazy(String name, boolean isForced) throws Exception {
        Object some = call(call(module(IMMUTABLE + name), "from", 1), "take", 4);
        return isForced ? call(some, "force") : some;
    }

    static void collections(String version) throws Exception {
        boolean isNew = version.compareTo("2.13") > 0, isOld = version.startsWith("2.11");
        Object ordering = module("scala.math.Ordering$String"), tag = call(module("scala.reflect.ClassTag"), "AnyRef");
        for (int size : new int[] {0, 1, 2, 3, 4, 5, 70}) {
            for (String name : "List Vector Queue Set HashSet ListSet Map HashMap ListMap".split(" ")) all.add(filled(IMMUTABLE + name, size));
            for (String name : "ArrayBuffer ListBuffer Queue HashSet LinkedHashSet HashMap LinkedHashMap".split(" ")) all.add(filled(MUTABLE + name, size));
            for (String name : "TreeSet TreeMap".split(" ")) {
                all.add(filled(IMMUTABLE + name, size, ordering));
                if (!isOld) all.add(filled(MUTABLE + name, size, ordering));
            }
            all.add(filled(MUTABLE + "PriorityQueue", size, ordering));
            all.add(filled("scala.collection.concurrent.TrieMap", size));
            all.add(isNew ? filled(IMMUTABLE + "ArraySeq", size, tag) : filled(MUTABLE + "ArraySeq", size));
            if (isNew) for (String name : "VectorMap SeqMap".split(" ")) all.add(filled(IMMUTABLE + name, size));
            numbered(size);
        }
        Object vector = filled(IMMUTABLE + "Vector", 1100);
        all.addAll(Arrays.asList(vector, call(call(vector, "drop", 45), "dropRight", 50), filled(IMMUTABLE + "Vector", 33_000), filled(IMMUTABLE + "HashMap", 1100)));
        for (int i = 0; i < 40; i++) vector = call(call(vector, isNew ? "prepended" : "appendFront", "p" + i), isNew ? "appended" : "appendBack", "a" + i);
        all.add(call(vector, isNew ? "updated" : "updateAt", 500, "changed"));
        all.add(call(call(call(filled(IMMUTABLE + "Queue", 3), "enqueue", "x"), "enqueue", "y"), "tail"));
        Object withNull = filled(MUTABLE + "HashSet", 3), refs = call(module(MUTABLE + "AnyRefMap"), "empty"), queue = filled(MUTABLE + "Queue", 14);
        call(withNull, "add", (Object) null);
        for (int i = 0; i < 9; i++) { call(refs, "update", key(i), i); call(queue, "$plus$eq", call(queue, "dequeue")); }
        call(refs, "remove", key(5));
        Object predef = module("scala.Predef"), ranges = module(IMMUTABLE + "Range");
        all.addAll(Arrays.asList(withNull, refs, queue, range = call(ranges, "apply", 10, 0, -3), call(ranges, "inclusive", 1, 5), call(ranges, "apply", 3, 3),
            call(predef, "wrapIntArray", new int[] {4, 5}), call(predef, "wrapRefArray", (Object) new String[] {"r"}),
            call(filled(IMMUTABLE + "Map", 2), "withDefaultValue", 0), call(filled(MUTABLE + "HashMap", 2), "withDefaultValue", 0), lazy("Stream", true)));
        Object converters = module(isOld ? "scala.collection.JavaConversions" : "scala.collection.JavaConverters");
        all.addAll(Arrays.asList(call(converters, "asScalaBuffer", new ArrayList<>(Arrays.asList(1, 2))), call(converters, "mapAsScalaMap", new TreeMap<>(Collections.singletonMap("a", 1))),
            call(converters, "asScalaSet", new TreeSet<>(Arrays.asList(1, 2))), call(converters, "seqAsJavaList", filled(IMMUTABLE + "List", 3)),
            call(converters, "mapAsJavaMap", filled(IMMUTABLE + "Map", 3)), call(converters, "setAsJavaSet", filled(IMMUTABLE + "Set", 3))));
        unknown.add(lazy("Stream", false));
        if (isNew) all.add(call(call(call(filled(IMMUTABLE + "VectorMap", 9), "removed", "k5"), "updated", "k5", 0), "updated", "k4", 1));
        if (isNew) { all.add(lazy("LazyList", true)); unknown.add(lazy("LazyList", false)); }
        if (!isOld) unknown.add(call(filled(MUTABLE + "TreeMap", 9, ordering), "range", "k5", "k7"));
        list = filled(IMMUTABLE + "List", 6);
        map = filled(IMMUTABLE + "HashMap", 6);
        nested = make("scala.Some", filled(IMMUTABLE + "List", 2));
        call(roomy = filled(MUTABLE + "ArrayBuffer", 2), "sizeHint", 1000);
    }

    static void values() throws Exception {
        Object some = make("scala.Some", "text");
        values.addAll(Arrays.asList(some, module("scala.None"), make("scala.Some", some), make("scala.util.Left", 1), make("scala.util.Right", 2.5),
            make("scala.util.Success", true), make("scala.util.Failure", new IllegalStateException("no")), make("scala.Tuple2", "a", null), make("scala.Tuple3", 1, some, 'c'),
            Class.forName("scala.Tuple2$mcID$sp").getConstructor(int.class, double.class).newInstance(7, 0.5), Class.forName("scala.runtime.BoxedUnit").getField("UNIT").get(null),
            make("scala.math.BigInt", "-12"), make("scala.math.BigInt", "123456789012345678901234567890"), make("scala.math.BigDecimal", "12.50"),
            Class.forName(MUTABLE + "StringBuilder").getConstructor(String.class).newInstance("built")));
    }

    static String line(Object collection) throws Exception {
        StringBuilder line = new StringBuilder().append(call(collection, "size"));
        boolean isMap = Class.forName("scala.collection.Map").isInstance(collection);
        Object members = call(collection instanceof Map ? ((Map<?, ?>) collection).entrySet() : collection, "iterator");
        while ((Boolean) call(members, "hasNext")) {
            Object each = call(members, "next");
            if (each instanceof Map.Entry) each = ((Map.Entry<?, ?>) each).getKey() + "=" + ((Map.Entry<?, ?>) each).getValue();
            line.append(" ").append(isMap ? call(each, "_1") + "=" + call(each, "_2") : each);
        }
        return line.toString();
    }

    public static void main(String[] arguments) throws Exception {
        collections(arguments[0]);
        values();
        try (PrintWriter members = new PrintWriter("members.txt"); PrintWriter texts = new PrintWriter("texts.txt")) {
            for (Object each : all) members.println(line(each));
            for (Object each : values) texts.println(each);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
