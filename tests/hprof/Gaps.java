import java.io.*;
import java.lang.invoke.MethodHandles;
import java.net.*;
import java.nio.file.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.*;

/** States that an HPROF writer records only in part. The first argument names one. */
public class Gaps {
    static class Page { final byte[] text = new byte[10_000]; }
    static class Note {}
    static class Host {}

    static final ClassValue<List<Object>> perClass = new ClassValue<List<Object>>() {
        @Override protected List<Object> computeValue(Class<?> type) { return new ArrayList<>(); }
    };
    static final List<Object> kept = new ArrayList<>();
    static String secret = new String("card 4111-1111");
    static Integer boxed = 4711;
    static int number = 42;
    static List<Page> pages;

    static class Billing implements Runnable { public void run() { nap(); } } static class Mailer implements Runnable { public void run() { nap(); } }

    static class Forked implements Runnable {
        final boolean left;
        Forked(boolean left) { this.left = left; }
        public void run() {
            if (left) nap();
            else nap();
        }
    }

    static void nap() {
        try { Thread.sleep(600_000); } catch (InterruptedException e) { throw new IllegalStateException(e); }
    }

    static Thread start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void threads() {
        List<Thread> all = Arrays.asList(
            start("billing", new Billing()), start("mailer", new Mailer()),
            start("left", new Forked(true)), start("right", new Forked(false)),
            start("hoarder", () -> {
                List<Page> own = fill(new ArrayList<>(), 250);
                nap();
                own.clear();
            }));
        for (Thread thread : all) while (thread.getState() != Thread.State.TIMED_WAITING) Thread.yield();
    }

    static List<Page> fill(List<Page> list, int count) {
        for (int i = 0; i < count; i++) list.add(new Page());
        return list;
    }

    /** Logs a client in, and then never answers. */
    static void serve(Socket client, CountDownLatch asked) throws IOException {
        DataInputStream in = new DataInputStream(client.getInputStream());
        DataOutputStream out = new DataOutputStream(client.getOutputStream());
        in.readFully(new byte[in.readInt() - 4]);
        send(out, 'R', "\0\0\0\0");
        send(out, 'S', "server_version\00015.0\0");
        send(out, 'Z', "I");
        in.read();
        kept.add(client);
        asked.countDown();
    }

    static void send(DataOutputStream out, char kind, String body) throws IOException {
        out.write(kind);
        out.writeInt(4 + body.length());
        out.writeBytes(body);
    }

    static void queries() throws Exception {
        ServerSocket server = new ServerSocket(0, 5, InetAddress.getByName("127.0.0.1"));
        String url = "jdbc:postgresql://127.0.0.1:" + server.getLocalPort()
            + "/shop?user=shop&sslmode=disable&gssEncMode=disable&assumeMinServerVersion=15";
        Map<String, Callable<?>> calls = new LinkedHashMap<>();
        calls.put("plain", () -> DriverManager.getConnection(url).createStatement().executeQuery("SELECT 1 FROM stock"));
        calls.put("prepared", () -> {
            PreparedStatement statement = DriverManager.getConnection(url).prepareStatement("DELETE FROM cart WHERE id = ?");
            statement.setInt(1, 7);
            return statement.executeUpdate();
        });
        calls.put("batch", () -> {
            Statement statement = DriverManager.getConnection(url).createStatement();
            statement.addBatch("TRUNCATE log");
            return statement.executeBatch();
        });
        for (Map.Entry<String, Callable<?>> call : calls.entrySet()) {
            CountDownLatch asked = new CountDownLatch(1);
            start(call.getKey(), new FutureTask<>(call.getValue()));
            serve(server.accept(), asked);
            asked.await();
        }
    }

    /** A leak that only a hidden class's own data keeps. JDK 16 or later. */
    static List<Page> classData() throws Exception {
        List<Page> list = new ArrayList<>();
        Class<?> options = Class.forName("[Ljava.lang.invoke.MethodHandles$Lookup$ClassOption;");
        kept.add(MethodHandles.Lookup.class
            .getMethod("defineHiddenClassWithClassData", byte[].class, Object.class, boolean.class, options)
            .invoke(MethodHandles.lookup(), Files.readAllBytes(Paths.get("app/Gaps$Host.class")), list, true,
                java.lang.reflect.Array.newInstance(options.getComponentType(), 0)));
        return list;
    }

    /** A loader that is dropped, one of whose classes has a large value that refers to the class. */
    static void deadLoader() throws Exception {
        Class<?> host = new URLClassLoader(new URL[] {Paths.get("app").toUri().toURL()}, null).loadClass("Gaps$Host");
        perClass.get(host).addAll(Arrays.asList(host, fill(new ArrayList<>(), 300)));
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "busy":
                queries();
                for (int i = 0; i < 3; i++) kept.add(new byte[600_000]);
                for (int i = 0; i < 100; i++) perClass.get(String.class).add(new Note());
                threads();
                break;
            case "threads":
                threads();
                break;
            case "class-data":
                java.lang.ref.WeakReference<List<Page>> weak = new java.lang.ref.WeakReference<>(classData());
                while (true) {
                    Page page = new Page();
                    weak.get().add(page);
                }
            case "garbage":
                pages = fill(new LinkedList<>(), 4_600);
                System.gc();
                deadLoader();
                pages = null;
                try {
                    kept.add(new long[Integer.MAX_VALUE]);  // It is refused with no collection.
                } catch (OutOfMemoryError expected) {
                    break;
                }
        }
        System.out.println("ready");
        System.in.read();
    }
}
