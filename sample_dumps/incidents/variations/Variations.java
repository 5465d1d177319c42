package scenario;

import java.io.*;
import java.lang.reflect.Proxy;
import java.net.*;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;

/** The causes of ../Incidents.java, each reached another way, and healthy JVMs that resemble them. */
public class Variations {
    static final List<Object> kept = Collections.synchronizedList(new ArrayList<>());

    public static void main(String[] arguments) throws Exception {
        Class.forName("scenario.Variations$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        nap(1500);
        System.out.println("ready");
        nap(600_000);
    }

    interface Work { void run() throws Exception; }

    static void nap(long milliseconds) {
        try { Thread.sleep(milliseconds); } catch (InterruptedException e) { throw new AssertionError(e); }
    }

    static Runnable unchecked(Work work) {
        return () -> { try { work.run(); } catch (Exception e) { throw new AssertionError(e); } };
    }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(unchecked(work), name);
        thread.start();
        return thread;
    }

    /** Its factory wraps each worker, as frameworks do. */
    static ExecutorService pool(String name, int size) {
        AtomicInteger next = new AtomicInteger();
        return Executors.newFixedThreadPool(size, work -> new Thread(() -> work.run(), name + "-" + next.getAndIncrement()));
    }

    static class FutureAndLock {
        static synchronized int price() { return 1; }
        static synchronized int quote(ExecutorService pool) throws Exception { return pool.submit(() -> price()).get(); }
        static void stage() { start("caller", () -> quote(pool("pricing", 3))); }
    }

    static class ChainedFutureAndLock {
        static synchronized int price() { return 1; }
        static synchronized int quote(Executor pool) { return CompletableFuture.supplyAsync(() -> price(), pool).thenApply(n -> n + 1).join(); }
        static void stage() { start("caller", () -> quote(pool("pricing", 3))); }
    }

    static class SubclassInit {
        static final CountDownLatch begun = new CountDownLatch(1);
        static class Shape { static { begun.countDown(); nap(600); new Circle(); } }
        static class Circle extends Shape {}
        static void stage() { start("base", () -> new Shape()); start("derived", () -> { begun.await(); new Circle(); }); }
    }

    static class TwoPools {
        static void stage() {
            ExecutorService front = pool("front", 2), back = pool("back", 2);
            for (int i = 0; i < 4; i++) {
                CompletableFuture.runAsync(() -> {
                    nap(200);
                    CompletableFuture.runAsync(() -> CompletableFuture.runAsync(() -> {}, front).join(), back).join();
                }, front);
            }
        }
    }

