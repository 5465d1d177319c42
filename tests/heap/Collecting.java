import java.util.Random;

/** Spends nearly all its time in collections: "full" ones, or "young" ones. The counted objects are always live. */
public class Collecting {
    static final int COUNT = 200_000;
    static Counted[] counted = new Counted[COUNT];
    static Object sink;

    static class Counted {
        int[] ballast;
    }

    public static void main(String[] arguments) {
        boolean full = arguments[0].equals("full");
        Random random = new Random(1);
        for (int i = 0; i < COUNT; i++) counted[i] = new Counted();
        System.out.println("counted=" + COUNT);
        for (int round = 0; ; round++) {
            // Each round's arrays die in the next, so that the survivors have to move.
            for (Counted one : counted) one.ballast = new int[random.nextInt(4)];
            if (round == 2) System.out.println("ready");
            if (full || round == 1) System.gc();
        }
    }
}
