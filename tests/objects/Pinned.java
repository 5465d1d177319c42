/** One array is in a JNI critical section, and another of the same size is not. */
public class Pinned {
    static final byte[] pinned = new byte[3 << 20], loose = new byte[3 << 20];

    static native void pin(byte[] array);

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        Thread thread = new Thread(() -> pin(pinned));
        thread.start();
        while (pinned[0] == 0) Thread.sleep(10);
        System.gc();
        System.out.println("ready");
        thread.join();
    }
}
