import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.http.*;
import java.net.*;
import java.nio.file.*;
import java.sql.*;
import java.util.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on loopback. With "troubled", an application is redeployed and leaks, and slow queries drain HikariCP. */
public class Shop {
    static final HikariDataSource database = new HikariDataSource();

    public static void main(String[] arguments) throws Exception {
        boolean troubled = arguments[0].equals("troubled");
        database.setJdbcUrl("jdbc:h2:mem:shop");
        database.setPoolName("orders-db");
        database.setMaximumPoolSize(3);
        database.setConnectionTimeout(600_000);
        try (Connection connection = database.getConnection()) {
            connection.createStatement().execute("CREATE ALIAS PAUSE FOR 'java.lang.Thread.sleep(long)'");
        }
        Path classes = Files.createDirectories(Paths.get("webapp/WEB-INF/classes"));
        Files.move(Paths.get("app/Shop$Startup.class"), classes.resolve("Shop$Startup.class"), StandardCopyOption.REPLACE_EXISTING);
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir("tomcat");
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context shop = tomcat.addContext("/shop", Paths.get("").toAbsolutePath().toString());
        Tomcat.addServlet(shop, "orders", new Orders());
        shop.addServletMappingDecoded("/orders", "orders");
        Context deployed = tomcat.addContext("/deployed", Paths.get("webapp").toAbsolutePath().toString());
        deployed.addLifecycleListener(event -> {
            if (event.getType().equals("before_start")) deployed.addApplicationListener("Shop$Startup");
        });
        tomcat.start();
        for (int i = 0; troubled && i < 3; i++) deployed.reload();
        List<Socket> clients = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            clients.add(new Socket("127.0.0.1", tomcat.getConnector().getLocalPort()));
            String request = "GET /shop/orders?pause=" + (troubled ? 600_000 : 0) + " HTTP/1.1\r\nHost: shop\r\n\r\n";
            clients.get(i).getOutputStream().write(request.getBytes());
            if (!troubled) clients.get(i).getInputStream().read();
        }
        while (troubled && database.getHikariPoolMXBean().getThreadsAwaitingConnection() < 17) Thread.sleep(50);
        Thread.sleep(1000);
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static class Orders extends HttpServlet {
        @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) {
            try (Connection connection = database.getConnection(); PreparedStatement query = connection.prepareStatement("SELECT PAUSE(?)")) {
                query.setLong(1, Long.parseLong(request.getParameter("pause")));
                query.executeQuery();
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    /** It belongs to the redeployed application, and never takes its hook back. */
    public static class Startup extends Thread implements jakarta.servlet.ServletContextListener {
        static final byte[] cache = new byte[1 << 20];

        @Override public void contextInitialized(jakarta.servlet.ServletContextEvent event) { Runtime.getRuntime().addShutdownHook(this); }
    }
}
