import java.io.Serializable;
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;

/** A random graph under static fields, frames and thread-locals. It prints the graph. The arguments are a seed and a size. */
public class Tangle {
    static class Node implements Serializable { int id; }
    static class Pair extends Node { Object left, right; }
    static class Triple extends Pair { Object third; }
    static class Link extends Node { Object next; }
    static class Leaf extends Node { long first, second, third; }

    static final int THREADS = 5, SLOTS = 6; // The first thread keeps nothing, and the last is virtual.
    static final ThreadLocal<Object> CONTEXT = new ThreadLocal<>();
    static final Tangle INSTANCE = new Tangle();
    static final Object[][] handed = new Object[THREADS][SLOTS];
    static final Semaphore staged = new Semaphore(0);
    static final List<WeakReference<Object>> watched = new ArrayList<>();
    static Object first, second, same;
    final ThreadLocal<Object> buffer = new InheritableThreadLocal<>();

    public static void main(String[] arguments) throws Exception {
        weave(new Random(Long.parseLong(arguments[0])), Integer.parseInt(arguments[1]));
        for (int number = 0; number < THREADS; number++) {
            int own = number;
            (own == THREADS - 1 ? Thread.ofVirtual() : Thread.ofPlatform()).name("keeper-" + own).start(() -> outer(own));
            staged.acquire();
        }
        System.gc();
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static void weave(Random random, int count) {
        Serializable[] nodes = new Serializable[count];
        for (int id = 0; id < count; id++) {
            nodes[id] = switch (random.nextInt(7)) {
                case 0, 1 -> new Pair();
                case 2 -> new Triple();
                case 3 -> new Link();
                case 4 -> new AtomicReference<>();
                case 5 -> new Serializable[3];
                default -> new Leaf();
            };
            if (nodes[id] instanceof Node node) node.id = id;
            if (id % 9 == 0) watched.add(new WeakReference<>(nodes[id]));
            System.out.println("node " + id + " " + nodes[id].getClass().getTypeName());
        }
        for (int id = 0; id < count; id++) {
            if (nodes[id] instanceof Pair pair) {
                pair.left = target(random, nodes, id, "Tangle$Pair.left");
                pair.right = target(random, nodes, id, "Tangle$Pair.right");
            }
            if (nodes[id] instanceof Triple triple) triple.third = target(random, nodes, id, "Tangle$Triple.third");
            if (nodes[id] instanceof Link link) link.next = target(random, nodes, id, "Tangle$Link.next");
            if (nodes[id] instanceof AtomicReference box) box.set(target(random, nodes, id, "-"));
            if (nodes[id] instanceof Serializable[] array) for (int at = 0; at < 3; at++) array[at] = target(random, nodes, id, "-");
        }
        first = root(random, nodes, "static first");
        second = root(random, nodes, "static second");
        same = second;
        for (int number = 1; number < THREADS; number++) {
            String[] places = {"outer", "middle", "inner", "CONTEXT", "buffer", "stale"};
            for (int at = 0; at < (number == THREADS - 1 ? 3 : SLOTS); at++) {
                handed[number][at] = root(random, nodes, "keeper-" + number + " " + places[at]);
            }
        }
    }

    /** Most references stay near, so that each root has some objects to itself and shares others. */
    static Serializable target(Random random, Serializable[] nodes, int from, String field) {
        if (random.nextInt(6) == 0) return null;
        int to = random.nextInt(60) == 0 ? random.nextInt(nodes.length) : from / 20 * 20 + random.nextInt(20);
        System.out.println("edge " + from + " " + field + " " + to);
        return nodes[to];
    }

    static Object root(Random random, Serializable[] nodes, String place) {
        int id;
        do id = random.nextInt(nodes.length); while (!(nodes[id] instanceof Triple) || id < 40 != place.endsWith("first"));
        System.out.println("root " + place + " " + id);
        return nodes[id];
    }

    static Object take(int number, int slot) {
        Object taken = handed[number][slot];
        handed[number][slot] = null;
        return taken;
    }

    static void outer(int number) {
        CONTEXT.set(take(number, 3));
        INSTANCE.buffer.set(take(number, 4));
        new ThreadLocal<>().set(take(number, 5));
        Object own = take(number, 0);
        middle(number, own);
        System.out.println(own);
    }

    static void middle(int number, Object passed) {
        Object own = take(number, 1);
        inner(number);
        System.out.println(own == passed);
    }

    static void inner(int number) {
        Object own = take(number, 2);
        staged.release();
        try {
            Thread.sleep(600_000);
        } catch (InterruptedException e) {
            System.out.println(own);
        }
    }
}
