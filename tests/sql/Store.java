import jakarta.servlet.http.*;
import java.io.*;
import java.math.BigDecimal;
import java.net.*;
import java.nio.file.Paths;
import java.util.*;
import java.util.concurrent.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on loopback, with sessions and carts. It prints the rows that each question should get. */
public class Store {
    enum Status { OPEN, PAID, SHIPPED }

    static class Order {
        Status status;
        BigDecimal total;
        String country;
    }

    static class Cart {
        final List<Order> orders = new ArrayList<>();
        byte[] invoice;
    }

    static class Stock { }

    static final String[] USERS = {"alice", "bob", "alice", "carol", "alice", "bob"};
    static final String[] COUNTRIES = {"Portugal", "Norway", "Portugal"};
    static final Stock stock = new Stock();
    static final List<HttpSession> sessions = new ArrayList<>();
    static final List<Order> audit = new ArrayList<>();
    static final List<Map<Integer, Integer>> emptied = new ArrayList<>();
    static final Map<String, String> serving = new ConcurrentSkipListMap<>();

    static class Pages extends HttpServlet {
        @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) {
            if (request.getRequestURI().startsWith("/reserve")) reserve(request);
            else signIn(request.getSession(), sessions.size());
        }

        void signIn(HttpSession session, int number) {
            Cart cart = new Cart();
            cart.invoice = new byte[number * 1000];
            for (int i = 0; i <= number % 4; i++) {
                Order order = new Order();
                order.status = Status.values()[(number + i) % 3];
                order.total = BigDecimal.valueOf(995 + 100 * number + i, 2);
                order.country = new String(COUNTRIES[(number / 2 + i) % 3].toCharArray());
                cart.orders.add(order);
                if (order.status == Status.PAID) audit.add(order);
            }
            session.setAttribute("user", USERS[number % USERS.length]);
            session.setAttribute("cart", cart);
            if (number % 5 == 0) session.setAttribute("coupon", number);
            if (number % 50 == 7) session.setMaxInactiveInterval(-1);
            sessions.add(session);
        }

        void reserve(HttpServletRequest request) {
            serving.put(request.getRequestURI(), Thread.currentThread().getName());
            synchronized (stock) { }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir("tomcat");
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", Paths.get("").toAbsolutePath().toString());
        Tomcat.addServlet(context, "pages", new Pages());
        context.addServletMappingDecoded("/", "pages");
        tomcat.start();
        int port = tomcat.getConnector().getLocalPort();
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            try (Socket client = ask(port, "/sign-in")) { client.getInputStream().readAllBytes(); }
        }
        for (int left = 1; left <= 3; left++) {
            Map<Integer, Integer> map = new HashMap<>();
            for (int i = 0; i < 3072 << left; i++) map.put(i, i);
            for (int i = left; i < 3072 << left; i++) map.remove(i);
            emptied.add(map);
        }
        synchronized (stock) {
            List<Socket> clients = new ArrayList<>();
            for (int i = 0; i < 4; i++) clients.add(ask(port, "/reserve/item-" + i));
            while (Thread.getAllStackTraces().keySet().stream().filter(t -> t.getState() == Thread.State.BLOCKED).count() < 4
                || serving.size() < 4) Thread.sleep(50);
            writeDown();
            System.out.println("ready");
            Thread.sleep(600_000);
        }
    }

    static Socket ask(int port, String path) throws IOException {
        Socket client = new Socket("127.0.0.1", port);
        client.getOutputStream().write(("GET " + path + " HTTP/1.0\r\n\r\n").getBytes());
        return client;
    }

    static void writeDown() {
        Map<Object, Integer> users = new TreeMap<>(), attributes = new TreeMap<>(), countries = new TreeMap<>();
        Map<Object, BigDecimal> totals = new TreeMap<>();
        List<String> largest = new ArrayList<>(), immortal = new ArrayList<>();
        int orders = 0;
        for (HttpSession session : sessions) {
            users.merge(session.getAttribute("user"), 1, Integer::sum);
            for (String name : Collections.list(session.getAttributeNames())) attributes.merge(name, 1, Integer::sum);
            largest.add(0, session.getId());
            if (session.getMaxInactiveInterval() < 0) immortal.add(session.getId());
            for (Order order : ((Cart) session.getAttribute("cart")).orders) {
                totals.merge(order.status, order.total, BigDecimal::add);
                countries.merge(order.country, 1, Integer::sum);
                orders++;
            }
        }
        System.out.println("users=" + users + "\nattributes=" + attributes + "\ncountries=" + countries);
        System.out.println("totals=" + totals + "\nserving=" + serving + "\nlargest=" + largest.subList(0, 10));
        System.out.println("immortal=" + immortal + "\norders=" + orders + "\naudited=" + audit.size());
    }
}
