import java.util.*;
import java.util.concurrent.*;

/** Fills the heap in the way that its argument names. */
public class Piles {
    static class Item { final byte[] bytes = new byte[20_000]; }

    static class Mail extends Item {}

    static class Registry {
        static final Queue<Item> listeners = new ConcurrentLinkedQueue<>();
        static void remove(Item listener) { listeners.remove(listener); }

        static final Queue<Object> events = new ArrayDeque<>(Arrays.asList("opened"));
        static void dispatch() {
            while (events.poll() != null) for (Item listener : listeners) nap();
        }
    }

    static class Inbox { static final Queue<Item> waiting = new ConcurrentLinkedQueue<>(); }

    static class Outbox {
        private final Queue<Item> unsent = new ArrayDeque<>();
        void flush() { while (unsent.poll() != null) {} }
    }

    static class Cache { static final Map<String, List<Item>> byUser = new HashMap<>(); }

    static class Report implements Runnable {
        final List<Item> rows = new ArrayList<>();
        Report(int count) { fill(rows, count); }
        public void run() {}
    }

    static final Outbox outbox = new Outbox();

    static void nap() {
        try { Thread.sleep(Long.MAX_VALUE); } catch (InterruptedException e) {}
    }

    static void fill(Collection<Item> pile, int count) {
        for (int i = 0; i < count; i++) pile.add(pile == Inbox.waiting ? new Mail() : new Item());
    }

    static void consume() {
        for (Item item; (item = Inbox.waiting.poll()) != null; item.hashCode()) nap();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("task")) {
            ScheduledExecutorService timer = Executors.newScheduledThreadPool(1);
            for (int i = 0; i < 5; i++) timer.schedule(new Report(i == 0 ? 1260 : 0), 1, TimeUnit.HOURS);
            System.out.println("ready");
            nap();
        }
        // Each pile is over a quarter of what lives. This frame and a static field both reach each of them.
        Collection<Item> first, second, third;
        if (arguments[0].equals("queues")) {
            first = Registry.listeners;
            second = Inbox.waiting;
            third = outbox.unsent;
        } else {
            Cache.byUser.put("alice", new ArrayList<>());
            first = Cache.byUser.get("alice");
            second = new ArrayList<>();
            third = ThreadLocal.withInitial(ArrayList<Item>::new).get();
        }
        fill(first, 440);
        fill(second, 420);
        fill(third, 400);
        new Thread(Piles::consume, "consumer").start();
        new Thread(Registry::dispatch, "dispatcher").start();
        Thread.sleep(100);
        System.out.println("ready");
        nap();
        System.out.println(first.size() + second.size() + third.size());
    }
}
