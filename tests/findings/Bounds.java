import com.google.common.cache.CacheBuilder;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;

/** Each static field has one way to keep entries: first those with a limit, then those that only look so. */
public class Bounds {
    static class Page { final byte[] text = new byte[500]; }

    static class Recent {
        final int maxEntries;
        final Map<Integer, Page> pages = new LinkedHashMap<>(16, 0.75f, true);
        Recent(int maxEntries) { this.maxEntries = maxEntries; }
        void put(int key) {
            pages.put(key, new Page());
            if (pages.size() > maxEntries) pages.remove(pages.keySet().iterator().next());
        }
    }

    static class History {
        final Deque<Page> pages = new ArrayDeque<>();
        void add() { pages.add(new Page()); while (pages.size() > 1200) pages.poll(); }
    }

    static class Log {
        int keptCount = 1400;
        final Queue<Page> pages = new ArrayDeque<>();
        void add() { if (pages.size() > keptCount) pages.remove(); pages.add(new Page()); }
    }

    static class Weighed {
        final long maxBytes = 600_000;
        final AtomicLong usedBytes = new AtomicLong();
        final Map<Integer, Page> pages = new ConcurrentHashMap<>();
        void put(int key) { if (usedBytes.get() < maxBytes) { pages.put(key, new Page()); usedBytes.addAndGet(500); } }
    }

    static class Ring { final Page[] slots = new Page[1024]; }

    static class Forgetful {
        final Map<Integer, Page> pages = new LinkedHashMap<>(16, 0.75f, true);
        void put(int key) { pages.put(key, new Page()); pages.get(key); }
    }

    static class Gauged {
        int maxSize, size;
        final List<Page> pages = new LinkedList<>();
        void add() { pages.add(new Page()); maxSize = Math.max(maxSize, ++size); }
    }

    static class Journal {
        static class Note {}
        final List<Note> notes = new ArrayList<>();
        final List<byte[]> committed = new ArrayList<>();
    }

    static Map<Integer, Page> evicting(int limit) {
        return Collections.synchronizedMap(new LinkedHashMap<Integer, Page>(16, 0.75f, true) {
            @Override protected boolean removeEldestEntry(Map.Entry<Integer, Page> eldest) { return size() > limit; }
        });
    }

    static final Map<Integer, Page> evicting = evicting(1500), roomy = evicting(1_000_000);
    static final Recent recent = new Recent(1300);
    static final History history = new History();
    static final Log log = new Log();
    static final Weighed weighed = new Weighed();
    static final Ring ring = new Ring();
    static final Queue<Page> queue = new LinkedBlockingQueue<>(1100), endless = new LinkedBlockingQueue<>();
    static final Map<Integer, Page> guava = CacheBuilder.newBuilder().maximumSize(2000).<Integer, Page>build().asMap();
    static final Map<Integer, Page> looseGuava = CacheBuilder.newBuilder().<Integer, Page>build().asMap();
    static final Forgetful forgetful = new Forgetful();
    static final Gauged gauged = new Gauged();
    static final Journal journal = new Journal();

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 3001; i++) {
            for (Map<Integer, Page> map : Arrays.asList(evicting, roomy, guava, looseGuava)) map.put(i, new Page());
            recent.put(i);
            history.add();
            log.add();
            weighed.put(i);
            ring.slots[i % 1024] = new Page();
            queue.offer(new Page());
            endless.offer(new Page());
            forgetful.put(i);
            gauged.add();
            journal.notes.add(new Journal.Note());
            if (i < 40) journal.committed.add(new byte[50_000]);
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
