import java.util.concurrent.locks.*;

/** Locks that virtual threads hold: one of them has ended, and the other is unmounted. */
public class VirtualOwners {
    public static void main(String[] arguments) throws Exception {
        ReentrantLock left = new ReentrantLock(), kept = new ReentrantLock();
        Thread.ofVirtual().name("ended").start(left::lock).join();
        Thread keeper = Thread.ofVirtual().name("keeper").start(() -> { kept.lock(); while (true) LockSupport.park(); });
        while (keeper.getState() != Thread.State.WAITING) Thread.sleep(10);
        new Thread(left::lock, "wants-left").start();
        new Thread(kept::lock, "wants-kept").start();
        while (!left.hasQueuedThreads() || !kept.hasQueuedThreads()) Thread.sleep(10);
        System.out.println("ready");
        keeper.join();
    }
}
