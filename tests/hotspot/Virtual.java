import java.io.PrintWriter;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Virtual threads in every state. Writes what the JVM says of each to truth.txt. */
public class Virtual {
    static class Held {}
    static class Waited {}
    static class Left {}
    static class Right {}
    static class Kept {}

    /** A class initialiser has a native frame under it, which pins the thread in every release. */
    static class Pin {
        static {
            park();
        }

        static void touch() {}
    }

    static final Object HELD = new Held(), WAITED = new Waited(), LEFT = new Left(), RIGHT = new Right();
    static final List<Thread> threads = new CopyOnWriteArrayList<>();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final ExecutorService executor =
            Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("executed").factory());
    static volatile boolean stops;
    static volatile int spins;

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 3_000; i++) deep(5);
        stops = true;
        start("parked", Thread.State.WAITING, Virtual::park);
        start("compiled", Thread.State.WAITING, () -> deep(40));
        Thread thawed = start("thawed", Thread.State.WAITING, () -> deep(300));
        start("sleeping", Thread.State.TIMED_WAITING, () -> Thread.sleep(1_000_000));
        start("pinned", Thread.State.WAITING, () -> Pin.touch());
        start("holder", Thread.State.WAITING, () -> {
            synchronized (HELD) {
                synchronized (HELD) {
                    park();
                }
            }
        });
        start("blocked", Thread.State.BLOCKED, () -> enter(HELD));
        start("waiter", Thread.State.WAITING, () -> {
            synchronized (WAITED) {
                WAITED.wait();
            }
        });
        deadlock();
        executor.execute(() -> {
            threads.add(Thread.currentThread());
            park();
        });
        Thread.ofVirtual().name("ended").start(() -> {}).join();
        System.gc();
        // After a collection only its top frames are thawed, and the rest stay in the old chunk.
        LockSupport.unpark(thawed);
        while (spins == 0) Thread.sleep(5);
        start("fresh", Thread.State.WAITING, () -> deep(3));
        Thread.sleep(200);
        report();
        System.out.println("ready");
        Thread.sleep(1_000_000);
    }

    /** Three threads, two monitors and a lock. */
    static void deadlock() throws Exception {
        Semaphore go = new Semaphore(0);
        Thread left = start("left", Thread.State.WAITING, () -> {
            synchronized (LEFT) {
                go.acquire();
                enter(RIGHT);
            }
        });
        start("locker", Thread.State.BLOCKED, () -> {
            LOCK.lock();
            enter(LEFT);
        });
        start("right", Thread.State.WAITING, () -> {
            synchronized (RIGHT) {
                LOCK.lock();
            }
        });
        go.release();
        while (left.getState() != Thread.State.BLOCKED) Thread.sleep(5);
    }

    static void enter(Object monitor) {
        synchronized (monitor) {
            throw new AssertionError();
        }
    }

    static void park() {
        while (true) LockSupport.park();
    }

    static int deep(int depth) {
        Object kept = new Kept();
        return (depth == 0 ? bottom() : deep(depth - 1)) + kept.hashCode();
    }

    static int bottom() {
        if (stops) {
            LockSupport.park();
            spins = 1;
            while (true) {}
        }
        return 0;
    }

    interface Task {
        void run() throws Exception;
    }

    static Thread start(String name, Thread.State state, Task task) throws Exception {
        Thread thread = Thread.ofVirtual().name(name).start(() -> {
            try {
                task.run();
            } catch (Exception error) {
                throw new AssertionError(error);
            }
        });
        threads.add(thread);
        while (thread.getState() != state) Thread.sleep(5);
        return thread;
    }

    static void report() throws Exception {
        try (PrintWriter out = new PrintWriter("truth.txt")) {
            for (Thread thread : threads) {
                String carrier = thread.toString().replaceFirst("^[^@]*@?", "");
                out.print(thread.getName() + "\t" + thread.threadId() + "\t" + thread.getState() + "\t" + carrier);
                for (StackTraceElement frame : thread.getStackTrace()) {
                    out.print("\t" + frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber());
                }
                out.println();
            }
        }
    }
}
