import io.netty.buffer.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import javax.servlet.http.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.server.handler.AbstractHandler;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Jetty on loopback, serving one request that holds Netty's buffers. It prints what each says of itself. */
public class Gateway {
    static final List<ByteBuf> buffers = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        PooledByteBufAllocator allocator = new PooledByteBufAllocator(true, 0, 1, 8192, 7);
        CountDownLatch serving = new CountDownLatch(1);
        QueuedThreadPool pool = new QueuedThreadPool(20, 12);
        Server server = new Server(pool);
        ServerConnector connector = new ServerConnector(server);
        connector.setHost("127.0.0.1");
        server.addConnector(connector);
        server.setHandler(new AbstractHandler() {
            public void handle(String target, Request base, HttpServletRequest request, HttpServletResponse response) {
                for (int i = 0; i < 10; i++) buffers.add(allocator.directBuffer(1 << 18));
                serving.countDown();
                java.util.concurrent.locks.LockSupport.parkNanos(600_000_000_000L);
            }
        });
        server.start();
        Socket client = new Socket("127.0.0.1", connector.getLocalPort());
        client.getOutputStream().write("POST /upload?part=2 HTTP/1.1\r\nHost: gateway\r\n\r\n".getBytes());
        serving.await();
        Thread.sleep(500);
        System.out.println("netty=" + allocator.metric().usedDirectMemory());
        System.out.println("threads=" + pool.getThreads());
        System.out.println("ready");
        Thread.sleep(600_000);
    }
}
