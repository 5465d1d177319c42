/** Values that JDK 28 flattens into an array, and into fields that are narrower than a reference. */
public class Flat {
    static value class Point {
        int x;
        short y;
        Point(int x, short y) { this.x = x; this.y = y; }
    }

    static class Holder { Point at = new Point(5, (short) 6); Byte a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8; }

    static Point[] points = new Point[1_000];
    static Holder[] holders = new Holder[10];

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < points.length; i++) points[i] = new Point(i, (short) 7);
        for (int i = 0; i < holders.length; i++) holders[i] = new Holder();
        System.out.println("ready");
        System.in.read();
    }
}
