import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;

/** Starts a thread for each argument, which goes at the pace that the name says. */
public class Paces {
    static class Order { final byte[] lines = new byte[2000]; }

    static final List<Order> orders = new ArrayList<>();
    static final ReentrantLock lock = new ReentrantLock();
    static volatile boolean done;
    static volatile Object sink;

    static void spinner() { while (!done) { } }

    static void regex() { sink = Pattern.matches("(.*a){25}b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"); }

    static void sorter() { while (true) { int[] values = new Random().ints(20_000).toArray(); Arrays.sort(values); sink = values; } }

    static void hasher() { for (long i = 1, hash = 0; ; i++) { hash = hash * 31 + i; if (hash == 7) done = false; } }

    static void stuck() { lock.lock(); }

    static void slow() throws Exception { while (true) lock.tryLock(50, TimeUnit.MILLISECONDS); }

    static void churn(boolean keeps) throws Exception {
        while (true) {
            for (int i = 0; i < 20; i++) orders.add(new Order());
            if (!keeps) orders.subList(0, 20).clear();
            for (int i = 0; i < 100; i++) sink = new byte[4000];
            Thread.sleep(20);
        }
    }

    static void deflating() throws Exception {
        for (List<Object> open = new ArrayList<>(); open.size() < 1500; Thread.sleep(done ? 0 : 200)) {
            done = System.in.available() > 0;
            if (done) open.add(new java.util.zip.Deflater());
            sink = open;
        }
        System.out.println("grown");
    }

    static void run(String name) throws Exception {
        switch (name) {
            case "spinner": spinner(); break;
            case "regex": regex(); break;
            case "sorter": sorter(); break;
            case "hasher": hasher(); break;
            case "stuck": stuck(); break;
            case "slow": slow(); break;
            case "deflating": deflating(); break;
            default:
                for (int i = 0; i < 3000; i++) orders.add(new Order());
                churn(name.equals("leaker"));
        }
    }

    public static void main(String[] names) throws Exception {
        lock.lock();
        for (String name : names) {
            Thread thread = new Thread(() -> { try { run(name); } catch (Exception e) { throw new Error(e); } }, name);
            thread.setDaemon(true);
            thread.start();
        }
        Thread.sleep(1000);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
