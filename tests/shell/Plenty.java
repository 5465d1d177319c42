import java.util.*;
import java.util.concurrent.locks.*;

/** More of everything than a screen shows. */
public class Plenty {
    static final List<String> items = new ArrayList<>();
    static final Map<String, Integer> map = new LinkedHashMap<>();
    static final Map<String, Integer> small = new HashMap<>();
    static final byte[] bytes = new byte[3_000_000];
    static final List<String> copies = Collections.nCopies(560_000_000, "x");
    static final ReentrantLock first = new ReentrantLock(), second = new ReentrantLock();
    static final Object gate = new Object();

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 10_001; i++) items.add("item-" + i);
        for (int i = 0; i < 500; i++) map.put("key" + i, i);
        for (String key : "a b c".split(" ")) small.put(key, 1);
        first.lock();
        second.lock();
        synchronized (gate) {
            for (int i = 0; i < 20; i++) {
                Thread thread = new Thread(() -> { synchronized (gate) {} }, i == 0 ? "half\ud800" : "queued-" + i);
                thread.start();
                while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            }
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
