package scenario;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.stream.*;

/** Stages one wait that has no owner and will not end, or a healthy one that resembles it, and then prints "ready". */
public class Signals {
    static final List<Object> kept = new CopyOnWriteArrayList<>();
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        Class.forName("scenario.Signals$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        Thread.sleep(1000);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    interface Work { void run() throws Exception; }

    static Runnable unchecked(Work work) {
        return () -> { try { work.run(); } catch (Exception e) { /* The task fails, as a request would. */ } };
    }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(unchecked(work), name);
        thread.start();
        return thread;
    }

    static ExecutorService pool(String name, int size) {
        AtomicInteger next = new AtomicInteger();
        ExecutorService pool = Executors.newFixedThreadPool(size, work -> new Thread(work, name + "-" + next.getAndIncrement()));
        kept.add(pool);
        return pool;
    }

    static void submit(Executor pool, int times, Work work) { for (int i = 0; i < times; i++) pool.execute(unchecked(work)); }

    static ServerSocket listen() throws IOException {
        ServerSocket server = new ServerSocket(0, 100, InetAddress.getLoopbackAddress());
        kept.add(server);
        return server;
    }

    static Socket connect(ServerSocket server) throws IOException { return new Socket(server.getInetAddress(), server.getLocalPort()); }

    static class Upload {
        static void all(Executor pool, Work part) throws InterruptedException {
            CountDownLatch done = new CountDownLatch(4);
            submit(pool, 4, () -> { part.run(); done.countDown(); });
            done.await();
        }
    }

    /** A part threw before it counted down. */
    static class LostCountDown {
        static void stage() {
            ExecutorService pool = pool("part", 4);
            AtomicInteger number = new AtomicInteger();
            start("uploader", () -> Upload.all(pool, () -> { if (number.incrementAndGet() == 3) throw new IOException("reset"); }));
        }
    }

    /** The same, but that part is only slow. */
    static class SlowPart {
        static void stage() {
            ExecutorService pool = pool("part", 4);
            AtomicInteger number = new AtomicInteger();
            start("uploader", () -> Upload.all(pool, () -> { if (number.incrementAndGet() == 3) Thread.sleep(60_000); }));
        }
    }

    static class Client {
        final Map<Object, CompletableFuture<String>> pending = new ConcurrentHashMap<>();
        String call() throws Exception {
            CompletableFuture<String> answer = new CompletableFuture<>();
            pending.put(new Object(), answer);
            return answer.get();
        }
        void answerAll() { pending.values().forEach(each -> each.complete("done")); }
    }

    /** A reconnect cleared the calls in flight, and failed none of them. */
    static class DroppedCalls {
        static void stage() throws Exception {
            Client client = new Client();
            submit(pool("http", 8), 3, client::call);
            while (client.pending.size() < 3) Thread.sleep(10);
            client.pending.clear();
            start("link", () -> { while (true) { Thread.sleep(60_000); client.answerAll(); } });
        }
    }

    static class PendingCalls {
        static void stage() {
            Client client = new Client();
            submit(pool("http", 8), 3, client::call);
            start("link", () -> { while (true) { Thread.sleep(60_000); client.answerAll(); } });
        }
    }

    /** The signal came before the wait, which checks no condition. */
    static class EarlySignal {
        static class Handshake {
            synchronized void finished() { notifyAll(); }
            synchronized void awaitFinish() throws InterruptedException { wait(); }
        }
        static void stage() {
            Handshake handshake = new Handshake();
            handshake.finished();
            start("connector", handshake::awaitFinish);
        }
    }

    /** Threads that are parked until the program stops, or for good, each in a usual way. */
    static class Parked {
        static class Server {
            final CountDownLatch stopped = new CountDownLatch(1);
            final CompletableFuture<Void> closed = new CompletableFuture<>();
            final Deque<Object> jobs = new ArrayDeque<>();
            void join() throws InterruptedException { stopped.await(); }
            void stop() { stopped.countDown(); closed.complete(null); }
            synchronized void add(Object job) { jobs.add(job); notify(); }
            synchronized void serve() throws InterruptedException { while (true) { while (jobs.isEmpty()) wait(); sink = jobs.poll(); } }
        }
        static void stage() {
            Server server = new Server();
            kept.add(server);
            start("launcher", server::join);
            start("watcher", () -> server.closed.get());
            start("worker", server::serve);
            start("keeper", () -> new CountDownLatch(1).await());
            start("sleeper", () -> { Object lock = new Object(); synchronized (lock) { lock.wait(); } });
        }
    }

    /** One party failed before the barrier. */
    static class MissingParty {
        static class Solver { static void step(CyclicBarrier barrier) throws Exception { barrier.await(); } }
        static void stage() {
            CyclicBarrier barrier = new CyclicBarrier(4);
            for (int i = 0; i < 3; i++) start("solver-" + i, () -> Solver.step(barrier));
        }
    }

    /** The producer holds a lock while it waits for room, and the consumer needs that lock. */
    static class FullQueueAndLock {
        static class Outbox {
            final BlockingQueue<Object> queue = new ArrayBlockingQueue<>(4);
            synchronized void send() throws InterruptedException { queue.put(new Object()); }
            synchronized void acknowledge(Object item) { sink = item; }
            void drain() throws InterruptedException { while (true) { Object item = queue.take(); Thread.sleep(200); acknowledge(item); } }
        }
        static void stage() {
            Outbox outbox = new Outbox();
            start("sender", outbox::drain);
            start("producer", () -> { while (true) outbox.send(); });
        }
    }

