/** Stages objects with garbage between them, so that the next collection, "full" or "young", moves nearly all. */
public class Moving {
    static final int COUNT = 3000;

    static class Item {
        int id;
        String name;
    }

    /** Loaded late, so that its java.lang.Class object, which holds these fields, has garbage before it. */
    static class Statics {
        static int answer = 424242;
        static String greeting = new StringBuilder("hello, ").append("world").toString();
        static Item[] items = new Item[COUNT];
        static Object lock = new Object();
    }

    static Object sink;

    public static void main(String[] arguments) {
        for (int i = 0; i < COUNT; i++) sink = new long[i % 7];
        for (int i = 0; i < COUNT; i++) {
            sink = new long[i % 5];
            Item item = Statics.items[i] = new Item();
            item.id = i;
            item.name = new StringBuilder("item-").append(i).toString();
        }
        System.out.println("hash=" + System.identityHashCode(Statics.greeting));
        synchronized (Statics.lock) {
            if (arguments[0].equals("full")) System.gc();
            else for (int i = 0; i < 100_000; i++) sink = new long[100];
        }
    }
}
