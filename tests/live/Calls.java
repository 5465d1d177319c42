import java.net.*;
import java.util.concurrent.locks.*;

/** Eight threads take turns on one connection. The argument is how long its other end takes to answer, in ms. */
public class Calls {
    static final Lock turn = new ReentrantLock(true);

    public static void main(String[] arguments) throws Exception {
        ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        Socket near = new Socket(listener.getInetAddress(), listener.getLocalPort()), far = listener.accept();
        for (int i = 0; i < 8; i++) new Thread(() -> { while (true) call(near); }, "caller-" + i).start();
        System.out.println("ready");
        while (far.getInputStream().read() >= 0) {
            Thread.sleep(Integer.parseInt(arguments[0]));
            far.getOutputStream().write(1);
        }
    }

    static void call(Socket socket) {
        turn.lock();
        try {
            socket.getOutputStream().write(1);
            socket.getInputStream().read();
        } catch (java.io.IOException closed) {
            System.exit(1);
        } finally {
            turn.unlock();
        }
    }
}
