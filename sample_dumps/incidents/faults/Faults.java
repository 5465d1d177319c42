package scenario;

import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;

/** States in which a cap, a missing reader or a gap in the dump's format invites a calm wrong answer. */
public class Faults {
    static final List<Object> kept = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        Class.forName("scenario.Faults$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        nap(1500);
        System.out.println("ready");
        nap(600_000);
    }

    static void nap(long milliseconds) {
        try { Thread.sleep(milliseconds); } catch (InterruptedException e) { throw new AssertionError(e); }
    }

    /** An HPROF file does not record the field of Class that keeps this list. */
    static class ClassValueLeak {
        static class Page { final byte[] text = new byte[10_000]; }
        static final ClassValue<List<Page>> pages = new ClassValue<List<Page>>() {
            @Override protected List<Page> computeValue(Class<?> type) { return new ArrayList<>(); }
        };
        static void remember(Page page) { pages.get(String.class).add(page); }
        static void stage() { while (true) remember(new Page()); }
    }

    static class TransferQueue {
        static class Job implements Runnable { public void run() { nap(600_000); } }
        static void stage() {
            Executor pool = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new LinkedTransferQueue<>());
            for (int i = 0; i <= 300_000; i++) pool.execute(new Job());
        }
    }

    /** Each task waits for a subtask, which queues behind 25,000 others. */
    static class LongStarvation {
        static void stage() {
            ExecutorService pool = Executors.newFixedThreadPool(4);
            CountDownLatch go = new CountDownLatch(1);
            for (int i = 0; i < 25_000; i++) pool.submit(() -> { go.await(); return pool.submit(() -> 1).get(); });
            go.countDown();
        }
    }

    /** 3,000 idle virtual threads, then 5,000 that queue for a permit. */
    static class LateVirtualThreads {
        static class Database {
            static final Semaphore permits = new Semaphore(0);
            static void query() { permits.acquireUninterruptibly(); }
        }
        static void stage() throws Exception {
            ExecutorService each = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            BlockingQueue<Object> inbox = new LinkedBlockingQueue<>();
            for (int i = 0; i < 3_000; i++) each.submit(inbox::take);
            for (int i = 0; i < 5_000; i++) each.submit(Database::query);
        }
    }

    /** Two stacks that differ only in their methods, not in their lines. */
    static class SameLines {
        static class Billing implements Runnable { public void run() { nap(600_000); } } static class Mailer implements Runnable { public void run() { nap(600_000); } }
        static void stage() { new Thread(new Billing(), "billing").start(); new Thread(new Mailer(), "mailer").start(); }
    }

    /** For --pid: a deleted, sparse file in shared memory, of which one page is used. */
    static class SparseSharedMemory {
        static void stage() throws Exception {
            Path path = Files.createTempFile(Paths.get("/dev/shm"), "sparse", null);
            try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                kept.add(file.map(FileChannel.MapMode.READ_WRITE, 0, 600 << 20).put(0, (byte) 1));
            }
            Files.delete(path);
        }
    }

    /** For !sql. The amounts add up to 129.75, and every map has two entries. */
    static class Tables {
        static class Account { final java.math.BigDecimal amount; Account(String text) { amount = new java.math.BigDecimal(text); } }
        static class Visit { final Map<Object, Object> attributes; Visit(Map<Object, Object> map) { attributes = map; map.put("a", 1); map.put("b", 2); } }
        static void stage() {
            for (String amount : "9.50 100.25 20".split(" ")) kept.add(new Account(amount));
            kept.addAll(Arrays.asList(new Visit(new HashMap<>()), new Visit(new ConcurrentHashMap<>()), new Visit(new Hashtable<>()),
                new Visit(new ConcurrentSkipListMap<>()), new Visit(Collections.synchronizedMap(new HashMap<>()))));
        }
    }
}
