package scenario;

import java.io.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.*;

/** Threads that spin, resources that are lost and workers that have ended; and healthy states that resemble them. */
public class Ledger {
    static final List<Object> kept = new CopyOnWriteArrayList<>();
    static final List<Thread> burning = new ArrayList<>();
    static volatile Object sink;
    static volatile boolean running = true;

    public static void main(String[] arguments) throws Exception {
        Class.forName("scenario.Ledger$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        for (Thread thread : burning) { // By processor time, so that a loaded machine stages the same.
            while (java.lang.management.ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId()) < 3e8) Thread.sleep(50);
        }
        Thread.sleep(200);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    interface Work { void run() throws Exception; }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(() -> { try { work.run(); } catch (Exception e) { throw new IllegalStateException(e); } }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void burn(String name, Work work) { burning.add(start(name, work)); }

    static ServerSocketChannel listen() throws IOException {
        ServerSocketChannel server = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        kept.add(server);
        return server;
    }

    static Selector watching(SocketChannel channel, int interest) throws IOException {
        Selector selector = Selector.open();
        channel.configureBlocking(false).register(selector, interest);
        return selector;
    }

    static long malloc(long size) throws Exception {
        java.lang.reflect.Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        return (Long) field.getType().getMethod("allocateMemory", long.class).invoke(field.get(null), size);
    }

    /** Each thread spins in another way. */
    static class Spins {
        static class Link { Link next; int key; }
        static class Gate { final AtomicBoolean taken = new AtomicBoolean(true); }
        static boolean stop;

        static Link find(Link first, int key) {
            for (Link link = first; link != null; link = link.next) if (link.key == key) return link;
            return null;
        }
        static Throwable root(Throwable error) {
            while (error.getCause() != null) error = error.getCause();
            return error;
        }
        static int words(String text) {
            int words = 0;
            for (int at = 0; at < text.length(); ) {
                char letter = text.charAt(at);
                if (letter == ' ') { words++; at++; } else if (Character.isLetter(letter)) at++;
            }
            return words;
        }
        static void connect() throws IOException { throw new ConnectException("refused"); }

        static void stage() throws Exception {
            burn("pattern", () -> sink = "one two three four five six seven eight nine ten eleven twelve!".matches("(\\w+\\s?){1,40}"));
            Link first = new Link();
            first.next = new Link();
            first.next.next = first;
            burn("ring", () -> sink = find(first, 7));
            Exception inner = new Exception(), outer = new Exception(inner);
            inner.initCause(outer);
            burn("causes", () -> sink = root(outer));
            burn("flag", () -> { long turns = 0; while (!stop) turns++; sink = turns; });
            burn("parser", () -> sink = words("one two, three"));
            Gate gate = new Gate();
            start("gate", () -> { while (!gate.taken.compareAndSet(false, true)) Thread.yield(); });
            Queue<Runnable> jobs = new ConcurrentLinkedQueue<>();
            burn("poller", () -> { while (running) { Runnable job = jobs.poll(); if (job != null) job.run(); } });
            burn("parker", () -> { Thread.currentThread().interrupt(); while (running) LockSupport.parkNanos(1_000_000_000); });
            burn("retrier", () -> { while (true) try { connect(); return; } catch (IOException e) { sink = e; } });
            ServerSocketChannel server = listen();
            Socket socket = new Socket(InetAddress.getLoopbackAddress(), server.socket().getLocalPort());
            server.accept().close();
            BufferedReader lines = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            burn("reader", () -> { while (running) { String line = lines.readLine(); if (line != null) kept.add(line); } });
            burn("inflater", () -> {
                Inflater inflater = new Inflater();
                inflater.setInput(new byte[] {0x78, (byte) 0x9c, 0x4b});
                for (byte[] out = new byte[64]; !inflater.finished(); ) inflater.inflate(out);
            });
        }
    }

    /** Each thread computes, in a way that resembles one of the spins. */
    static class HealthyWorkers {
        static class Seat { Seat next; long turns; }
        static class Slot { volatile long sequence; }

        static void stage() {
            burn("pattern", () -> { while (running) sink = "one two three four five six seven eight nine ten eleven twelve".matches("(\\w+\\s?){1,40}"); });
            Seat first = new Seat();
            first.next = new Seat();
            first.next.next = first;
            burn("rota", () -> { for (Seat seat = first; running; seat = seat.next) seat.turns += 3; });
            burn("hasher", () -> { long hash = 1; while (running) hash = hash * 31 + 7; sink = hash; });
            int[] values = new Random(1).ints(1000).toArray();
            burn("scanner", () -> { while (running) { int odd = 0; for (int value : values) if (value % 2 != 0) odd++; sink = odd; } });
            burn("validator", () -> { for (int i = 0; running; i++) try { sink = Integer.parseInt(i % 3 == 0 ? "n/a" : "12"); } catch (NumberFormatException e) { sink = e; } });
            AtomicLong total = new AtomicLong();
            burn("adder", () -> { while (running) { long seen; do seen = total.get(); while (!total.compareAndSet(seen, seen + 2)); } });
            Slot slot = new Slot();
            start("publisher", () -> { while (running) { slot.sequence++; Thread.sleep(5); } });
            start("subscriber", () -> { for (long seen = 0; running; seen++) while (slot.sequence <= seen) Thread.yield(); });
        }
    }

    /** The peer has closed, and the loop takes the -1 of each read for "nothing yet". */
    static class SelectorAtEnd {
        static void serve(SelectionKey key, ByteBuffer buffer) throws IOException {
            buffer.clear();
            if (((SocketChannel) key.channel()).read(buffer) > 0) sink = buffer.get(0);
        }
        static void stage() throws Exception {
            ServerSocketChannel server = listen();
            SocketChannel.open(server.getLocalAddress()).close();
            Selector selector = watching(server.accept(), SelectionKey.OP_READ);
            burn("reactor", () -> {
                for (ByteBuffer buffer = ByteBuffer.allocate(64); running; selector.selectedKeys().clear()) {
                    selector.select();
                    for (SelectionKey key : selector.selectedKeys()) serve(key, buffer);
                }
            });
        }
    }

    static class SelectorWritable {
        static void stage() throws Exception {
            Selector selector = watching(SocketChannel.open(listen().getLocalAddress()), SelectionKey.OP_READ | SelectionKey.OP_WRITE);
            burn("reactor", () -> { while (running) { selector.select(1000); selector.selectedKeys().clear(); } });
        }
    }

    static class HealthySelector {
        static void stage() throws Exception {
            ServerSocketChannel server = listen();
            SocketChannel client = SocketChannel.open(server.getLocalAddress());
            Selector selector = watching(server.accept(), SelectionKey.OP_READ);
            start("client", () -> { while (running) client.write(ByteBuffer.allocate(64)); });
            burn("reactor", () -> {
                for (ByteBuffer buffer = ByteBuffer.allocate(64); running; selector.selectedKeys().clear()) {
                    selector.select();
                    for (SelectionKey key : selector.selectedKeys()) SelectorAtEnd.serve(key, buffer);
                }
            });
        }
    }

    static class ZeroDelay {
        static class Refresh implements Runnable {
            final ScheduledExecutorService timer = Executors.newScheduledThreadPool(1, work -> {
                burning.add(new Thread(work, "refresher"));
                return burning.get(0);
            });
            public void run() { timer.schedule(this, 0, TimeUnit.SECONDS); }
        }
        static void stage() { new Refresh().run(); }
    }

    /** The clients have gone, and their channels are still in the server's table. */
    static class CloseWait {
        static class Session { SocketChannel channel; }
        static void stage() throws Exception {
            ServerSocketChannel server = listen();
            for (int i = 0; i < 150; i++) {
                Session session = new Session();
                try (Socket client = new Socket(InetAddress.getLoopbackAddress(), server.socket().getLocalPort())) {
                    session.channel = server.accept();
                }
                kept.add(session);
            }
        }
    }

    static class LostBlocks {
        static class Frame { long address; }
        static void stage() throws Exception {
            for (int i = 0; i < 3000; i++) (frame = new Frame()).address = malloc(60_000);
        }
        static Frame frame;
    }

    static class HealthyBlocks {
        static void stage() throws Exception {
            long[] pages = new long[3000];
            for (int i = 0; i < pages.length; i++) pages[i] = malloc(60_000);
            kept.add(pages);
        }
    }

    static class DroppedMappings {
        static void stage() throws Exception {
            try (RandomAccessFile file = new RandomAccessFile("segment", "rw")) {
                for (int i = 0; i < 6000; i++) sink = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 4096);
            }
        }
    }

    /** The flusher returned when it was interrupted. Nothing keeps its thread, and the events pile up. */
    static class ReturnedFlusher {
        static class Shipper {
            final Queue<String> events = new LinkedBlockingQueue<>();
            void flush() { while (!Thread.interrupted()) sink = events.poll(); }
        }
        static void stage() throws Exception {
            Shipper shipper = new Shipper();
            kept.add(shipper);
            Thread flusher = new Thread(shipper::flush, "flusher");
            flusher.start();
            flusher.interrupt();
            flusher.join();
            for (int i = 0; i < 5000; i++) shipper.events.add("event " + i);
        }
    }
}