    static class PinnedInInitialiser {
        static class Settings { static { nap(600_000); } static void load() {} }
        static class Messages { static { nap(600_000); } static void load() {} }
        static void virtual(String name, Runnable work) throws Exception {
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).setName(name);
        }
        static void stage() throws Exception {
            virtual("settings", () -> Settings.load());
            virtual("messages", () -> Messages.load());
            nap(500);
            for (int i = 0; i < 50; i++) virtual("request-" + i, () -> {});
        }
    }

    static class SlowLogger {
        static class Appender {
            synchronized void append(InputStream acknowledgements) throws IOException { acknowledgements.read(); }
        }
        static void stage() throws Exception {
            ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
            kept.add(silent);
            InputStream in = new Socket(silent.getInetAddress(), silent.getLocalPort()).getInputStream();
            Appender appender = new Appender();
            start("first", () -> appender.append(in));
            nap(300);
            for (int i = 0; i < 15; i++) start("request-" + i, () -> appender.append(in));
        }
    }

    static class SlowBackend {
        static class Client {
            static void call(ServerSocket to) throws IOException { new Socket(to.getInetAddress(), to.getLocalPort()).getInputStream().read(); }
        }
        static void stage() throws Exception {
            ServerSocket silent = new ServerSocket(0, 100, InetAddress.getLoopbackAddress());
            ExecutorService pool = pool("http", 12);
            for (int i = 0; i < 40; i++) pool.execute(unchecked(() -> Client.call(silent)));
        }
    }

    static class SelectingClients {
        static class Client {
            static void call() throws IOException { java.nio.channels.Selector.open().select(); }
        }
        static void stage() {
            ExecutorService pool = pool("http", 6);
            for (int i = 0; i < 30; i++) pool.execute(unchecked(Client::call));
        }
    }

    static class Backtracking {
        static class Validator {
            static boolean isValid(String text) { return text.matches("(.*a){30}"); }
        }
        static void stage() {
            String text = String.join("", Collections.nCopies(60, "a")) + "!";
            for (int i = 0; i < 9; i++) start("check-" + i, () -> Validator.isValid(text));
        }
    }

    static class HungWriters {
        static final CountDownLatch reply = new CountDownLatch(1);
        static void stage() {
            ExecutorService pool = pool("writer", 2);
            for (int i = 0; i < 60; i++) pool.execute(unchecked(() -> reply.await()));
        }
    }

    static class ManyHolders {
        static class A { static List<byte[]> kept = fill(); }
        static class B { static List<byte[]> kept = fill(); }
        static List<byte[]> fill() {
            List<byte[]> pages = new ArrayList<>();
            for (int i = 0; i < 2800; i++) pages.add(new byte[4000]);
            return pages;
        }
        static void stage() throws Exception {
            A.kept.size();
            B.kept.size();
            CountDownLatch filled = new CountDownLatch(3);
            List<java.util.function.Function<List<byte[]>, Object>> holders = Arrays.asList(LinkedList::new, Vector::new, HashSet::new);
            for (java.util.function.Function<List<byte[]>, Object> holder : holders) {
                start("holder", () -> { Object own = holder.apply(fill()); filled.countDown(); nap(600_000); kept.add(own); });
            }
            filled.await();
        }
    }

    /** Idle, under as many frames as a messaging framework has. */
    static class DeepConsumers {
        static final BlockingQueue<Object> inbox = new LinkedBlockingQueue<>();
        static final Semaphore signals = new Semaphore(0);
        static void receive(boolean byQueue) throws Exception { if (byQueue) inbox.take(); else signals.acquire(); }
        static void layer(int depth, boolean byQueue) throws Exception { if (depth > 0) layer(depth - 1, byQueue); else receive(byQueue); }
        static void stage() {
            for (int i = 0; i < 20; i++) { boolean byQueue = i < 10; start("listener-" + i, () -> layer(10, byQueue)); }
        }
    }

    static class BlockedFinalizer {
        static class Cursor {
            final byte[] page = new byte[100];
            @Override protected void finalize() { synchronized (Cursor.class) { page[0] = 1; } }
        }
        static volatile Object last;
        static void stage() {
            start("driver", () -> { synchronized (Cursor.class) { nap(600_000); } });
            nap(300);
            for (int i = 0; i < 50_000; i++) last = new Cursor();
            System.gc();
        }
    }

    public static class Job extends TimerTask {
        public void run() {}
    }

    static class ClosedLoaders {
        static void stage() throws Exception {
            Timer timer = new Timer("scheduler");
            URL[] path = {Variations.class.getProtectionDomain().getCodeSource().getLocation()};
            for (int i = 0; i < 6; i++) {
                try (URLClassLoader loader = new URLClassLoader(path, null)) {
                    timer.schedule((TimerTask) loader.loadClass("scenario.Variations$Job").getConstructor().newInstance(), 600_000);
                }
            }
        }
    }

    static class Proxies {
        static class Generator extends ClassLoader {}
        static void stage() {
            while (true) kept.add(Proxy.newProxyInstance(new Generator(), new Class<?>[] {List.class}, (p, m, a) -> null));
        }
    }

    static class DirectRefused {
        static void stage() {
            try { while (true) kept.add(ByteBuffer.allocateDirect(1 << 20)); } catch (OutOfMemoryError expected) {}
        }
    }

    static class GrowingBuffer {
        static void stage() {
            start("exporter", () -> { ByteArrayOutputStream out = new ByteArrayOutputStream(); while (true) out.write(new byte[1024]); });
            nap(600_000);
        }
    }

    static class BeyondTheLimit {
        static void stage() { kept.add(new byte[Integer.MAX_VALUE]); }
    }

    static class FullOfProfiledCode {
        static void stage() throws Exception {
            for (String name : "SHA-256 SHA-512 MD5".split(" ")) kept.add(java.security.MessageDigest.getInstance(name).digest());
            kept.add(javax.xml.parsers.DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new ByteArrayInputStream("<a/>".getBytes())));
        }
    }

    static class Timers {
        static void stage() { for (int i = 0; i < 300; i++) kept.add(new Timer()); }
    }

    static class Events {
        static class Reading { final double[] values = new double[20]; }
        static void stage() throws Exception {
            BlockingQueue<Reading> queue = new LinkedBlockingQueue<>();
            start("writer", () -> { while (true) { queue.take(); nap(200); } });
            while (true) queue.put(new Reading());
        }
    }

    static class Listeners {
        static class Window { final int[] pixels = new int[2000]; }
        static final ThreadLocal<List<Window>> open = ThreadLocal.withInitial(LinkedList::new);
        static void stage() { for (int i = 0; i < 6300; i++) open.get().add(new Window()); }
    }

    static class WarmCache {
        static final Map<Integer, Object> cache = new HashMap<>();
        static void stage() {
            for (int i = 0; i < 20_000; i++) cache.put(i, new byte[1000]);
            for (int i = 0; i < 20; i++) kept.add(new java.lang.ref.SoftReference<>(new byte[1 << 19]));
            kept.add(ByteBuffer.allocateDirect(16 << 20));
        }
    }

    static class OwnWorkers {
        static final Object work = new Object();
        static void stage() throws Exception {
            for (int i = 0; i < 30; i++) start("worker-" + i, () -> { synchronized (work) { work.wait(); } });
            BlockingQueue<Object> queue = new LinkedBlockingQueue<>();
            ExecutorService consumers = pool("consumer", 12), http = pool("http", 300);
            for (int i = 0; i < 12; i++) consumers.execute(unchecked(queue::take));
            for (int i = 0; i < 300; i++) http.execute(() -> {});
            ScheduledExecutorService later = Executors.newScheduledThreadPool(1);
            for (int i = 0; i < 20_000; i++) later.schedule(() -> {}, 1, TimeUnit.HOURS);
            Future<?> report = pool("report", 1).submit(() -> nap(600_000));
            start("waiter", report::get);
        }
    }

    static class UnloadableLoaders {
        static void stage() throws Exception {
            URL[] path = {Variations.class.getProtectionDomain().getCodeSource().getLocation()};
            for (int i = 0; i < 20; i++) try (URLClassLoader loader = new URLClassLoader(path, null)) { loader.loadClass("scenario.Variations$Job"); }
        }
    }
}
