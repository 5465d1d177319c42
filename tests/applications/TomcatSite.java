import jakarta.servlet.http.*;
import java.io.IOException;
import java.nio.file.Paths;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat with its defaults, on the loopback port that the argument names. */
public class TomcatSite extends HttpServlet {
    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir("tomcat");
        tomcat.setPort(Integer.parseInt(arguments[0]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context site = tomcat.addContext("", Paths.get("").toAbsolutePath().toString());
        Tomcat.addServlet(site, "site", new TomcatSite());
        site.addServletMappingDecoded("/*", "site");
        tomcat.start();
        System.out.println("ready");
        tomcat.getServer().await();
    }

    @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        switch (request.getPathInfo()) {
            case "/export" -> writeRows(response, 5_000_000);
            case "/visit" -> request.getSession().setAttribute("referrer", request.getHeader("Referer"));
            default -> writeRows(response, 200);
        }
    }

    static void writeRows(HttpServletResponse response, int rows) throws IOException {
        for (int row = 0; row < rows; row++) response.getOutputStream().println("order " + row + ", paid and shipped");
    }
}
