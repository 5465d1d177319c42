import java.lang.ref.WeakReference;
import java.util.*;

/** Arrays that span many pages and blocks of a heap dump, among small objects that are linked at random. */
public class Pieces {
    static class Node { Node next; WeakReference<Node> other; long number; }

    static long[] longs = new long[300_000];
    static char[] chars = new char[700_001];
    static Node[] nodes = new Node[60_000];
    static byte[] noise = new byte[400_000];

    public static void main(String[] arguments) throws Exception {
        Random random = new Random(1);
        Arrays.setAll(longs, at -> at * 3L);
        for (int at = 0; at < chars.length; at++) chars[at] = (char) ('a' + at % 26);
        Arrays.setAll(nodes, at -> new Node());
        for (int at = 0; at < nodes.length; at++) {
            nodes[at].number = at;
            nodes[at].next = nodes[random.nextInt(nodes.length)];
            if (at % 100 == 0) nodes[at].other = new WeakReference<>(nodes[at / 2]);
        }
        random.nextBytes(noise);
        if (arguments.length > 0) { // gzip stores noise as it is, so this then looks like the start of a member.
            byte[] seam = {9, 0, 0, 0, 0x1f, (byte) 0x8b, 8, 0, 0, 0, 0, 0, 4, 3};
            for (int at = 50_000; at < noise.length; at += 100_000) System.arraycopy(seam, 0, noise, at, seam.length);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
