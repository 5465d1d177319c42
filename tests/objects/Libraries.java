import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.cache.*;
import com.google.common.collect.*;
import groovy.lang.*;
import io.netty.buffer.*;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.util.*;
import io.netty.util.collection.*;
import io.netty.util.internal.PlatformDependent;
import java.io.PrintWriter;
import java.util.*;
import java.util.concurrent.TimeUnit;
import kotlin.collections.*;
import org.codehaus.groovy.runtime.GStringImpl;

/** The collections and values of Clojure, Kotlin, Groovy, Guava, Caffeine and Netty, and what their own methods say. */
@SuppressWarnings({"unchecked", "rawtypes"})
public class Libraries {
    static final List<Object> all = new ArrayList<>(), values = new ArrayList<>(), unknown = new ArrayList<>(), buffers = new ArrayList<>();
    static final List<String> lines = new ArrayList<>(), kept = new ArrayList<>();
    static Object config, ports, released;

    /** The first four have one hash code. */
    static String key(int i) { return i < 4 ? new String[] {"AaAa", "AaBB", "BBAa", "BBBB"}[i] : "k" + i; }

    static <M extends Map> M filled(M map, int size) {
        for (int i = 0; i < size; i++) { kept.add(key(i)); map.put(kept.get(kept.size() - 1), i); }
        return map;
    }

    static List<String> keys(int size) { return new ArrayList<>(filled(new LinkedHashMap(), size).keySet()); }

    static void add(Object collection, long size, Iterable<?> members) {
        StringBuilder line = new StringBuilder().append(size);
        for (Object each : members) line.append(" ").append(each instanceof Map.Entry && each != collection ? ((Map.Entry) each).getKey() + "=" + ((Map.Entry) each).getValue() : each);
        all.add(collection);
        lines.add(line.toString());
    }

    static void add(Object... collections) {
        for (Object each : collections) {
            Collection members = each instanceof Map ? ((Map) each).entrySet() : each instanceof Multimap ? ((Multimap) each).entries() : (Collection) each;
            add(each, members.size(), members);
        }
    }

    static List clojure(String forms) { return (List) clojure.java.api.Clojure.var("clojure.core", "load-string").invoke("[" + forms + "]"); }

    static void clojure() {
        add(clojure("[] [1 nil] (vec (range 32)) (vec (range 33)) (vec (range 1100)) (pop (vec (range 1057))) (subvec (vec (range 99)) 30 70)"
            + " () '(1 2 3) (conj () 1) (cons 1 [2 3]) (cons 0 nil) (doall (map inc (vec (range 70)))) (doall (filter odd? '(1 2 3))) (doall (map inc []))"
            + " (next (seq (vec (range 40)))) (seq (object-array [1 2])) (range 10 0 -3) (first {:a 1}) (first (sorted-map 1 2)) (pop (into clojure.lang.PersistentQueue/EMPTY [1 2 3]))"
            + " {} {:a 1 'b/c nil} (zipmap (range 700) (range)) (dissoc (hash-map nil 0 \"Aa\" 1 \"BB\" 2 :x/y 3 :z 4) :z) (sorted-map 3 :c 1 nil 2 :b)"
            + " #{} (set (range 50)) (apply sorted-set (range 20))").toArray());
        unknown.addAll(clojure("(map inc [1 2]) (cons 1 (map inc [1])) (let [s (map inc (vec (range 99)))] (first s) s) (iterate inc 0)"));
        values.addAll(clojure(":a :my.ns/b 'c/d 22/7 5N 123456789012345678901234567890N #'map"));
        config = clojure("{:port 8080 :hosts [\"a\" \"b\"] :mode :fast}").get(0);
        clojure("(def names (mapv #(String. (str \"name-\" (mod % 2))) (range 100)))");
    }

