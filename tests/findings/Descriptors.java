import java.io.*;
import java.net.*;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.*;
import java.util.zip.*;

/** Opens one descriptor of each kind, closes as many, and prints what the kernel says of them. */
public class Descriptors {
    static final int CONNECTIONS = 300;
    static final List<Object> kept = new ArrayList<>();

    static List<Closeable> open(String name) throws Exception {
        Path folder = Files.createDirectories(Paths.get(name));
        return Arrays.asList(
            new FileOutputStream(name + "/out"),
            new FileInputStream(name + "/out"),
            new RandomAccessFile(name + "/random", "rw").getChannel(),
            FileChannel.open(folder.resolve("out")),
            Files.newDirectoryStream(folder),
            Selector.open(),
            folder.getFileSystem().newWatchService(),
            new DatagramSocket(0, InetAddress.getLoopbackAddress()),
            new ServerSocket(0, 1, InetAddress.getLoopbackAddress()),
            ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)));
    }

    static Set<String> numbers() {
        Set<String> numbers = new TreeSet<>(Arrays.asList(new File("/proc/self/fd").list()));
        numbers.removeIf(number -> !new File("/proc/self/fd", number).exists());
        return numbers;
    }

    public static void main(String[] arguments) throws Exception {
        for (Closeable each : open("first")) each.close(); // The class library opens some of its own once.
        try (ServerSocket first = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            SocketChannel.open(first.getLocalSocketAddress()).close();
            first.accept().close();
        }
        Thread.sleep(200);
        Set<String> before = numbers();
        kept.add(open("open"));
        ServerSocket server = new ServerSocket(0, CONNECTIONS, InetAddress.getLoopbackAddress());
        kept.add(server);
        for (int i = 0; i < CONNECTIONS; i++) {
            kept.add(SocketChannel.open(server.getLocalSocketAddress()));
            kept.add(server.accept());
        }
        for (int i = 0; i < 40; i++) kept.add(new Deflater());
        for (int i = 0; i < 10; i++) ((Deflater) kept.get(kept.size() - 1 - i)).end();
        List<Closeable> closed = open("closed");
        kept.add(closed);
        for (Closeable each : closed) each.close();
        Thread.sleep(200);
        Set<String> after = numbers();
        System.out.println("all=" + String.join(" ", after));
        after.removeAll(before);
        System.out.println("opened=" + String.join(" ", after));
        System.out.println("port=" + server.getLocalPort());
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
