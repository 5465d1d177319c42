import org.apache.activemq.broker.BrokerService;

/** An ActiveMQ broker with no store. The arguments are its loopback port and the MiB at which it holds producers back. */
public class Broker {
    public static void main(String[] arguments) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setPersistent(false);
        broker.setUseJmx(false);
        broker.getSystemUsage().getMemoryUsage().setLimit(Long.parseLong(arguments[1]) << 20);
        broker.addConnector("tcp://127.0.0.1:" + arguments[0]);
        broker.start();
        System.out.println("ready");
        broker.waitUntilStopped();
    }
}
