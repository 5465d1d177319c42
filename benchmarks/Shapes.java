import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** The shapes that production heaps have: java Shapes NAME COUNT */
public class Shapes {
    static final List<Object> kept = new ArrayList<>();
    static final Map<String, Integer> map = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        int count = Integer.parseInt(arguments[1]);
        switch (arguments[0]) {
            case "regular" -> regular(count);
            case "tangled" -> tangled(count);
            case "threads" -> rest(Thread.ofPlatform().name("t-", 0), count, 20);
            case "virtual" -> rest(Thread.ofVirtual(), count, 5);
            case "classes" -> classes(count);
            default -> { for (int key = 0; key < count; key++) map.put("k" + key, key); }
        }
        Thread.sleep(500);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    record Row(int number, String text, Row before) {}

    /** Three objects for each row, which lie in the order of their references. */
    static void regular(int rows) {
        for (int number = 0; number < rows; ) {
            Row[] table = new Row[Math.min(100_000, rows - number)];
            Row last = null;
            for (int at = 0; at < table.length; at++, number++) {
                table[at] = last = new Row(number, String.valueOf(number % (rows / 2)), last);
            }
            kept.add(table);
        }
    }

    static class Node { Node a, b, c, previous, next; }

    /** Two objects for each node: a shuffled ring with three random links each, and collections of some. */
    static void tangled(int count) {
        Random random = new Random(1);
        Node[] nodes = new Node[count];
        Arrays.setAll(nodes, at -> new Node());
        Collections.shuffle(Arrays.asList(nodes), random);
        Map<Integer, Node> hashed = new HashMap<>(), sorted = new TreeMap<>();
        List<Node> linked = new LinkedList<>();
        for (int at = 0; at < count; at++) {
            Node node = nodes[at];
            node.a = nodes[random.nextInt(count)];
            node.b = nodes[random.nextInt(count)];
            node.c = nodes[random.nextInt(count)];
            (node.next = nodes[(at + 1) % count]).previous = node;
        }
        for (int at = 0; at < count / 4; at++) hashed.put(at, nodes[at]);
        for (int at = 0; at < count / 8; at++) sorted.put(at, nodes[count - 1 - at]);
        for (int at = 0; at < count / 4; at++) linked.add(nodes[random.nextInt(count)]);
        kept.addAll(List.of(hashed, sorted, linked));
    }

    static void rest(Thread.Builder builder, int count, int depth) throws InterruptedException {
        CountDownLatch resting = new CountDownLatch(count);
        Runnable work = () -> descend(depth, resting);
        for (int number = 0; number < count; number++) kept.add(builder.start(work));
        resting.await();
    }

    static void descend(int depth, CountDownLatch resting) {
        if (depth > 0) descend(depth - 1, resting);
        resting.countDown();
        while (true) LockSupport.park();
    }

    public static class Model { static final Object state = new Object(); }

    /** Ten classes in each loader, each with an instance. */
    static void classes(int loaders) throws Exception {
        byte[] model = Shapes.class.getResourceAsStream("Shapes$Model.class").readAllBytes();
        String template = new String(model, StandardCharsets.ISO_8859_1);
        for (int number = 0; number < 10 * loaders; ) {
            var loader = new ClassLoader() {
                Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
            };
            do {
                String code = template.replace("Shapes$Model", "Model%07d".formatted(number));
                kept.add(loader.define(code.getBytes(StandardCharsets.ISO_8859_1)).getConstructor().newInstance());
            } while (++number % 10 != 0);
        }
    }
}
