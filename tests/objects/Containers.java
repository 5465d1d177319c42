import java.io.PrintWriter;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.*;
import org.apache.tomcat.util.collections.*;
import org.apache.tomcat.util.threads.TaskQueue;
import org.eclipse.jetty.util.BlockingArrayQueue;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Collections of every kind and pools with every kind of queue. It writes down what their own methods say. */
@SuppressWarnings({"unchecked", "rawtypes"})
public class Containers {
    static final List<Object> all = new ArrayList<>();
    static Object[] unknown, tomcat;
    static Thread user;
    static final ThreadLocal<String> local = new ThreadLocal<>();

    /** Its own fields have the names that others count in. */
    static class Misleading extends LinkedBlockingQueue<Object> { int count = 7, size = 9, capacity = 1; Object head = "x"; }

    static class Unique extends LinkedBlockingQueue<Object> {
        final Set<Object> seen = new HashSet<>();
        @Override public boolean offer(Object item) { return seen.add(item) && super.offer(item); }
    }

    /** It inherits storage that it never uses. */
    static class Forwarding extends LinkedBlockingQueue<Object> {
        final BlockingQueue<Object> real = new LinkedBlockingQueue<>();
        @Override public boolean offer(Object item) { return real.offer(item); }
        @Override public Object take() throws InterruptedException { return real.take(); }
        @Override public int size() { return real.size(); }
    }

    static class Overflowing extends ArrayBlockingQueue<Object> {
        final Queue<Object> rest = new ArrayDeque<>();
        Overflowing() { super(2); }
        @Override public boolean offer(Object item) { return super.offer(item) || rest.offer(item); }
        @Override public int size() { return super.size() + rest.size(); }
    }

    /** Its `size` is its capacity. */
    static class Own extends AbstractQueue<Object> implements BlockingQueue<Object> {
        final Object[] slots = new Object[64];
        int size = 64, used;
        public boolean offer(Object item) { slots[used++] = item; return true; }
        public boolean offer(Object item, long time, TimeUnit unit) { return offer(item); }
        public void put(Object item) { offer(item); }
        public Object take() { while (true) LockSupport.park(); }
        public Object poll(long time, TimeUnit unit) { return null; }
        public Object poll() { return null; }
        public Object peek() { return slots[0]; }
        public int size() { return used; }
        public int remainingCapacity() { return size - used; }
        public int drainTo(Collection<? super Object> to) { return 0; }
        public int drainTo(Collection<? super Object> to, int most) { return 0; }
        public Iterator<Object> iterator() { return Arrays.asList(slots).subList(0, used).iterator(); }
    }

    static class Job implements Runnable, Comparable<Job> {
        public void run() { while (true) LockSupport.park(); }
        public int compareTo(Job other) { return 0; }
    }

    static class LateJob extends Job {}

    static Collection filled(Collection to) {
        for (int i = 0; i < 40; i++) to.add("m" + (i * 7 % 40));
        to.remove("m14");
        return to;
    }

    /** Its ends have moved, and have wrapped round if it is a ring. */
    static Queue used(Queue queue) {
        for (int i = 0; i < 100; i++) { queue.offer("q" + i); if (i % 10 > 0) queue.poll(); }
        return queue;
    }

    static Map mapped(Map to) {
        for (int i = 0; i < 40; i++) to.put(("k" + (i * 7 % 40)).intern(), i);
        for (int i = 0; i < 16; i++) to.put(collision(i), i);
        to.remove("k14");
        return to;
    }

    static String collision(int bits) {
        return IntStream.range(0, 4).mapToObj(at -> (bits >> at & 1) > 0 ? "Aa" : "BB").collect(Collectors.joining()).intern();
    }

    /** Adds what a method gives, if this release has it. */
    static void ifAny(String type, String name, Object target, Object... arguments) throws Exception {
        try {
            for (java.lang.reflect.Method method : Class.forName("java.util." + type).getMethods())
                if (method.getName().equals(name) && method.getParameterCount() == arguments.length && !method.isVarArgs()) {
                    all.add(method.invoke(target, arguments));
                    return;
                }
        } catch (ClassNotFoundException older) {}
    }

