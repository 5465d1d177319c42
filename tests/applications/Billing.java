import com.zaxxer.hikari.HikariDataSource;
import java.sql.*;
import java.util.concurrent.*;

/** Sixteen workers share four connections. The arguments are PostgreSQL's port, and the invoices for each second. */
public class Billing {
    static final HikariDataSource database = new HikariDataSource();
    static final ExecutorService workers = Executors.newFixedThreadPool(16, task -> new Thread(task, "billing"));

    public static void main(String[] arguments) throws Exception {
        database.setJdbcUrl("jdbc:postgresql://127.0.0.1:" + arguments[0] + "/postgres?user=billing");
        database.setMaximumPoolSize(4);
        for (int i = 0; i < 16; i++) workers.submit(Billing::bill).get();
        System.out.println("ready");
        int rate = Integer.parseInt(arguments[1]);
        while (true) {
            for (int i = 0; i < rate / 10; i++) workers.submit(Billing::bill);
            Thread.sleep(100);
        }
    }

    /** A statement that fails leaves its connection open. */
    static int bill() throws SQLException {
        Connection connection = database.getConnection();
        PreparedStatement insert = connection.prepareStatement("INSERT INTO invoices (amount) VALUES (?)");
        insert.setInt(1, 42);
        int rows = insert.executeUpdate();
        connection.close();
        return rows;
    }
}
