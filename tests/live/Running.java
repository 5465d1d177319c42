/** Counts for ever, in threads that come and go, and answers each line of its input. */
public class Running {
    static volatile long ticks;
    static byte[][] ballast;

    public static void main(String[] arguments) throws Exception {
        ballast = new byte[Integer.parseInt(arguments[0])][1 << 19];
        Thread spinner = new Thread(() -> {
            while (true) {
                Thread brief = new Thread(() -> ticks++);
                brief.start();
                try { brief.join(); Thread.sleep(1); } catch (InterruptedException e) { return; }
            }
        }, "starter");
        spinner.setDaemon(true);
        spinner.start();
        System.out.println("ready");
        while (System.in.read() >= 0) System.out.println(ticks);
    }
}
