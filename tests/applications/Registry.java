import org.apache.zookeeper.*;

/** A ZooKeeper client. The arguments are the server's port, threads, the bytes of a write, and writes for each thread. */
public class Registry {
    public static void main(String[] arguments) throws Exception {
        ZooKeeper keeper = new ZooKeeper("127.0.0.1:" + arguments[0], 300_000, event -> {});
        byte[] settings = new byte[Integer.parseInt(arguments[2])];
        for (int i = 0; i < Integer.parseInt(arguments[1]); i++) {
            String path = keeper.create("/service-" + i, new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
            new Thread(() -> publish(keeper, path, settings, Integer.parseInt(arguments[3])), "publisher-" + i).start();
        }
        keeper.exists("/", true);
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static void publish(ZooKeeper keeper, String path, byte[] settings, int times) {
        try {
            for (int i = 0; i < times; i++) keeper.setData(path, settings, -1);
            System.out.println("published");
        } catch (KeeperException | InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }
}