    static void collections() throws Exception {
        for (Collection each : new Collection[] {new ArrayList(), new LinkedList(), new Stack(), new HashSet(), new LinkedHashSet(),
                new TreeSet(), new CopyOnWriteArrayList(), new CopyOnWriteArraySet(), new ConcurrentSkipListSet(),
                ConcurrentHashMap.newKeySet(), Collections.newSetFromMap(new HashMap()), new ArrayDeque()}) {
            all.add(filled(each));
            if (each instanceof List) all.add(((List) each).subList(3, 20).subList(2, 9));
            if (each instanceof NavigableSet) all.add(((NavigableSet) each).descendingSet());
            if (each instanceof NavigableSet) all.add(((NavigableSet) each).subSet("m2", false, "m5", true));
            if (!each.getClass().getName().contains("FromMap") && !(each instanceof ConcurrentHashMap.KeySetView))
                if (each instanceof List || each instanceof Deque || each instanceof SortedSet || each instanceof LinkedHashSet)
                    ifAny("SequencedCollection", "reversed", each);
        }
        for (Queue each : new Queue[] {new ArrayDeque(), new PriorityQueue(), new ArrayBlockingQueue(16), new LinkedBlockingQueue(),
                new LinkedBlockingDeque(), new PriorityBlockingQueue(), new ConcurrentLinkedQueue(), new ConcurrentLinkedDeque(),
                new LinkedTransferQueue(), new SynchronousQueue(), Collections.asLifoQueue(new ArrayDeque()), new TaskQueue() {
                    @Override public boolean offer(Runnable task) { return false; } },
                Collections.checkedQueue(new ArrayDeque(), String.class), new BlockingArrayQueue(16, 16), new Misleading(), new Unique()})
            all.add(each instanceof TaskQueue ? each : used(each));
        for (Map each : new Map[] {new HashMap(), new LinkedHashMap(), new TreeMap(), new Hashtable(), new Properties(), new WeakHashMap(),
                new IdentityHashMap(), new ConcurrentHashMap(), new ConcurrentSkipListMap(), Collections.synchronizedMap(new HashMap())}) {
            all.addAll(Arrays.asList(mapped(each), each.keySet(), each.values(), each.entrySet(), Collections.unmodifiableMap(each)));
            if (each instanceof NavigableMap) {
                NavigableMap sorted = (NavigableMap) each;
                all.addAll(Arrays.asList(sorted.headMap("k2"), sorted.tailMap("k30", false), sorted.descendingMap(), sorted.headMap("k2").values(),
                    sorted.descendingMap().subMap("k5", true, "k2", false), sorted.tailMap("k3").entrySet(), sorted.descendingKeySet()));
            }
            if (each instanceof LinkedHashMap || each instanceof TreeMap)
                for (String name : "reversed sequencedKeySet sequencedValues".split(" ")) ifAny("SequencedMap", name, each);
        }
        Map states = new EnumMap(Collections.singletonMap(Thread.State.NEW, 1));
        all.addAll(Arrays.asList(states, states.keySet(), states.values(), EnumSet.allOf(TimeUnit.class), Collections.nCopies(3, "c"),
            Collections.emptyList(), Collections.emptyMap(), Collections.emptySortedSet(), Collections.singleton("s"),
            Arrays.asList("a", "b", "c").subList(1, 2)));
        ifAny("List", "of", null, "a", "b", "c");
        all.add(all.get(all.size() - 1) instanceof List ? ((List) all.get(all.size() - 1)).subList(0, 1) : null);
        ifAny("Map", "of", null, "a", 1, "b", 2);
        BlockingQueue awaited = new LinkedTransferQueue();
        start("taker", () -> { try { awaited.take(); } catch (InterruptedException e) {} });
        all.add(awaited);

        TreeMap ownOrder = (TreeMap) mapped(new TreeMap(Collections.reverseOrder()));
        unknown = new Object[] {offered(new Forwarding()), offered(new Overflowing()), offered(new Own()),
            Collections.synchronizedCollection(offered(new Own())), ownOrder.headMap("k2"), ownOrder.headMap("k2").keySet()};
        SynchronizedQueue ring = new SynchronizedQueue(4);
        SynchronizedStack stack = new SynchronizedStack();
        for (String item : "a b c d e".split(" ")) { ring.offer(item); stack.push(item); if (item.compareTo("d") < 0) ring.poll(); }
        stack.pop();
        tomcat = new Object[] {ring, stack};
    }

    static Queue offered(Queue queue) {
        for (int i = 0; i < 5; i++) queue.offer(i);
        return queue;
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.start();
        return thread;
    }

    static void load(Executor pool) {
        for (int i = 0; i <= 30; i++) pool.execute(new Job());
    }

    static void pools() throws Exception {
        for (BlockingQueue queue : new BlockingQueue[] {new LinkedTransferQueue(), new LinkedBlockingDeque(), new PriorityBlockingQueue(),
                new ArrayBlockingQueue(50), new BlockingArrayQueue(8, 8), new Misleading(), new Forwarding(), new Overflowing(), new Own()})
            load(new ThreadPoolExecutor(1, 5, 0, TimeUnit.SECONDS, queue, task -> new Thread(task, queue.getClass().getSimpleName())) {
                final Object workQueue = "a decoy";
            });
        load(new org.apache.tomcat.util.threads.ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new TaskQueue(), task -> new Thread(task, "tomcat")));
        load(new ForkJoinPool(1, pool -> new ForkJoinWorkerThread(pool) {{ setName("forkjoin"); }}, null, false));
        QueuedThreadPool jetty = new QueuedThreadPool(1, 1, 60_000, 0, null, null) {
            @Override public Thread newThread(Runnable task) { return new Thread(task, "jetty"); }
        };
        jetty.start();
        load(jetty);
        Executor mixed = Executors.newSingleThreadExecutor(task -> new Thread(task, "mixed"));
        for (int i = 0; i <= 9000; i++) mixed.execute(i <= 3000 ? new Job() : new LateJob());
    }

    static void overflow() { all.add(new long[1 << 28]); }

    public static void main(String[] arguments) throws Exception {
        collections();
        pools();
        user = start("user", () -> { local.set("alice"); while (true) LockSupport.park(); });
        Thread.sleep(300);
        try (PrintWriter out = new PrintWriter("members.txt")) {
            for (Object each : all) {
                Collection<Object> members = each instanceof Map ? ((Map) each).entrySet() : (Collection) each;
                out.println(members.size() + " " + members.stream().map(String::valueOf).collect(Collectors.joining(" ")));
            }
        }
        try { overflow(); } catch (OutOfMemoryError caught) {}
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