    static void kotlin() throws Exception {
        List<String> three = keys(3);
        add(CollectionsKt.emptyList(), SetsKt.emptySet(), MapsKt.emptyMap(), ArraysKt.asList(new int[] {1, 2}), ArraysKt.asList(new char[] {'a'}),
            CollectionsKt.asReversed(three), CollectionsKt.asReversedMutable(three), MapsKt.withDefault(filled(new TreeMap(), 3), key -> 0));
        if (kotlin.KotlinVersion.CURRENT.isAtLeast(1, 6)) {
            List deque = (List) Class.forName("kotlin.collections.ArrayDeque").getConstructor().newInstance();
            for (String key : keys(6)) deque.add(0, key);
            List list = (List) Class.forName("kotlin.collections.builders.ListBuilder").getConstructor().newInstance();
            Set set = (Set) Class.forName("kotlin.collections.builders.SetBuilder").getConstructor().newInstance();
            Map map = filled((Map) Class.forName("kotlin.collections.builders.MapBuilder").getConstructor().newInstance(), 9);
            list.addAll(three);
            set.addAll(three);
            map.remove("k5");
            add(deque, list, set, map);
        }
        kotlin.Lazy computed = kotlin.LazyKt.lazy(() -> "computed");
        computed.getValue();
        values.addAll(Arrays.asList(new kotlin.Pair("a", 1), new kotlin.Triple(1, null, three), kotlin.Unit.INSTANCE, computed, kotlin.LazyKt.lazy(() -> 1),
            kotlin.LazyKt.lazyOf(2), new kotlin.ranges.IntRange(1, 5), new kotlin.ranges.CharRange('a', 'f'), kotlin.ranges.RangesKt.downTo(9L, 2L),
            kotlin.ranges.RangesKt.step(new kotlin.ranges.IntRange(1, 10), 4), new kotlin.text.Regex("a+b")));
    }

    static void groovy() {
        add(new IntRange(2, 5), new IntRange(true, 5, 2), new IntRange(false, 2, 5), new IntRange(false, 5, 2), new EmptyRange(1), new Tuple(new Object[] {1, "a"}),
            new Tuple2(1, 2), MapWithDefault.newInstance(filled(new TreeMap(), 2), Closure.IDENTITY), ListWithDefault.newInstance(keys(2), true, Closure.IDENTITY));
        GString inner = new GStringImpl(new Object[] {7}, new String[] {"order "});
        values.addAll(Arrays.asList(inner, new GStringImpl(new Object[] {inner, null, keys(2)}, new String[] {"", " for ", " in ", "."})));
    }

    /** The collection behind a multimap's view of one key's values. */
    static Object stored(Object view) throws Exception {
        java.lang.reflect.Field delegate = view.getClass().getSuperclass().getDeclaredField("delegate");
        delegate.setAccessible(true);
        return delegate.get(view);
    }

    static void guava() throws Exception {
        for (int size : new int[] {0, 1, 5}) {
            Map<String, Integer> map = filled(new LinkedHashMap(), size);
            add(ImmutableList.copyOf(keys(size)), ImmutableSet.copyOf(keys(size)), ImmutableSortedSet.copyOf(keys(size)), ImmutableMultiset.copyOf(keys(size)),
                ImmutableMap.copyOf(map), ImmutableSortedMap.copyOf(map), ImmutableBiMap.copyOf(map), HashBiMap.create(map));
        }
        Map<String, Integer> flooded = new LinkedHashMap<>();
        for (int i = 0; i < 64; i++) flooded.put(key(i % 4) + key(i / 4 % 4) + key(i / 16), i);
        ImmutableList<String> list = ImmutableList.copyOf(keys(9));
        Queue<String> recent = EvictingQueue.create(3);
        recent.addAll(list);
        add(ImmutableMap.copyOf(flooded), ImmutableSet.copyOf(flooded.keySet()), list.subList(2, 6), list.reverse(), ImmutableSet.copyOf(list).asList(), recent,
            Sets.immutableEnumSet(TimeUnit.DAYS, TimeUnit.HOURS), Maps.immutableEnumMap(ImmutableMap.of(TimeUnit.DAYS, 1, TimeUnit.HOURS, 2)),
            filled(new MapMaker().weakKeys().makeMap(), 9), filled(new MapMaker().weakValues().makeMap(), 9));
        for (Multimap<String, Integer> map : Arrays.<Multimap>asList(ArrayListMultimap.create(), HashMultimap.create(), TreeMultimap.create(),
                LinkedHashMultimap.create(), LinkedListMultimap.create())) {
            for (int i = 0; i < 7; i++) map.put(key(i % 3), i);
            add(map, ImmutableListMultimap.copyOf(map), ImmutableSetMultimap.copyOf(map));
        }
        Multimap<String, Integer> linked = LinkedHashMultimap.create();
        linked.putAll("a", Arrays.asList(3, 1, 2));
        add(LinkedHashMultimap.create(), LinkedListMultimap.create(), stored(linked.get("a")));
        for (Multiset<String> set : Arrays.<Multiset>asList(HashMultiset.create(), LinkedHashMultiset.create(), ConcurrentHashMultiset.create())) {
            for (int i = 0; i < 7; i++) set.add(key(i % 3));
            add(set);
        }
        for (Cache cache : new Cache[] {CacheBuilder.newBuilder().maximumSize(99).build(), CacheBuilder.newBuilder().weakKeys().softValues().build(),
                CacheBuilder.newBuilder().build(CacheLoader.from(key -> 0))})
            add(cache, filled(cache.asMap(), 20).size(), cache.asMap().entrySet());
        values.addAll(Arrays.asList(com.google.common.base.Optional.of("a"), com.google.common.base.Optional.absent()));
        unknown.add(Lists.transform(keys(2), key -> key));
    }

