import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Every way for threads to be stuck on locks. Threads are started one by one, so the outcome is certain. */
public class Hangs {
    static final String HOSTILE = "\u001b[2J\"];\n<b>&amp;\\N \u202e\u4e16\ud800";
    static final Object monitor = new Object(), side = new Object(), busy = new Object(), idle = new Object();
    static final Object door = new Object();
    static final Object outer = new Object(), inner = new Object(), gate = new Object(), kept = new Object();
    static final ReentrantLock lock = new ReentrantLock(), orphan = new ReentrantLock(), guard = new ReentrantLock();
    static final ReentrantLock timedA = new ReentrantLock(), timedB = new ReentrantLock(), relay = new ReentrantLock();
    static final ReentrantReadWriteLock written = new ReentrantReadWriteLock(), read = new ReentrantReadWriteLock();
    static final ReentrantReadWriteLock upgraded = new ReentrantReadWriteLock(), crossed = new ReentrantReadWriteLock();
    static final ReentrantReadWriteLock leftRead = new ReentrantReadWriteLock(), barged = new ReentrantReadWriteLock();
    static final StampedLock stamped = new StampedLock();
    static final CountDownLatch go = new CountDownLatch(1), never = new CountDownLatch(1);

    interface Work { void run() throws Exception; }

    static Thread start(String name, Work work) throws Exception {
        Thread thread = new Thread(() -> { try { work.run(); } catch (Exception e) { throw new Error(e); } }, name) {
            Object parkBlocker = "hides the field of Thread";
        };
        thread.setDaemon(name.startsWith("idle"));
        thread.start();
        do Thread.sleep(15); while (thread.getState() == Thread.State.RUNNABLE);
        return thread;
    }

    static void rest() throws Exception { Thread.sleep(Long.MAX_VALUE); }

    static void enter(Object wanted) throws Exception { synchronized (wanted) { rest(); } }

    static void locals(int number, long wide, String text) throws Exception { double half = number / 2.0; rest(); }

    public static void main(String[] arguments) throws Exception {
        start("mixed-monitor", () -> { synchronized (monitor) { go.await(); lock.lock(); } });
        start("mixed-lock", () -> { lock.lock(); lock.lock(); enter(monitor); });
        start("behind", () -> { synchronized (side) { lock.lock(); } });
        start(HOSTILE, () -> enter(side));

        start("timed-a", () -> { timedA.lock(); go.await(); timedB.tryLock(1, TimeUnit.DAYS); });
        start("timed-b", () -> { timedB.lock(); timedA.lock(); });

        // Notified, it needs its monitor back from a thread that wants the one it kept.
        start("notified", () -> { synchronized (outer) { synchronized (inner) { inner.wait(); } } });
        start("notifier", () -> { synchronized (inner) { inner.notify(); enter(outer); } });

        start("writer", () -> { for (int i = 0; i < 3; i++) written.writeLock().lock(); written.readLock().lock(); rest(); });
        for (int i = 0; i < 3; i++) start("wants-read-" + i, () -> written.readLock().lock());
        for (int i = 0; i < 2; i++) start("reader-" + i, () -> { read.readLock().lock(); rest(); });
        start("wants-write", () -> read.writeLock().lock());
        start("upgrader", () -> { upgraded.readLock().lock(); upgraded.writeLock().lock(); });
        start("first-reader", () -> { crossed.readLock().lock(); rest(); });
        start("later-reader", () -> { crossed.readLock().lock(); crossed.readLock().lock(); go.await(); enter(gate); });
        start("gate-writer", () -> { synchronized (gate) { crossed.writeLock().lock(); } });
        // The second reader is kept out only by a writer that will give up.
        start("early-reader", () -> { barged.readLock().lock(); go.await(); enter(door); });
        start("impatient-writer", () -> barged.writeLock().tryLock(1, TimeUnit.DAYS));
        start("late-reader", () -> { synchronized (door) { barged.readLock().lock(); } });
        start("departed-reader", () -> leftRead.readLock().lock()).join();
        start("bereft-writer", () -> leftRead.writeLock().lock());

        Condition turn = relay.newCondition();
        start("signalled", () -> { synchronized (kept) { relay.lock(); turn.await(); } });
        start("signaller", () -> { relay.lock(); turn.signal(); enter(kept); });

        stamped.writeLock();
        start("wants-stamp", () -> stamped.writeLock());

        start("departed", () -> orphan.lock()).join();
        start("bereft", () -> orphan.lock());

        start("hog", () -> { synchronized (busy) { enter(busy); } });
        for (int i = 0; i < 7; i++) start("queued-" + i, () -> enter(busy));

        Condition signal = guard.newCondition();
        for (int i = 0; i < 2; i++) {
            start("idle-wait-" + i, () -> { synchronized (idle) { idle.wait(); } });
            start("idle-condition-" + i, () -> { guard.lock(); signal.await(); });
            start("idle-latch-" + i, () -> never.await());
        }
        ExecutorService pool = Executors.newSingleThreadExecutor(work -> new Thread(work, "idle-pool"));
        pool.submit(() -> {}).get();
        start("locals", () -> locals(7, 1L << 40, "text"));

        go.countDown();
        Thread.sleep(300);
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            System.out.println("thread " + thread.getId() + "=" + thread.getState() + " " + thread.isDaemon());
        }
        System.out.println("ready");
        rest();
    }
}
