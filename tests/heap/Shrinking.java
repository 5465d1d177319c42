/** Makes the heap grow, and then lets a full collection give most of it back. */
public class Shrinking {
    static byte[] large;

    public static void main(String[] arguments) throws Exception {
        large = new byte[40 << 20];
        System.out.println("peak=" + Runtime.getRuntime().totalMemory());
        large = null;
        System.gc();
        System.out.println("committed=" + Runtime.getRuntime().totalMemory());
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
