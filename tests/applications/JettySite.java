import java.io.*;
import java.net.*;
import java.util.regex.Pattern;
import javax.servlet.http.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.server.handler.AbstractHandler;

/** Jetty with its defaults. The arguments are its own loopback port and its backend's. */
public class JettySite extends AbstractHandler {
    static final Pattern TAGS = Pattern.compile("(([a-z]+)+,?){1,20}");
    static URL backend;

    public static void main(String[] arguments) throws Exception {
        backend = new URL("http://127.0.0.1:" + arguments[1] + "/page");
        Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        server.setHandler(new JettySite());
        server.start();
        System.out.println("ready");
        server.join();
    }

    @Override public void handle(String path, Request base, HttpServletRequest request, HttpServletResponse response) throws IOException {
        base.setHandled(true);
        response.getWriter().println(switch (path) {
            case "/quote" -> askBackend();
            case "/upload" -> request.getInputStream().readAllBytes().length;
            case "/search" -> TAGS.matcher(request.getParameter("tags")).matches();
            default -> "welcome";
        });
    }

    static String askBackend() throws IOException {
        try (InputStream answer = backend.openStream()) {
            return new String(answer.readAllBytes());
        }
    }
}
