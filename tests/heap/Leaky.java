import java.lang.ref.SoftReference;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;

/** Memory that is kept in several ways, and a lock that nobody waits for. */
public class Leaky {
    static final class Link {
        Link next;
    }

    static final class Session {
        final byte[] data = new byte[1000];
    }

    static final class Holder {
        Map<Integer, Session> sessions = new HashMap<>();
    }

    static Holder holder = new Holder();
    static Link chain;
    static SoftReference<long[]> cache = new SoftReference<>(new long[100_000]);
    static LinkedList<Object> twice = new LinkedList<>();
    static final ReentrantLock lonely = new ReentrantLock();

    public static void main(String[] arguments) throws Exception {
        fill(Integer.parseInt(arguments[0]));
        lonely.lock();
        lonely.lock();
        System.gc();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    static void fill(int sessions) {
        for (int id = 0; id < sessions; id++) {
            holder.sessions.put(id, new Session());
        }
        for (int i = 0; i < 300_000; i++) {
            Link link = new Link();
            link.next = chain;
            chain = link;
        }
        twice.add(holder.sessions.get(0));
    }
}
