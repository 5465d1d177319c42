/** Stops the same methods before and after they are compiled, with known values in their frames. */
public class Locals implements Runnable {
    /** Each is held by one frame alone, in the way that its name says. */
    static class Held {
        final String how;

        Held(String how) {
            this.how = how;
        }
    }

    static class Point { // The VM lays these out in another order.
        short x;
        long y;
        int z;
    }

    static class Shape {
        int sides() {
            return 0;
        }
    }

    /** Loading this invalidates the code that took Shape to have no subclass. */
    static class Square extends Shape {
        @Override
        int sides() {
            return 4;
        }
    }

    static Shape shape = new Shape();
    static volatile int seven = 7;
    final boolean stops;

    Locals(boolean stops) {
        this.stops = stops;
    }

    public static void main(String[] arguments) throws Exception {
        start("cold");
        for (int i = 0; i < 40_000; i++) new Locals(false).run();
        start("deoptimised");
        Class.forName("Locals$Square");
        for (int i = 0; i < 40_000; i++) new Locals(false).run();
        start("hot");
        System.gc();
        System.out.println("ready");
    }

    static void start(String name) {
        Thread thread = new Thread(new Locals(true), name);
        thread.start();
        while (thread.getState() != Thread.State.WAITING) Thread.yield();
    }

    @Override
    public void run() {
        outer(seven, 1, 2, 3, 4, 5, held("argument"));
    }

    /** The last arguments are passed on the stack. */
    void outer(int n, int a, int b, int c, int d, int e, Held argument) {
        int negative = -n;
        long wide = n * 1_000_000_000_000L;
        double half = n / 2.0;
        float quarter = n / 4f;
        boolean flag = n > 0;
        char letter = (char) ('a' + n);
        byte small = (byte) -n;
        short medium = (short) (-1000 * n);
        int constant = -42;
        long wideConstant = -5_000_000_000L;
        double realConstant = 0.1;
        String text = "a constant";
        Held nothing = null;
        Held local = held("local");
        Point point = new Point();
        point.x = (short) (n + 1);
        point.y = -wide;
        synchronized (held("monitor")) {
            use(held("operand"), inner(n + 2));
        }
        use(argument, negative + wide + half + quarter + letter + small + medium + point.x + point.y);
        use(local, constant + wideConstant + realConstant + (flag ? 1 : 0));
        use(text, shape.sides());
        use(nothing, 0);
    }

    int inner(int nine) {
        return stop() + nine;
    }

    // The tests keep the next three from being inlined.

    static Held held(String how) {
        return new Held(how);
    }

    static void use(Object object, double number) {}

    int stop() {
        if (stops) {
            Held receiver = held("receiver");
            synchronized (receiver) {
                try {
                    receiver.wait();
                } catch (InterruptedException error) {
                    throw new AssertionError(error);
                }
            }
        }
        return 0;
    }
}
