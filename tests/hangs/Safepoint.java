/** One thread asks for a collection while another spins in compiled code that never polls for a safepoint. */
public class Safepoint {
    static volatile long sink;
    static volatile boolean spinning;

    static long spin(int rounds) {
        long value = 1;
        for (int i = 0; i < rounds; i++) {
            for (int j = 0; j < rounds; j++) value = value * 31 + (value >>> 7) + j;
        }
        return value;
    }

    /** Answers from a poll in compiled code, with `this` in a register. */
    static class Poller extends Thread {
        volatile long rounds;

        @Override
        public void run() {
            while (true) rounds++;
        }
    }

    /** Each safepoint waits some milliseconds. */
    static void healthy() {
        new Thread(() -> { while (true) sink = spin(2_000); }, "worker").start();
        System.out.println("ready");
        while (true) Thread.getAllStackTraces();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20_000; i++) sink = spin(20);
        if (arguments.length > 0) healthy();
        Poller poller = new Poller();
        poller.setName("poller");
        poller.start();
        while (poller.rounds < 1_000_000) Thread.sleep(10);
        // Interning a long text keeps this thread inside the VM, where the request finds it.
        String text = new String(new char[200_000]);
        new Thread(() -> { while (true) text.intern(); }, "bystander").start();
        Thread.sleep(100);
        new Thread(() -> { spinning = true; sink = spin(2_000_000_000); }, "spinner").start();
        Thread collector = new Thread(() -> { System.out.println("ready"); System.gc(); }, "collector");
        while (!spinning) Thread.sleep(10);
        Thread.sleep(100);
        collector.start();
        collector.join();
    }
}
