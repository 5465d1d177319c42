import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Clients of a broker, each with a connection. The arguments are its port, consumers, producers, and their pause in ms. */
public class Messaging {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + arguments[0]);
        long pause = Long.parseLong(arguments[3]);
        for (int i = 0; i < Integer.parseInt(arguments[1]); i++) {
            Session session = open(factory);
            new Thread(() -> consume(session), "consumer-" + i).start();
        }
        for (int i = 0; i < Integer.parseInt(arguments[2]); i++) {
            Session session = open(factory);
            new Thread(() -> produce(session, pause), "producer-" + i).start();
        }
        System.out.println("ready");
    }

    static Session open(ConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static void consume(Session session) {
        try {
            MessageConsumer orders = session.createConsumer(session.createQueue("orders"));
            while (true) ((TextMessage) orders.receive()).getText();
        } catch (JMSException e) {
            throw new RuntimeException(e);
        }
    }

    static void produce(Session session, long pause) {
        try {
            MessageProducer orders = session.createProducer(session.createQueue("orders"));
            orders.setDeliveryMode(System.getProperty("persistent") == null ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT);
            while (true) {
                orders.send(session.createTextMessage("order ".repeat(4000)));
                Thread.sleep(pause);
            }
        } catch (JMSException | InterruptedException e) {
            throw new RuntimeException(e);
        }
    }
}
