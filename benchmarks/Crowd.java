import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Parks many threads, each 5 to 24 calls deep and holding a lock, then prints a line. */
public final class Crowd {
    private static CountDownLatch arrived;

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        synchronized (new Object()) {
            arrived.countDown();
            while (true) {
                LockSupport.park();
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int count = Integer.parseInt(arguments[0]);
        arrived = new CountDownLatch(count);
        for (int index = 0; index < count; index++) {
            int depth = 4 + index % 20;
            new Thread(() -> descend(depth), "crowd-" + index).start();
        }
        arrived.await();
        Thread.sleep(500); // Lets the last threads park.
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