    static void caffeine() {
        for (Caffeine builder : new Caffeine[] {Caffeine.newBuilder(), Caffeine.newBuilder().maximumSize(99), Caffeine.newBuilder().weakKeys().softValues()}) {
            builder.executor(Runnable::run);
            for (com.github.benmanes.caffeine.cache.Cache cache : Arrays.asList(builder.build(), builder.build(key -> 0)))
                add(cache, filled(cache.asMap(), 20).size(), cache.asMap().entrySet());
        }
    }

    static void netty() {
        IntObjectHashMap<String> byPort = new IntObjectHashMap<>();
        LongObjectHashMap<String> byId = new LongObjectHashMap<>();
        for (int i = 0; i < 9; i++) { byPort.put(8000 + i, i == 3 ? null : key(i)); byId.put(1L << 40 | i, key(i)); }
        ports = byPort;
        for (Map<?, ?> map : Arrays.<Map>asList(byPort, byId)) {
            List<String> entries = new ArrayList<>();
            map.forEach((key, value) -> entries.add(key + "=" + value));
            add(map, map.size(), entries);
        }
        DefaultHttpHeaders headers = new DefaultHttpHeaders();
        headers.add(AsciiString.of("host"), "a").add("accept", "x").add("accept", new AsciiString("wxyz").subSequence(1, 3, false));
        add(headers, headers.size(), headers.entries());
        for (int size : new int[] {0, 90, 3000}) {
            for (Queue<Object> queue : Arrays.<Queue>asList(PlatformDependent.newMpscQueue(), PlatformDependent.newMpscQueue(4096), PlatformDependent.newFixedMpscQueue(4096))) {
                List<Object> waiting = new ArrayList<>();
                for (int i = 0; i < 2000 + size; i++) {
                    queue.add(i);
                    if (i < 2000) queue.remove(); else waiting.add(i);
                }
                add(queue, queue.size(), waiting);
            }
        }
        values.addAll(Arrays.asList(AsciiString.of("content-type"), AttributeKey.valueOf("session")));
        ByteBufAllocator pooled = new PooledByteBufAllocator(true, 1, 1, 4096, 4), unpooled = UnpooledByteBufAllocator.DEFAULT;
        for (ByteBuf buf : Arrays.asList(pooled.heapBuffer(64), pooled.heapBuffer(64), pooled.directBuffer(64), pooled.directBuffer(64), unpooled.heapBuffer(), unpooled.directBuffer())) {
            buf.writeBytes("..GET /orders".getBytes()).skipBytes(2);
            buffers.addAll(Arrays.asList(buf, buf.slice(), buf.retainedSlice(), buf.duplicate(), buf.retainedDuplicate(), buf.asReadOnly(), Unpooled.unreleasableBuffer(buf),
                Unpooled.compositeBuffer().addComponents(true, buf.slice(0, 5), buf.slice(5, 8)).skipBytes(2)));
        }
        ((ByteBuf) (released = pooled.heapBuffer(8).writeInt(1))).release();
    }

    public static void main(String[] arguments) throws Exception {
        clojure();
        kotlin();
        groovy();
        guava();
        caffeine();
        netty();
        try (PrintWriter members = new PrintWriter("members.txt"); PrintWriter texts = new PrintWriter("texts.txt")) {
            lines.forEach(members::println);
            values.forEach(texts::println);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
