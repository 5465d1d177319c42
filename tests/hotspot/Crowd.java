import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads of several kinds, each with an object that only its frames keep. */
public class Crowd {
    static final int EACH = 400;
    static final CountDownLatch resting = new CountDownLatch(4 * EACH + 1);
    static volatile Object sink;

    static class Mine { long[] payload = new long[3]; }

    static void parked(int depth, long number) {
        Mine mine = depth == 0 ? new Mine() : null;
        sink = mine;
        if (depth > 0) parked(depth - 1, number + 1);
        resting.countDown();
        LockSupport.park(mine == null ? null : "a blocker");
        sink = mine;
    }

    static void asleep() {
        Mine mine = new Mine();
        sink = mine;
        resting.countDown();
        try { Thread.sleep(3_600_000); } catch (InterruptedException e) { return; }
        sink = mine;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService perTask = Executors.newVirtualThreadPerTaskExecutor();
        for (int number = 0; number < EACH; number++) {
            long own = number * 0x1_0001L;
            Thread.startVirtualThread(() -> parked(0, own));
            Thread.ofVirtual().name("deep-" + number).start(() -> parked(7, own));
            Thread.startVirtualThread(Crowd::asleep);
            perTask.submit(Crowd::asleep);
        }
        Thread.ofVirtual().name("locked").start(() -> { synchronized (perTask) { asleep(); } });
        resting.await();
        sink = null;
        Thread.sleep(1000);
        if (arguments.length > 0) System.gc();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
