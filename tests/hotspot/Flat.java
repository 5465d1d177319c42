import java.util.concurrent.locks.LockSupport;

/** Value objects, which JDK 28 flattens into fields and arrays. It needs --enable-preview. */
public class Flat {
    static class Payload {}

    static value class Box {
        Payload payload;

        Box(Payload payload) {
            this.payload = payload;
        }
    }

    static value record Point(short x, short y) {}

    static value record Wide(long a, long b, long c, long d, long e, long f, long g, long h) {}

    static class Holder {
        Point point = new Point((short) 3, (short) 4);
        Point nowhere;
        Box box = new Box(new Payload());
        Integer number = 42;
        long after = 77;
        Object buffered = new Point((short) 5, (short) 6);
    }

    static Holder holder = new Holder();
    static Box[] boxes = new Box[100];
    static Point[] points = new Point[1000];
    static String[] names = {"a", "b"};
    static volatile boolean rests;

    static long outer(Wide wide, Wide other) {
        return inner(other, wide) + wide.h();
    }

    static long inner(Wide wide, Wide other) {
        while (rests) LockSupport.park();
        return wide.a() + other.b();
    }

    static void call() {
        Wide wide = new Wide(1, 2, 3, 4, 5, 6, 7, 8);
        outer(wide, wide);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < boxes.length; i += 2) boxes[i] = new Box(new Payload());
        for (int i = 0; i < points.length; i++) points[i] = new Point((short) i, (short) 1);
        call();
        rests = true;
        Thread caller = new Thread(Flat::call, "caller");
        caller.start();
        while (caller.getState() != Thread.State.WAITING) Thread.sleep(10);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
