/** A thread that runs compiled code while it holds a lock, and virtual threads that no executor started. */
public class Contained {
    static final Object LOCK = new Object();
    static volatile long turns;
    static Object[] kept = new Object[3];

    static void spin() {
        synchronized (LOCK) {
            while (true) turns++;
        }
    }

    static void rest() {
        while (true) java.util.concurrent.locks.LockSupport.park();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < kept.length; i++) {
            Thread virtual = Thread.ofVirtual().name("virtual-" + i).start(Contained::rest);
            while (virtual.getState() != Thread.State.WAITING) Thread.sleep(10);
            kept[i] = virtual;
        }
        new Thread(Contained::spin, "spinner").start();
        while (turns == 0) Thread.sleep(10);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
