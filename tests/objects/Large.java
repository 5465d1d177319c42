import java.util.*;
import java.util.concurrent.ConcurrentHashMap;

/** Collections too large to be read through for one member. */
public class Large {
    static final int SIZE = 30_000;
    static Map<Object, Object> hashed = new HashMap<>(), linked = new LinkedHashMap<>(), table = new Hashtable<>();
    static Map<Object, Object> concurrent = new ConcurrentHashMap<>(), guarded = Collections.synchronizedMap(concurrent);
    static Map<String, Integer> sorted = new TreeMap<>(), reversed = new TreeMap<>(Comparator.reverseOrder());
    static List<Integer> list = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        for (Map<Object, Object> map : Arrays.asList(hashed, linked, table, concurrent)) {
            for (int number = 0; number < SIZE; number++) map.put("k" + number, number);
            for (int bits = 0; bits < 32; bits++) {  // These have one hash, so their bin becomes a tree.
                String key = "";
                for (int bit = 0; bit < 5; bit++) key += (bits >> bit & 1) == 0 ? "Aa" : "BB";
                map.put(key, bits);
            }
            map.put(-7, "int");
            map.put(-1L << 40, "long");
            map.put("\u00e9\ud83d\ude00", "wide");
        }
        for (int number = 0; number < SIZE; number++) {
            sorted.put("k" + number, number);
            reversed.put("k" + number, number);
            list.add(-number);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
