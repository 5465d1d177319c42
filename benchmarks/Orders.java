/** Four objects for each order, on any JDK. */
public class Orders {
    static Object[] kept;

    static class Order {
        final String customer;
        final byte[] payload;

        Order(int id) {
            customer = Integer.toString(id);
            payload = new byte[8 + 8 * (id % 5)];
        }
    }

    public static void main(String[] arguments) throws Exception {
        kept = new Object[Integer.parseInt(arguments[0])];
        for (int id = 0; id < kept.length; id++) kept[id] = new Order(id);
        System.gc();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
