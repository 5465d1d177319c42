/** A thread that runs compiled code for ever while it holds an inflated monitor, which another thread wants. */
public class Holding {
    static final Object LOCK = new Object();
    static volatile long turns;
    static volatile boolean forEver, holding;

    static void spin(long times) {
        synchronized (LOCK) {
            holding = forEver;
            for (long turn = 0; turn < times || holding; turn++) {
                turns++;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread holder = new Thread(() -> {
            for (int round = 0; round < 20_000; round++) {
                spin(10);
            }
            synchronized (LOCK) {
                try {
                    LOCK.wait(1); // Inflates it in this thread's own name.
                } catch (InterruptedException e) {
                    throw new IllegalStateException(e);
                }
                forEver = true;
                spin(0);
            }
        }, "holder");
        holder.start();
        while (!holding) {
            Thread.sleep(10);
        }
        Thread wanter = new Thread(() -> spin(0), "wanter");
        wanter.start();
        while (wanter.getState() != Thread.State.BLOCKED) {
            Thread.sleep(10);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
