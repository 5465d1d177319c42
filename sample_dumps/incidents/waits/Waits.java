package scenario;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Stages one wait that will not end, or a healthy one that resembles it, and then prints "ready". */
public class Waits {
    static final List<Object> kept = new CopyOnWriteArrayList<>();
    static volatile boolean mainReturns;

    public static void main(String[] arguments) throws Exception {
        start("announcer", () -> { Thread.sleep(1500); System.out.println("ready"); });
        Class.forName("scenario.Waits$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        if (!mainReturns) Thread.sleep(600_000);
    }

    interface Work { void run() throws Exception; }

    static Runnable unchecked(Work work) {
        return () -> { try { work.run(); } catch (Exception e) { /* The task fails, as a request would. */ } };
    }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(unchecked(work), name);
        thread.setDaemon(true);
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

    /** The broker has stopped reading. One producer is in the write, and the others wait for its lock. */
    static class HungProducers {
        static class Transport {
            OutputStream out;
            synchronized void oneway(byte[] message) throws IOException { out.write(message); }
        }
        static void stage() throws Exception {
            Transport transport = new Transport();
            transport.out = connect(listen()).getOutputStream();
            for (int i = 0; i < 12; i++) start("producer-" + i, () -> { while (true) transport.oneway(new byte[100_000]); });
        }
    }

    /** Each of ten threads has called a silent server, with no pool and no timeout. */
    static class SilentServer {
        static class Rates { static int quote(Socket socket) throws IOException { return socket.getInputStream().read(); } }
        static void stage() throws Exception {
            ServerSocket server = listen();
            for (int i = 0; i < 10; i++) start("pricer-" + i, () -> Rates.quote(connect(server)));
        }
    }

    /** The same frames, on the server's side of ten connections that are kept alive. */
    static class KeptAlive {
        static void stage() throws Exception {
            ServerSocket server = listen();
            ExecutorService pool = pool("connection", 10);
            for (int i = 0; i < 10; i++) {
                kept.add(connect(server));
                Socket accepted = server.accept();
                submit(pool, 1, () -> SilentServer.Rates.quote(accepted));
            }
        }
    }

    /** A task threw between lock and unlock, and its thread went back to the pool. */
    static class LeakedLock {
        static class Stock {
            final ReentrantLock lock = new ReentrantLock();
            void reserve(int count) { lock.lock(); if (count < 0) throw new IllegalArgumentException(); lock.unlock(); }
        }
        static void stage() throws Exception {
            Stock stock = new Stock();
            pool("importer", 1).submit(unchecked(() -> stock.reserve(-1))).get();
            submit(pool("http", 8), 3, () -> stock.reserve(1));
        }
    }

    static class Limiter {
        final Semaphore permits = new Semaphore(2);
        void enter() throws InterruptedException { permits.acquire(); }
    }

    /** Two tasks ended without releasing their permits. */
    static class LeakedPermits {
        static void stage() throws Exception {
            submit(pool("http", 10), 8, new Limiter()::enter);
            Bystander.begin();
        }
    }

    /** A thread at work that has nothing to do with the trouble: it is in a write. */
    static class Bystander {
        static void begin() throws IOException {
            OutputStream out = connect(listen()).getOutputStream();
            start("uploader", () -> { while (true) out.write(new byte[100_000]); });
        }
    }

    /** The permits are in a static field, and a thread in other code is at work with them. */
    static class PermitsInUse {
        static class Limits { static final Limiter SHARED = new Limiter(); }
        static void stage() throws Exception {
            OutputStream out = connect(listen()).getOutputStream();
            Limits.SHARED.permits.acquire(2);
            start("backup", () -> { try { while (true) out.write(new byte[100_000]); } finally { Limits.SHARED.permits.release(2); } });
            submit(pool("http", 10), 8, Limits.SHARED::enter);
        }
    }

    /** The same, but a scheduled task hands out new permits. */
    static class RefilledPermits {
        static void stage() {
            Limiter limiter = new Limiter();
            Executors.newScheduledThreadPool(1).scheduleAtFixedRate(() -> limiter.permits.release(2), 1, 1, TimeUnit.MINUTES);
            submit(pool("http", 10), 8, limiter::enter);
        }
    }

    /** Each task has one connection, and asks for a second. */
    static class SecondConnection {
        static class Connection {}
        static class Connections {
            final List<Connection> inUse = new ArrayList<>();
            synchronized Connection borrow() throws InterruptedException {
                while (inUse.size() == 3) wait();
                inUse.add(new Connection());
                return inUse.get(inUse.size() - 1);
            }
        }
        static void stage() {
            Connections connections = new Connections();
            CyclicBarrier together = new CyclicBarrier(3);
            submit(pool("http", 3), 3, () -> {
                Connection first = connections.borrow();
                together.await();
                kept.add(connections.borrow());
                kept.add(first);
            });
        }
    }

    /** Each report waits on a latch for its parts, which are queued behind it. */
    static class LatchInPool {
        static void stage() {
            ExecutorService pool = pool("report", 2);
            CyclicBarrier together = new CyclicBarrier(2);
            submit(pool, 2, () -> {
                together.await();
                CountDownLatch parts = new CountDownLatch(3);
                submit(pool, 3, () -> parts.countDown());
                parts.await();
            });
        }
    }

    /** A barrier needs four parties, and the pool has two threads. */
    static class BarrierInPool {
        static void stage() {
            CyclicBarrier step = new CyclicBarrier(4);
            submit(pool("solver", 2), 4, () -> step.await());
        }
    }

    /** The pool was shut down with a task in its queue, whose result is still awaited. */
    static class DroppedTask {
        static void stage() throws Exception {
            Bystander.begin();
            ExecutorService pool = pool("export", 1);
            submit(pool, 1, () -> Thread.sleep(600_000));
            Future<?> result = pool.submit(() -> {});
            pool.shutdownNow();
            start("caller", () -> result.get());
        }
    }

    /** Eight threads take turns to accept, under one lock. */
    static class Followers {
        static void stage() throws Exception {
            ServerSocket server = listen();
            for (int i = 0; i < 8; i++) start("acceptor-" + i, () -> { synchronized (server) { server.accept().close(); } });
        }
    }

    /** The queued tasks have the latch too, but only to wait for it. */
    static class StartingGate {
        static void stage() {
            CountDownLatch gate = new CountDownLatch(1);
            submit(pool("runner", 2), 6, () -> gate.await());
        }
    }

    /** Nobody reads the child's output, so it never ends. */
    static class UnreadChild {
        static class Converter {
            static void convert() throws Exception { new ProcessBuilder("/usr/bin/head", "-c", "9999999", "/dev/zero").start().waitFor(); }
        }
        static void stage() { submit(pool("job", 1), 3, Converter::convert); }
    }

    /** The hook joins a consumer that nobody has told to stop. */
    static class EndlessHook {
        static void stage() {
            Thread consumer = start("consumer", new LinkedBlockingQueue<Object>()::take);
            Runtime.getRuntime().addShutdownHook(new Thread(unchecked(() -> consumer.join()), "closer"));
            System.exit(0);
        }
    }

    /** Main has returned, and a daemon feeds the pool that keeps the server alive. */
    static class FedByDaemon {
        static void stage() throws Exception {
            ExecutorService pool = pool("http", 2);
            submit(pool, 2, () -> {});
            ServerSocket server = listen();
            start("acceptor", () -> { while (true) submit(pool, 1, server.accept()::close); });
            mainReturns = true;
        }
    }
}