    /** The only consumer adds to its own queue, which is full. */
    static class OwnQueueFull {
        static class Dispatcher {
            final BlockingQueue<Integer> events = new ArrayBlockingQueue<>(8);
            void publish(int event) throws InterruptedException { events.put(event); }
            void run() throws InterruptedException { while (true) { int event = events.take(); publish(event); publish(event); } }
        }
        static void stage() throws Exception {
            Dispatcher dispatcher = new Dispatcher();
            dispatcher.publish(1);
            start("dispatcher", dispatcher::run);
        }
    }

    /** A full queue whose consumer is at work: back pressure. */
    static class BackPressure {
        static void stage() {
            BlockingQueue<Object> queue = new ArrayBlockingQueue<>(4);
            start("writer", () -> { while (true) { sink = queue.take(); Thread.sleep(50); } });
            start("reader", () -> { while (true) queue.put(new Object()); });
        }
    }

    static class CrossedPermits {
        static class Copier {
            final Semaphore disk = new Semaphore(1), network = new Semaphore(1);
            void upload() throws InterruptedException {
                disk.acquire();
                try { Thread.sleep(200); network.acquire(); network.release(); } finally { disk.release(); }
            }
            void download() throws InterruptedException {
                network.acquire();
                try { Thread.sleep(200); disk.acquire(); disk.release(); } finally { network.release(); }
            }
        }
        static void stage() {
            Copier copier = new Copier();
            start("uploader", copier::upload);
            start("downloader", copier::download);
        }
    }

    /** Each task has a permit, and a call further in asks for another. */
    static class NestedPermits {
        static class Store {
            final Semaphore connections = new Semaphore(3);
            final CyclicBarrier together = new CyclicBarrier(3);
            void save() throws Exception {
                connections.acquire();
                try { together.await(); audit(); } finally { connections.release(); }
            }
            void audit() throws InterruptedException { connections.acquire(); connections.release(); }
        }
        static void stage() { submit(pool("http", 8), 3, new Store()::save); }
    }

    static class StampTwice {
        static class Table {
            final StampedLock lock = new StampedLock();
            int size() { long stamp = lock.readLock(); try { return 0; } finally { lock.unlockRead(stamp); } }
            void put() { long stamp = lock.writeLock(); try { sink = size(); } finally { lock.unlockWrite(stamp); } }
        }
        static void stage() { start("writer", new Table()::put); }
    }

    /** Each has one lock, and tries for the other again and again without letting go. */
    static class RetriedLocks {
        static void transfer(ReentrantLock from, ReentrantLock to) throws InterruptedException {
            from.lock();
            Thread.sleep(200);
            while (!to.tryLock()) Thread.sleep(5000);
        }
        static void stage() {
            ReentrantLock one = new ReentrantLock(), other = new ReentrantLock();
            start("debit", () -> transfer(one, other));
            start("credit", () -> transfer(other, one));
        }
    }

    /** A parallel stream runs under a lock that its parts take. */
    static class StreamUnderLock {
        static class Prices {
            synchronized int price(int item) { return item; }
            synchronized void reload() {
                sink = IntStream.range(0, 64).parallel().map(item -> { LockSupport.parkNanos(5_000_000); return price(item); }).sum();
            }
        }
        static void stage() { start("reloader", new Prices()::reload); }
    }

    /** It reads the child's output to its end, while the child is stopped on its errors. */
    static class UnreadErrors {
        static class Tool {
            static void run() throws Exception {
                Process child = new ProcessBuilder("/bin/sh", "-c", "head -c 9999999 /dev/zero >&2").start();
                while (child.getInputStream().read() >= 0) {}
                child.waitFor();
            }
        }
        static void stage() { start("builder", Tool::run); }
    }

    /** Both outputs of a quiet child are read. */
    static class QuietChild {
        static void stage() throws Exception {
            Process child = new ProcessBuilder("/bin/cat").start();
            start("errors", () -> sink = child.getErrorStream().read());
            start("output", () -> sink = child.getInputStream().read());
            start("supervisor", child::waitFor);
        }
    }

    /** Both ends write before they read. */
    static class CrossedWrites {
        static class Peer { static void send(Socket socket) throws IOException { socket.getOutputStream().write(new byte[12 << 20]); } }
        static void stage() throws Exception {
            ServerSocket server = listen();
            Socket near = connect(server), far = server.accept();
            start("client", () -> Peer.send(near));
            start("server", () -> Peer.send(far));
        }
    }

    /** A crawler's threads sleep until their turn. */
    static class Throttled {
        static class Bucket {
            long next;
            void acquire() throws InterruptedException {
                long wait;
                synchronized (this) { next = Math.max(next, System.nanoTime()) + 300_000_000; wait = next - System.nanoTime(); }
                TimeUnit.NANOSECONDS.sleep(wait);
            }
        }
        static void stage() { submit(pool("crawler", 24), 500, new Bucket()::acquire); }
    }

    /** Ten calls with a timeout are in flight, and their pool has room. */
    static class CallsInFlight {
        static class Rates {
            static int quote(Socket socket) throws IOException { socket.setSoTimeout(30_000); return socket.getInputStream().read(); }
        }
        static void stage() throws Exception {
            ServerSocket server = listen();
            submit(pool("http", 50), 10, () -> Rates.quote(connect(server)));
        }
    }
}
