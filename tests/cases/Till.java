import java.util.concurrent.CountDownLatch;

/** With an argument, two threads deadlock, and eight queue for a lock until a line is typed. Otherwise all is well. */
public class Till {
    static class Drawer {}
    static class Printer {}

    static final CountDownLatch both = new CountDownLatch(2), held = new CountDownLatch(1), done = new CountDownLatch(1);

    public static void main(String[] arguments) throws Exception {
        Thread[] clerks = new Thread[arguments.length * 8];
        if (arguments.length > 0) {
            Drawer left = new Drawer(), right = new Drawer();
            Printer printer = new Printer();
            Thread one = start("refund", () -> swap(left, right)), other = start("sale", () -> swap(right, left));
            start("jam", () -> print(printer));
            held.await();
            for (int i = 0; i < clerks.length; i++) blocked(clerks[i] = start("clerk-" + i, () -> print(printer)));
            blocked(one);
            blocked(other);
        }
        System.out.println("ready");
        while (System.in.read() != '\n') {}
        done.countDown();
        for (Thread clerk : clerks) clerk.join();
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static void swap(Drawer first, Drawer second) {
        synchronized (first) {
            both.countDown();
            await(both);
            synchronized (second) {}
        }
    }

    static void print(Printer printer) {
        synchronized (printer) {
            held.countDown();
            await(done);
        }
    }

    static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void blocked(Thread thread) throws InterruptedException {
        while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(5);
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.start();
        return thread;
    }
}
