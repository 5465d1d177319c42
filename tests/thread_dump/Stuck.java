import java.lang.management.*;
import java.nio.file.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Two deadlocks and some idle threads, for every tool that prints threads. It writes ThreadMXBean's text itself. */
public class Stuck {
    static class Account {}
    static final Object left = new Account(), right = new Account(), door = new Account(), signal = new int[0];
    static final ReentrantLock lock = new ReentrantLock();
    static final CountDownLatch go = new CountDownLatch(1);

    interface Work { void run() throws Exception; }

    static Runnable unchecked(Work work) {
        return () -> { try { work.run(); } catch (Exception e) { throw new Error(e); } };
    }

    static void settle(Thread thread) throws Exception {
        do Thread.sleep(15); while (thread.getState() == Thread.State.RUNNABLE);
    }

    static Thread start(String name, Work work) throws Exception {
        Thread thread = new Thread(unchecked(work), name);
        thread.start();
        settle(thread);
        return thread;
    }

    static void enter(Object wanted) { synchronized (wanted) { wanted.notify(); } }

    static void rest(int depth) throws Exception { if (depth > 0) rest(depth - 1); else Thread.sleep(600_000); }

    public static void main(String[] arguments) throws Exception {
        Thread first = start("left \"first\"", () -> { synchronized (left) { go.await(); enter(right); } });
        start("right", () -> { synchronized (right) { enter(left); } });
        Thread second = start("monitor", () -> { synchronized (door) { go.await(); lock.lock(); } });
        start("lock", () -> { lock.lock(); enter(door); });
        start("behind", () -> enter(left));
        start("waiter", () -> { synchronized (signal) { signal.wait(); } });
        start("deep", () -> rest(20));
        ExecutorService pool = Executors.newFixedThreadPool(3);
        for (int i = 0; i < 3; i++) pool.submit(() -> {}).get();
        try {
            Runnable pinned = unchecked(() -> { synchronized (Stuck.class) { Slow.load(); } });
            for (Runnable work : new Runnable[] {pinned, unchecked(() -> rest(1))}) {
                Thread thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
                thread.setName(work == pinned ? "mounted" : "unmounted");
                settle(thread);
            }
        } catch (NoSuchMethodException beforeJdk21) {}
        go.countDown();
        Thread.sleep(200);
        settle(first);
        settle(second);
        StringBuilder text = new StringBuilder();
        for (ThreadInfo info : ManagementFactory.getThreadMXBean().dumpAllThreads(true, true)) text.append(info);
        Files.write(Paths.get("mxbean.txt"), text.toString().getBytes("UTF-8"));
        System.out.println("ready");
        rest(0);
    }

    static class Slow { static { unchecked(() -> rest(0)).run(); } static void load() {} }
}
