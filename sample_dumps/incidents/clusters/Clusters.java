package scenario;

import java.awt.EventQueue;
import java.io.*;
import java.lang.management.*;
import java.lang.ref.SoftReference;
import java.lang.reflect.Method;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.*;
import java.util.regex.Pattern;

/** Stages one reported trouble, or one healthy JVM, inside a small service; then prints "ready" or dies of it. */
public class Clusters {
    static final List<Object> components = new CopyOnWriteArrayList<>();
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        background();
        Class.forName("scenario.Clusters$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        start("status-notifier", () -> { nap(arguments[0].equals("SortingNode") ? 1400 : 600); System.out.println("ready"); });
        new CountDownLatch(1).await();
    }

    /** None of this is at fault: settings, event loops, timers, a log writer, an admin port, a coordination session. */
    static void background() throws IOException {
        Properties settings = keep(new Properties());
        for (int i = 0; i < 6000; i++) settings.put("cluster.option." + i, "default value of option " + i);
        for (int i = 1; i <= 2; i++) {
            Selector selector = Selector.open();
            start("nioEventLoopGroup-2-" + i, () -> { while (true) selector.select(1000); });
        }
        BlockingQueue<String> log = new ArrayBlockingQueue<>(1024);
        start("AsyncAppender-Worker-FILE", () -> { while (true) sink = log.take(); });
        keep(Executors.newScheduledThreadPool(1, named("metrics-reporter-", 1))).scheduleAtFixedRate(() -> log.offer("metrics sent"), 1, 10, TimeUnit.SECONDS);
        keep(new Timer("config-reloader", true)).schedule(new TimerTask() { public void run() { log.offer("unchanged"); } }, 60_000, 60_000);
        start("wheel-timer-1", () -> { while (true) nap(100); });
        pool("admin-http-", 4);
        ServerSocket admin = listen();
        start("admin-acceptor", () -> { while (true) admin.accept().close(); });
        try (ServerSocket coordinator = listen()) {
            Socket session = connect(coordinator), peer = coordinator.accept();
            session.setSoTimeout(30_000);
            start("coordination-session", () -> { while (session.getInputStream().read() >= 0) log.offer("ping"); });
            start("coordination-pinger", () -> { while (true) { peer.getOutputStream().write(1); nap(3000); } });
        }
    }

    interface Work { void run() throws Exception; }

    static <T> T keep(T component) { components.add(component); return component; }

    static void nap(long milliseconds) {
        try { Thread.sleep(milliseconds); } catch (InterruptedException e) { throw new AssertionError(e); }
    }

    static Runnable unchecked(Work work) {
        return () -> { try { work.run(); } catch (RuntimeException e) { throw e; } catch (Exception e) { throw new IllegalStateException(e); } };
    }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(unchecked(work), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static ThreadFactory named(String prefix, int first) { return named(prefix, first, ""); }

    static ThreadFactory named(String prefix, int first, String suffix) {
        AtomicInteger next = new AtomicInteger(first);
        return work -> { Thread thread = new Thread(work, prefix + next.getAndIncrement() + suffix); thread.setDaemon(true); return thread; };
    }

    static ThreadPoolExecutor pool(String prefix, int size) { return pool(named(prefix, 1), size); }

    static ThreadPoolExecutor pool(ThreadFactory threads, int size) {
        ThreadPoolExecutor pool = keep((ThreadPoolExecutor) Executors.newFixedThreadPool(size, threads));
        pool.prestartAllCoreThreads();
        return pool;
    }

    static void submit(Executor pool, int times, Work work) { for (int i = 0; i < times; i++) pool.execute(unchecked(work)); }

    static void call(ExecutorService pool, Work work) throws Exception { pool.submit(unchecked(work)).get(); }

    static void until(BooleanSupplier condition) { while (!condition.getAsBoolean()) nap(5); }

    static ServerSocket listen() throws IOException { return new ServerSocket(0, 500, InetAddress.getLoopbackAddress()); }

    static Socket connect(ServerSocket server) throws IOException { return new Socket(server.getInetAddress(), server.getLocalPort()); }

    static long heapUsed() { return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory(); }

    static void limitDescriptors(int limit) throws Exception {
        String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
        new ProcessBuilder("/usr/bin/prlimit", "--pid", pid, "--nofile=" + limit).start().waitFor();
    }

    static byte[] classFile(String name) throws IOException {
        try (DataInputStream in = new DataInputStream(Clusters.class.getResourceAsStream("/" + name.replace('.', '/') + ".class"))) {
            byte[] code = new byte[in.available()];
            in.readFully(code);
            return code;
        }
    }

    /** The same class file under another name: 00000 in it becomes the number. */
    static byte[] renumbered(byte[] code, int number) {
        return new String(code, StandardCharsets.ISO_8859_1).replace("00000", Integer.toString(100_000 + number).substring(1)).getBytes(StandardCharsets.ISO_8859_1);
    }

    /** sun.misc.Unsafe, which --release 8 hides. It stands in for JNI libraries. */
    static class Platform {
        static final Object UNSAFE;
        static final Method ALLOCATE, FREE, FILL;
        static {
            try {
                Class<?> type = Class.forName("sun.misc.Unsafe");
                java.lang.reflect.Field instance = type.getDeclaredField("theUnsafe");
                instance.setAccessible(true);
                UNSAFE = instance.get(null);
                ALLOCATE = type.getMethod("allocateMemory", long.class);
                FREE = type.getMethod("freeMemory", long.class);
                FILL = type.getMethod("setMemory", long.class, long.class, byte.class);
            } catch (ReflectiveOperationException e) { throw new AssertionError(e); }
        }
        static long allocate(long size) throws Exception {
            long address = (Long) ALLOCATE.invoke(UNSAFE, size);
            FILL.invoke(UNSAFE, address, size, (byte) 0x5a);
            return address;
        }
        static void free(long address) throws Exception { FREE.invoke(UNSAFE, address); }
    }

    // ---- The heap fills

    /** A plugin keys its maps by player and never hears of a logout. Forty are online; thousands are kept. */
    static class PayoutPlugin {
        static class ItemStack { int item, count; final byte[] tag = new byte[96]; }
        static class ServerPlayer {
            final UUID id; final String name; boolean disconnected;
            final ItemStack[] inventory = new ItemStack[41];
            final int[] statistics = new int[900];
            ServerPlayer(int number) {
                id = new UUID(7, number);
                name = "player" + number;
                for (int i = 0; i < inventory.length; i++) inventory[i] = new ItemStack();
            }
        }
        static class PayoutTracker {
            final Map<ServerPlayer, Integer> onlineSeconds = new HashMap<>();
            final Map<ServerPlayer, Double> paidToday = new HashMap<>();
            void onJoin(ServerPlayer player) { onlineSeconds.put(player, 0); paidToday.put(player, 0.0); }
        }
        static class GameServer {
            final Deque<ServerPlayer> online = new ArrayDeque<>();
            final List<PayoutTracker> listeners = new ArrayList<>();
            final Map<Long, short[]> chunks = new HashMap<>();
            void tick(int number) {
                ServerPlayer player = new ServerPlayer(number);
                online.add(player);
                for (PayoutTracker listener : listeners) listener.onJoin(player);
                if (online.size() > 40) online.remove().disconnected = true;
            }
        }
        static void stage() throws Exception {
            GameServer server = keep(new GameServer());
            for (long i = 0; i < 1400; i++) server.chunks.put(i, new short[4096]);
            server.listeners.add(new PayoutTracker());
            start("Server thread", () -> { for (int i = 0; ; i++) server.tick(i); }).join();
        }
    }

    /** Each poll of an operator hangs one more callback on a future that is still pending. */
    static class DeleteQuery {
        static class SettableFuture { volatile boolean done; Object value; Throwable failure; }
        static class DeleteOperator {
            final CompletableFuture<Object> finishFuture = new CompletableFuture<>();
            SettableFuture isBlocked() {
                SettableFuture adapter = new SettableFuture();
                finishFuture.whenComplete((value, failure) -> { adapter.value = value; adapter.failure = failure; adapter.done = true; });
                return adapter;
            }
        }
        static void stage() throws Exception {
            DeleteOperator operator = keep(new DeleteOperator());
            call(pool("SplitRunner-", 8), () -> { while (!operator.isBlocked().done) { } });
        }
    }

    /** Every staging file is registered for deletion at exit. The heap is nearly full, and the JVM still runs. */
    static class TableWriter {
        static class ObjectStoreOutputStream {
            static final Random NAMES = new Random(1);
            File staging;
            void newStream() {
                staging = new File("staging/warehouse/events/s3fileio-" + (NAMES.nextLong() >>> 1) + ".tmp");
                staging.deleteOnExit();
            }
        }
        static void stage() throws Exception {
            ThreadPoolExecutor writers = pool("table-writer-", 6);
            call(writers, () -> { for (int i = 0; i < 345_000; i++) new ObjectStoreOutputStream().newStream(); });
            start("commit-coordinator", () -> { while (true) { call(writers, () -> new ObjectStoreOutputStream().newStream()); nap(20); } });
        }
    }

    /** One scope was closed out of order, so on that thread each span now remembers the context before it. */
    static class TracedConsumer {
        static class Span { final String name; final long[] ids = new long[4]; final Map<String, String> attributes = new HashMap<>(); Span(String name) { this.name = name; } }
        static class TraceContext {
            final Span span; final AtomicReference<Context> saved;
            TraceContext(Span span, Context current) { this.span = span; saved = new AtomicReference<>(current); }
        }
        static class Context { final Object[] entries; Context(TraceContext trace) { entries = new Object[] {"trace-context", trace}; } }
        static class Tracer {
            static final ThreadLocal<Context> CURRENT = new ThreadLocal<>();
            static void traced(int offset, boolean leaveInnerOpen) {
                Context before = CURRENT.get();
                Span span = new Span("orders process");
                span.attributes.put("messaging.offset", Integer.toString(offset));
                Context attached = new Context(new TraceContext(span, before));
                CURRENT.set(attached);
                if (leaveInnerOpen) CURRENT.set(new Context(new TraceContext(new Span("lookup"), attached)));
                if (CURRENT.get() == attached) CURRENT.set(before);
            }
        }
        static void stage() throws Exception {
            ThreadPoolExecutor listeners = pool("order-listener-", 4);
            submit(listeners, 400, () -> Tracer.traced(0, false));
            call(listeners, () -> { for (int i = 0; i < 68_000; i++) Tracer.traced(i, true); });
            call(listeners, () -> { for (int i = 0; i < 36_000; i++) Tracer.traced(i, true); });
            start("order-poller", () -> { while (true) { call(listeners, () -> Tracer.traced(0, true)); nap(20); } });
        }
    }

    /** With automatic acknowledgement, the connection thread queues deliveries faster than the consumer takes them. */
    static class AutoAckConsumer {
        static class Delivery {
            final long tag; final String routingKey; final byte[] body;
            Delivery(long tag, byte[] body) { this.tag = tag; this.body = body; routingKey = "clicks." + tag % 16; }
        }
        static class WorkPool {
            final Map<Integer, LinkedList<Delivery>> byChannel = new HashMap<>();
            synchronized void add(int channel, Delivery delivery) { byChannel.computeIfAbsent(channel, key -> new LinkedList<>()).add(delivery); notifyAll(); }
            synchronized Delivery next(int channel) throws InterruptedException {
                while (!byChannel.containsKey(channel) || byChannel.get(channel).isEmpty()) wait();
                return byChannel.get(channel).remove();
            }
        }
        static class ClickConsumer { void handleDelivery(Delivery delivery) { nap(40); } }
        static void stage() throws Exception {
            WorkPool work = keep(new WorkPool());
            ServerSocket broker = keep(listen());
            Socket connection = connect(broker), peer = broker.accept();
            start("embedded-broker", () -> { byte[] frames = new byte[60_000]; while (true) peer.getOutputStream().write(frames); });
            submit(pool("consumer-work-", 4), 1, () -> { while (true) new ClickConsumer().handleDelivery(work.next(1)); });
            start("AMQP Connection 127.0.0.1", () -> {
                DataInputStream in = new DataInputStream(new BufferedInputStream(connection.getInputStream()));
                for (long tag = 1; ; tag++) { byte[] body = new byte[600]; in.readFully(body); work.add(1, new Delivery(tag, body)); }
            }).join();
        }
    }

    /** One thread serves all listeners, and one listener is slow. The bounded queue is full and events are dropped. */
    static class DriverEvents {
        static class TaskEndEvent { final long taskId; final long[] metrics = new long[120]; final long postedAt = System.currentTimeMillis(); TaskEndEvent(long id) { taskId = id; } }
        interface Listener { void onTaskEnd(TaskEndEvent event); }
        static class LineageListener implements Listener { public void onTaskEnd(TaskEndEvent event) { emit(); } void emit() { nap(400); } }
        static class AllocationListener implements Listener { long finished; public void onTaskEnd(TaskEndEvent event) { finished++; } }
        static class ListenerBus {
            final BlockingQueue<TaskEndEvent> eventQueue = new LinkedBlockingQueue<>(20_000);
            final AtomicLong droppedEvents = new AtomicLong();
            final List<Listener> listeners = Arrays.asList(new AllocationListener(), new LineageListener());
            void post(TaskEndEvent event) { if (!eventQueue.offer(event)) droppedEvents.incrementAndGet(); }
            void dispatch() throws InterruptedException {
                while (true) { TaskEndEvent event = eventQueue.take(); for (Listener listener : listeners) listener.onTaskEnd(event); }
            }
        }
        static void stage() {
            ListenerBus bus = keep(new ListenerBus());
            pool("task-result-getter-", 4);
            start("listener-bus", bus::dispatch);
            start("dag-scheduler-event-loop", () -> { for (long id = 0; ; id++) { bus.post(new TaskEndEvent(id)); if (id > 45_000) nap(2); } });
            until(() -> bus.droppedEvents.get() > 20_000);
        }
    }

    /** The finalizer wants a connection that a long query holds. Every other statement piles up behind it. */
    static class GraphLoader {
        static class StoreConnection {
            Socket socket;
            synchronized int execute(String query) throws IOException { socket.getOutputStream().write(query.getBytes()); return socket.getInputStream().read(); }
        }
        static class StoreStatement {
            final StoreConnection connection; final byte[] prefetched = new byte[1500]; boolean closed;
            StoreStatement(StoreConnection connection) { this.connection = connection; }
            void close() { synchronized (connection) { closed = true; } }
            @Override protected void finalize() { close(); }
        }
        static void stage() throws Exception {
            StoreConnection bulk = keep(new StoreConnection()), queries = keep(new StoreConnection());
            bulk.socket = connect(keep(listen()));
            start("bulk-loader-1", () -> bulk.execute("rdf_loader_run()"));
            nap(100);
            new StoreStatement(bulk);
            System.gc();
            nap(100);
            call(pool("sparql-", 6), () -> { while (true) new StoreStatement(queries).close(); });
        }
    }

    /** An unbounded field cache has left next to no room. Searches go on, between one full collection and the next. */
    static class SortingNode {
        static class TermEntry { final byte[] term = new byte[16]; TermEntry next; long ordinal; }
        static class FieldDataCache {
            final Map<String, TermEntry> bySegment = new ConcurrentHashMap<>();
            void load(long bytes) {
                for (long segment = 0; segment < bytes / 64_200; segment++) {
                    TermEntry head = null;
                    for (int i = 0; i < 1000; i++) { TermEntry entry = new TermEntry(); entry.ordinal = i; entry.next = head; head = entry; }
                    bySegment.put("_id/" + bySegment.size(), head);
                }
            }
        }
        static class QueryPhase { static void execute() { for (int i = 0; i < 3000; i++) sink = new int[250]; } }
        static void stage() {
            FieldDataCache cache = keep(new FieldDataCache());
            ThreadPoolExecutor search = pool(named("node-1[search][T#", 1, "]"), 3);
            Runnable query = QueryPhase::execute;
            for (int round = 0; round < 2; round++) {
                System.gc();
                cache.load(Runtime.getRuntime().maxMemory() - heapUsed() - (round == 0 ? 6_000_000 : 1_500_000));
            }
            // The searches start late, so that main can start its notifier before the collections take over.
            submit(search, 3, () -> nap(50));
            for (int i = 0; i < 900; i++) search.execute(query);
        }
    }

    // ---- Resources outside the heap

    /** Closing a result set early does not stop its fetcher, which waits for ever on a full queue. */
    static class ReportClient {
        static class AsyncRowIterator {
            static final ExecutorService WORKERS = Executors.newCachedThreadPool(named("JDBC worker-", 0));
            final BlockingQueue<Object[]> rowQueue = new ArrayBlockingQueue<>(50);
            final CompletableFuture<Void> future = CompletableFuture.runAsync(unchecked(this::fetch), WORKERS);
            volatile boolean closed;
            void fetch() throws InterruptedException { for (int row = 0; row < 100_000; row++) rowQueue.put(new Object[] {row, "EMEA"}); }
            void close() { closed = true; future.cancel(true); }
        }
        static void stage() throws Exception {
            call(pool("dashboard-", 8), () -> {
                for (int i = 0; i < 1100; i++) { AsyncRowIterator rows = new AsyncRowIterator(); sink = rows.rowQueue.take(); rows.close(); }
            });
        }
    }

    /** A query of a game server that times out leaves its selector open. */
    static class ServerBrowser {
        static class QuerySocket {
            static void receivePacket(SocketAddress server) throws IOException, TimeoutException {
                try (DatagramChannel channel = DatagramChannel.open()) {
                    channel.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)).connect(server).configureBlocking(false);
                    Selector selector = Selector.open();
                    SelectionKey key = channel.register(selector, SelectionKey.OP_READ);
                    if (selector.selectNow() == 0) { key.cancel(); selector.selectNow(); throw new TimeoutException(); }
                    selector.close();
                }
            }
        }
        static void stage() throws Exception {
            limitDescriptors(2048);
            DatagramSocket silent = keep(new DatagramSocket(0, InetAddress.getLoopbackAddress()));
            call(pool("server-query-", 4), () -> {
                while (true) {
                    try { QuerySocket.receivePacket(silent.getLocalSocketAddress()); }
                    catch (TimeoutException offline) { sink = offline; }
                    catch (IOException e) { System.err.println(e); return; }
                }
            });
        }
    }

    /** A join never closes its store iterators, and each one pins blocks in native memory. */
    static class StreamJoin {
        static class StoreIterator {
            final long nativeHandle; final WindowStore store; boolean open = true;
            StoreIterator(WindowStore store) throws Exception { this.store = store; nativeHandle = Platform.allocate(48 << 10); }
            void close() throws Exception { open = false; store.openIterators.remove(this); Platform.free(nativeHandle); }
        }
        static class WindowStore {
            final Set<StoreIterator> openIterators = Collections.synchronizedSet(new HashSet<>());
            StoreIterator fetch() throws Exception { StoreIterator iterator = new StoreIterator(this); openIterators.add(iterator); return iterator; }
        }
        static void stage() throws Exception {
            WindowStore store = keep(new WindowStore());
            start("payments-StreamThread-1", () -> { for (int i = 0; i < 9600; i++) { sink = store.fetch(); if (i > 8600) nap(100); } });
            until(() -> store.openIterators.size() > 8600);
        }
    }

    /** Each job's own copy of a JDBC driver registers with DriverManager, and so keeps the finished job's classes. */
    static class SessionCluster {
        public static class SqlDriver implements java.sql.Driver {
            static { try { java.sql.DriverManager.registerDriver(new SqlDriver()); } catch (java.sql.SQLException e) { throw new IllegalStateException(e); } }
            public java.sql.Connection connect(String url, Properties info) { return null; }
            public boolean acceptsURL(String url) { return false; }
            public java.sql.DriverPropertyInfo[] getPropertyInfo(String url, Properties info) { return null; }
            public int getMajorVersion() { return 1; }
            public int getMinorVersion() { return 0; }
            public boolean jdbcCompliant() { return false; }
            public java.util.logging.Logger getParentLogger() { return null; }
        }
        public static class Transform00000 {
            long seen;
            public void open() { seen = 0; }
            public String process(String row) { seen++; return row.trim().toLowerCase(Locale.ROOT); }
            public long snapshot() { return seen; }
            public void close() { seen = -1; }
        }
        static class ChildFirstClassLoader extends URLClassLoader {
            ChildFirstClassLoader() { super(new URL[0]); }
            Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
        }
        static void stage() throws Exception {
            byte[] driver = classFile("scenario.Clusters$SessionCluster$SqlDriver"), transform = classFile(Transform00000.class.getName());
            MemoryPoolMXBean metaspace = ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().equals("Metaspace")).findAny().get();
            call(pool("job-dispatcher-", 4), () -> {
                while (metaspace.getUsage().getCommitted() < 0.92 * metaspace.getUsage().getMax()) {
                    try (ChildFirstClassLoader loader = new ChildFirstClassLoader()) {
                        for (int i = 1; i <= 250; i++) loader.define(renumbered(transform, i));
                        Class.forName(loader.define(driver).getName(), true, loader);
                    }
                }
            });
        }
    }

    /** Expressions with a changing literal are compiled and cached, until there is no room for classes. */
    static class PricingRules {
        public static class Script00000 implements LongUnaryOperator { public long applyAsLong(long amount) { return amount + 7; } }
        static class ExpressionClassLoader extends ClassLoader { Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); } }
        static class Evaluator {
            final Map<String, Class<?>> expressionCache = new ConcurrentHashMap<>();
            final ExpressionClassLoader loader = new ExpressionClassLoader();
            byte[] template;
            Class<?> compile(String text) { return expressionCache.computeIfAbsent(text, key -> loader.define(renumbered(template, expressionCache.size() + 1))); }
        }
        static void stage() throws Exception {
            Evaluator evaluator = keep(new Evaluator());
            evaluator.template = classFile(Script00000.class.getName());
            call(pool("rpc-handler-", 12), () -> { for (int i = 0; ; i++) sink = evaluator.compile("amount + " + i); });
        }
    }

    /** A reader takes its pooled buffer before it opens the file, and does not give it back when the file is missing. */
    static class EntryLogReader {
        static class PoolChunk { final ByteBuffer memory = ByteBuffer.allocateDirect(4 << 20); final BitSet used = new BitSet(); }
        static class PoolArena {
            final List<PoolChunk> chunks = new ArrayList<>();
            long allocations, deallocations;
            synchronized int allocate() {
                for (int i = 0; ; i++) {
                    if (i == chunks.size()) chunks.add(new PoolChunk());
                    int page = chunks.get(i).used.nextClearBit(0);
                    if (page < 32) { chunks.get(i).used.set(page); allocations++; return i * 32 + page; }
                }
            }
            synchronized void release(int handle) { chunks.get(handle / 32).used.clear(handle % 32); deallocations++; }
        }
        static class DirectReader {
            static void read(PoolArena arena, String file) throws IOException {
                int buffer = arena.allocate();
                new FileInputStream(file).close();
                arena.release(buffer);
            }
        }
        static volatile Throwable lastFailure;
        static void stage() throws Exception {
            PoolArena arena = keep(new PoolArena());
            ThreadPoolExecutor readers = pool("BookieReadThreadPool-", 4);
            Work request = () -> {
                try { DirectReader.read(arena, "/dev/null"); DirectReader.read(arena, "compacted-away.log"); }
                catch (IOException e) { sink = e; }
                catch (OutOfMemoryError e) { lastFailure = e; System.err.println(e); }
            };
            while (lastFailure == null) call(readers, request);
            submit(readers, 40, request);
        }
    }

    /** Two threads both find a native block still allocated, and both free it. */
    static class ChunkEviction {
        static class NativeBlock {
            long address;
            void free(Work meanwhile) throws Exception {
                long block = address;
                if (block == 0) return;
                meanwhile.run();
                Platform.free(block);
                address = 0;
            }
        }
        static void stage() throws Exception {
            NativeBlock[] blocks = keep(new NativeBlock[200]);
            call(pool("ingestion-shard-", 1), () -> {
                for (int i = 0; i < 20; i++) Platform.free(Platform.allocate(64));
                for (int i = 0; i < blocks.length; i++) { blocks[i] = new NativeBlock(); blocks[i].address = Platform.allocate(16_000); }
            });
            NativeBlock block = blocks[120];
            AtomicBoolean checked = new AtomicBoolean(), flushed = new AtomicBoolean();
            Thread evictor = start("partition-evictor", () -> block.free(() -> { checked.set(true); until(flushed::get); }));
            until(checked::get);
            call(pool("flush-", 2), () -> block.free(() -> flushed.set(false)));
            flushed.set(true);
            evictor.join();
        }
    }

    // ---- Hangs

    /** The event thread stops a timer and joins its thread, which is waiting in invokeAndWait. */
    static class ProgressOverlay {
        static class AnimationTimer {
            volatile boolean running = true;
            Thread thread;
            void loop() throws Exception { while (running) { nap(10); EventQueue.invokeAndWait(() -> sink = "frame"); } }
            synchronized void stop() throws InterruptedException { running = false; thread.join(); }
        }
        static void stage() throws Exception {
            AnimationTimer timer = keep(new AnimationTimer());
            EventQueue.invokeAndWait(() -> timer.thread = start("WebTimer-overlay", timer::loop));
            EventQueue.invokeLater(unchecked(() -> { until(() -> timer.thread.getState() == Thread.State.WAITING); timer.stop(); }));
            pool("SwingWorker-pool-1-thread-", 3);
            for (int i = 0; i < 60; i++) EventQueue.invokeLater(() -> sink = "input");
        }
    }

    /** Two load queues each run a callback, under their own lock, that drops a segment from the other. */
    static class SegmentBalancer {
        static class LoadQueuePeon {
            final Object lock = new Object();
            final List<String> segmentsToDrop = new ArrayList<>();
            void actionCompleted(Work callback) throws Exception { synchronized (lock) { executeCallbacks(callback); } }
            void executeCallbacks(Work callback) throws Exception { nap(150); callback.run(); }
            void dropSegment(String segment) { synchronized (lock) { segmentsToDrop.add(segment); } }
            int queueSize() { synchronized (lock) { return segmentsToDrop.size(); } }
        }
        static void stage() {
            LoadQueuePeon hot = keep(new LoadQueuePeon()), cold = keep(new LoadQueuePeon());
            submit(pool("Coordinator-PeonExec-", 1), 5, () -> hot.actionCompleted(() -> cold.dropSegment("wiki_2024-01")));
            submit(pool("main-EventThread-", 1), 3, () -> cold.actionCompleted(() -> hot.dropSegment("wiki_2024-02")));
            nap(100);
            submit(pool("Coordinator-Exec-", 1), 1, hot::queueSize);
            submit(pool("qtp-", 20), 9, cold::queueSize);
        }
    }

    /** Recoveries on the generic pool hand a step to the same pool, and wait for it with a future of their own kind. */
    static class ShardRecovery {
        static class ActionFuture {
            static class Sync extends AbstractQueuedSynchronizer {
                @Override protected int tryAcquireShared(int ignored) { return getState() == 1 ? 1 : -1; }
                @Override protected boolean tryReleaseShared(int state) { setState(state); return true; }
            }
            final Sync sync = new Sync();
            void onResponse() { sync.releaseShared(1); }
            void get() throws InterruptedException { sync.acquireSharedInterruptibly(-1); }
        }
        static class RecoverySourceHandler {
            final Executor generic;
            RecoverySourceHandler(Executor generic) { this.generic = generic; }
            void recoverToTarget() throws InterruptedException { nap(100); releaseStore(); }
            void releaseStore() throws InterruptedException { ActionFuture done = new ActionFuture(); generic.execute(done::onResponse); done.get(); }
        }
        static void stage() {
            ThreadPoolExecutor generic = keep(new ThreadPoolExecutor(24, 24, 30, TimeUnit.SECONDS, new LinkedTransferQueue<>(), named("node-1[generic][T#", 1, "]")));
            pool(named("node-1[write][T#", 1, "]"), 8);
            submit(generic, 70, () -> new RecoverySourceHandler(generic).recoverToTarget());
        }
    }

    /** File watchers, which never return, take every thread of the common pool. Other users of it never run. */
    static class FileWatchers {
        static class DirectoryWatcher {
            final WatchService service = FileSystems.getDefault().newWatchService();
            DirectoryWatcher() throws IOException { Paths.get("../classes").register(service, StandardWatchEventKinds.ENTRY_CREATE); }
            void watch() throws InterruptedException { while (true) { WatchKey key = service.take(); key.pollEvents(); key.reset(); } }
        }
        static class BundleBuilder {
            String build() throws Exception { FutureTask<String> task = new FutureTask<>(() -> "bundle.js"); CompletableFuture.runAsync(task); return task.get(); }
        }
        static void stage() throws Exception {
            for (int i = 0; i < 3; i++) CompletableFuture.runAsync(unchecked(keep(new DirectoryWatcher())::watch));
            nap(200);
            submit(pool("http-nio-8080-exec-", 10), 7, () -> new BundleBuilder().build());
        }
    }

    /** A build waits for a child whose output nobody reads, and the child waits for room in the pipe. */
    static class BuildStep {
        static class ShellCommand {
            String execute(String... command) throws Exception {
                Process child = new ProcessBuilder(command).start();
                child.waitFor();
                return new BufferedReader(new InputStreamReader(child.getInputStream())).readLine();
            }
        }
        static void stage() throws Exception {
            ThreadPoolExecutor builders = pool("BuilderThread-", 1);
            Future<String> step = builders.submit(() -> new ShellCommand().execute("/usr/bin/seq", "1", "500000"));
            submit(builders, 11, () -> new ShellCommand().execute("/usr/bin/seq", "1"));
            start("build-session", step::get);
            nap(300);
        }
    }

    /** The broker no longer reads. One publisher is stuck in a socket write, with the others and the heartbeat behind it. */
    static class StalledPublisher {
        static class SocketFrameHandler {
            final DataOutputStream out;
            SocketFrameHandler(Socket socket) throws IOException { out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream())); }
            void writeFrame(byte[] frame) throws IOException { synchronized (out) { out.writeInt(frame.length); out.write(frame); out.flush(); } }
        }
        static class PublisherChannel {
            final Object channelMutex = new Object();
            SocketFrameHandler frames;
            void basicPublish(byte[] body) throws IOException { synchronized (channelMutex) { frames.writeFrame(body); } }
        }
        static void stage() throws Exception {
            PublisherChannel channel = keep(new PublisherChannel());
            Socket socket = connect(keep(listen()));
            socket.setSendBufferSize(64 << 10);
            channel.frames = new SocketFrameHandler(socket);
            start("outbox-relay", () -> { while (true) channel.basicPublish(new byte[32 << 10]); });
            nap(400);
            start("amqp-heartbeat-sender", () -> channel.frames.writeFrame(new byte[8]));
            submit(pool("DefaultDispatcher-worker-", 12), 80, () -> channel.basicPublish(new byte[300]));
        }
    }

    /** A file system is created under the lock of the one cache, and storage throttles it: all splits wait out its back-off. */
    static class FileSystemLookup {
        static class BlobFileSystem {
            int attempts;
            void initialize() { while (!probeContainer()) backOff(); }
            boolean probeContainer() { return ++attempts > 30; }
            void backOff() { nap(attempts < 5 ? 10 : 90_000); }
        }
        static class FileSystemCache {
            final Map<String, BlobFileSystem> fileSystems = new HashMap<>();
            synchronized BlobFileSystem getInternal(String authority) {
                BlobFileSystem found = fileSystems.get(authority);
                if (found == null) { found = new BlobFileSystem(); found.initialize(); fileSystems.put(authority, found); }
                return found;
            }
        }
        static void stage() {
            FileSystemCache cache = keep(new FileSystemCache());
            cache.fileSystems.put("sales", new BlobFileSystem());
            submit(pool("hive-split-loader-", 1), 1, () -> cache.getInternal("archive"));
            nap(100);
            submit(pool("SplitRunner-", 32), 400, () -> cache.getInternal("sales"));
        }
    }

    /** A send that fails on size keeps its permit. None is left, though nothing is pending. */
    static class OversizedSends {
        static class Producer {
            final Semaphore pendingPermits = new Semaphore(100, true);
            final BlockingQueue<CompletableFuture<Long>> pendingMessages = new LinkedBlockingQueue<>();
            long sendsFailed;
            CompletableFuture<Long> sendAsync(int size) throws InterruptedException {
                pendingPermits.acquire();
                CompletableFuture<Long> result = new CompletableFuture<>();
                if (size > 5 << 20) { sendsFailed++; result.completeExceptionally(new IOException("message too large")); } else pendingMessages.add(result);
                return result;
            }
            void receiveAcks() throws InterruptedException { for (long id = 0; ; id++) { pendingMessages.take().complete(id); pendingPermits.release(); } }
        }
        static void stage() throws Exception {
            Producer producer = keep(new Producer());
            start("client-io-1-1", producer::receiveAcks);
            ThreadPoolExecutor ingest = pool("ingest-", 6);
            call(ingest, () -> { for (int i = 0; i < 100; i++) { producer.sendAsync(900).join(); producer.sendAsync(6 << 20); } });
            submit(ingest, 150, () -> producer.sendAsync(900));
        }
    }

    /** A search threw while it held the read lock, and its thread went back to its pool. The writer and new readers wait. */
    static class DimensionSearch {
        static class SearchProvider {
            final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
            int search(String page) { lock.readLock().lock(); int hits = Integer.parseInt(page); lock.readLock().unlock(); return hits; }
            void refreshIndex() { lock.writeLock().lock(); try { sink = "reopened"; } finally { lock.writeLock().unlock(); } }
        }
        static void stage() throws Exception {
            SearchProvider provider = keep(new SearchProvider());
            call(pool("async-query-", 3), () -> { try { provider.search("last"); } catch (NumberFormatException e) { System.err.println(e); } });
            start("dimension-loader", provider::refreshIndex);
            until(provider.lock::hasQueuedThreads);
            submit(pool("grizzly-http-server-", 16), 45, () -> provider.search("1"));
        }
    }

    /** The processor, a task in a pool, crashed. Its thread is idle, its queue is full, and whoever reports a metric waits. */
    static class MetricsClient {
        static class SizedMetric { final String name; SizedMetric(String name) { this.name = name; } }
        static class MetricsReporter {
            class Processor implements Callable<Void> {
                public Void call() throws InterruptedException { while (true) sink = metricQueue.take().name.getBytes(); }
            }
            final BlockingQueue<SizedMetric> metricQueue = new LinkedBlockingQueue<>(4096);
            final ExecutorService executor = Executors.newFixedThreadPool(1, named("m3-reporter-", 0));
            final Future<Void> processor = executor.submit(new Processor());
            void reportTimer(String name) throws InterruptedException { metricQueue.put(new SizedMetric(name)); }
        }
        static void stage() throws Exception {
            MetricsReporter reporter = keep(new MetricsReporter());
            reporter.reportTimer(null);
            until(reporter.processor::isDone);
            submit(pool("grpc-default-executor-", 14), 4300, () -> reporter.reportTimer("rpc.latency"));
        }
    }

    /** One exception ended the periodic flush. Expired profiles are no longer written out, and they fill the heap. */
    static class ProfileFlush {
        static class Profile { final long expiresAt = System.currentTimeMillis() + 50; final double[] state = new double[150]; }
        static class ProfileBuilderBolt {
            class FlushExpired implements Runnable {
                public void run() {
                    if (++flushes == 3) throw new ConcurrentModificationException("flush of expired profiles");
                    profiles.values().removeIf(profile -> profile.expiresAt < System.currentTimeMillis());
                }
            }
            final Map<String, Profile> profiles = new ConcurrentHashMap<>();
            int flushes;
            final ScheduledExecutorService flushExecutor = Executors.newSingleThreadScheduledExecutor(named("flush-expired-", 0));
            final Future<?> flushTask = flushExecutor.scheduleAtFixedRate(new FlushExpired(), 0, 50, TimeUnit.MILLISECONDS);
        }
        static void stage() {
            ProfileBuilderBolt bolt = keep(new ProfileBuilderBolt());
            until(bolt.flushTask::isDone);
            start("Thread-14-builderBolt-executor", () -> { for (int i = 0; ; i++) { bolt.profiles.put("entity-" + i, new Profile()); if (i > 34_000) nap(10); } });
            until(() -> bolt.profiles.size() > 34_000);
        }
    }

    /** A failure listener calls exit on the service's thread, and the hook waits for that service to end. */
    static class LogRelayExit {
        static class ServiceManager {
            final CountDownLatch stopped = new CountDownLatch(1);
            void runListener() { try { bind(); } catch (IOException e) { failure(e); } finally { stopped.countDown(); } }
            void bind() throws IOException { throw new BindException("Address already in use"); }
            void failure(Throwable cause) { System.err.println(cause); System.exit(1); }
            void awaitStopped() throws InterruptedException { stopped.await(); }
        }
        static void stage() {
            ServiceManager manager = keep(new ServiceManager());
            Runtime.getRuntime().addShutdownHook(new Thread(unchecked(manager::awaitStopped), "relay-shutdown"));
            pool("kafka-forwarder-", 4);
            start("UDPListener STARTING", manager::runListener);
            nap(200);
        }
    }

    /** After SIGTERM, an agent's hook waits for its channel to close, which nobody has asked for. */
    static class ExporterStop {
        static class ClosePromise {
            boolean done;
            synchronized void sync() throws InterruptedException { while (!done) wait(); }
        }
        static class ExporterServer {
            final ClosePromise closeFuture = new ClosePromise();
            void stop() throws InterruptedException { closeFuture.sync(); }
        }
        static void stage() throws Exception {
            ExporterServer server = keep(new ExporterServer());
            ServerSocket port = listen();
            start("exporter-http-boss", () -> { while (true) port.accept().close(); });
            ThreadPoolExecutor mutations = pool("MutationStage-", 16);
            Runtime.getRuntime().addShutdownHook(new Thread(mutations::shutdown, "StorageServiceShutdownHook"));
            Runtime.getRuntime().addShutdownHook(new Thread(unchecked(server::stop), "exporter-shutdown"));
            Class<?> signal = Class.forName("sun.misc.Signal");
            signal.getMethod("raise", signal).invoke(null, signal.getConstructor(String.class).newInstance("TERM"));
            nap(200);
        }
    }

    // ---- High CPU

    /** A path pattern backtracks without end on one kind of line. Both processors are in it, and the buffer is full. */
    static class LogExtractor {
        static class GrokExtractor {
            final Pattern pattern = Pattern.compile("\\d+ (?<file>(/([\\w_%!$@:.,~-]+|\\\\.)*)+) (?<type>\\w+) ");
            boolean run(String line) { return pattern.matcher(line).find(); }
        }
        static void stage() throws Exception {
            GrokExtractor extractor = keep(new GrokExtractor());
            BlockingQueue<String> processBuffer = keep(new ArrayBlockingQueue<>(4096));
            for (int i = 0; i < 2; i++) start("processbufferprocessor-" + i, () -> { while (true) extractor.run(processBuffer.take()); });
            pool("outputbufferprocessor-", 3);
            String name = String.join("", Collections.nCopies(14, "report"));
            start("inputbufferprocessor-0", () -> { for (int i = 1; ; i++) processBuffer.put(i + " /ftp/out/" + (i % 500 == 0 ? name + "{1}" : "day") + ".xml b _ i r"); });
            nap(1600);
        }
    }

    /** A stream over a buffer answers 0 at its end instead of -1, so readFully never returns on a short packet. */
    static class ShortPacket {
        static class BufferInputStream extends InputStream {
            final ByteBuffer buffer;
            BufferInputStream(ByteBuffer buffer) { this.buffer = buffer; }
            @Override public int read() { return buffer.hasRemaining() ? buffer.get() & 255 : -1; }
            @Override public int read(byte[] into, int at, int length) { int count = Math.min(length, buffer.remaining()); buffer.get(into, at, count); return count; }
        }
        static class Packet {
            static byte[] readValue(int present) throws IOException {
                byte[] value = new byte[512];
                new DataInputStream(new BufferInputStream(ByteBuffer.allocate(present))).readFully(value);
                return value;
            }
        }
        static void stage() {
            ThreadPoolExecutor service = pool("hz.member.ServiceThread-", 1);
            submit(service, 50, () -> Packet.readValue(512));
            submit(service, 1, () -> Packet.readValue(200));
            submit(service, 300, () -> Packet.readValue(512));
            submit(pool("hz.member.cached.thread-", 8), 5, () -> service.submit(() -> Packet.readValue(512)).get());
            nap(1600);
        }
    }

    // ---- Healthy

    /** A ring of slots, made at start, holds most of the heap. Its consumer spins by design, and keeps up. */
    static class HealthyMatchingEngine {
        static class OrderSlot { long sequence; final byte[] payload = new byte[1200]; }
        static class RingBuffer {
            final OrderSlot[] entries = new OrderSlot[32_768];
            final AtomicLong published = new AtomicLong(-1), consumed = new AtomicLong(-1);
        }
        static class YieldingWaitStrategy { void waitFor(long sequence, AtomicLong cursor) { while (cursor.get() < sequence) Thread.yield(); } }
        static void stage() {
            RingBuffer ring = keep(new RingBuffer());
            for (int i = 0; i < ring.entries.length; i++) ring.entries[i] = new OrderSlot();
            YieldingWaitStrategy strategy = new YieldingWaitStrategy();
            start("matching-engine-0", () -> { for (long next = 0; ; next++) { strategy.waitFor(next, ring.published); ring.consumed.set(next); } });
            start("order-gateway", () -> { for (long next = 0; ; next++) { ring.entries[(int) next & 32_767].sequence = next; ring.published.set(next); nap(1); } });
            nap(1400);
        }
    }

    /** Network buffers are allocated at start, up to nearly the direct limit, and most are free. */
    static class HealthyNetworkBuffers {
        static class MemorySegment { final ByteBuffer memory = ByteBuffer.allocateDirect(32 << 10); }
        static class NetworkBufferPool { final int totalSegments = 1950; final BlockingQueue<MemorySegment> available = new ArrayBlockingQueue<>(totalSegments); }
        static void stage() {
            NetworkBufferPool buffers = keep(new NetworkBufferPool());
            for (int i = 0; i < buffers.totalSegments; i++) buffers.available.add(new MemorySegment());
            submit(pool("Map -> Sink #", 4), 4, () -> { while (true) { MemorySegment segment = buffers.available.take(); segment.memory.putLong(0, 1); nap(5); buffers.available.add(segment); } });
        }
    }

    /** A broker with one thread for each of 350 registered clients, all reading without a timeout, and all heard from lately. */
    static class HealthyDeviceBroker {
        static class TcpTransport {
            Socket socket; volatile long lastReadAt; long keepAlives;
            void readLoop() throws IOException { while (socket.getInputStream().read() >= 0) { lastReadAt = System.currentTimeMillis(); keepAlives++; } }
        }
        static class TransportConnector { final int maximumConnections = 1000; final Map<String, TcpTransport> connections = new ConcurrentHashMap<>(); }
        static void stage() throws Exception {
            TransportConnector connector = keep(new TransportConnector());
            ServerSocket port = listen();
            List<Socket> devices = new ArrayList<>();
            for (int i = 0; i < 350; i++) {
                devices.add(connect(port));
                TcpTransport transport = new TcpTransport();
                transport.socket = port.accept();
                connector.connections.put("device-" + i, transport);
                start("Transport: tcp:///127.0.0.1:" + transport.socket.getPort(), transport::readLoop);
            }
            start("Transport Server", () -> { while (true) port.accept().close(); });
            start("device-simulator", () -> { while (true) { for (Socket device : devices) device.getOutputStream().write(0); nap(5000); } });
        }
    }

    /** A log broker keeps every segment of every partition open: 1,500 distinct files, far below its limit. */
    static class HealthyLogSegments {
        static class LogSegment { long baseOffset; FileChannel channel; }
        static class PartitionLog { final NavigableMap<Long, LogSegment> segments = new ConcurrentSkipListMap<>(); }
        static void stage() throws Exception {
            limitDescriptors(16_384);
            Map<String, PartitionLog> logs = keep(new ConcurrentHashMap<>());
            Path folder = Files.createDirectories(Paths.get("data"));
            for (int i = 0; i < 1500; i++) {
                LogSegment segment = new LogSegment();
                segment.baseOffset = i % 6 * 100_000L;
                String partition = "events-" + i / 6;
                segment.channel = new RandomAccessFile(folder.resolve(partition + "." + segment.baseOffset + ".log").toFile(), "rw").getChannel();
                logs.computeIfAbsent(partition, key -> new PartitionLog()).segments.put(segment.baseOffset, segment);
            }
            pool("data-plane-request-handler-", 8);
        }
    }

    /** An IDE has one loader for each of 180 enabled plugins, each with classes of its own. */
    static class HealthyPluginHost {
        public static class Extension00000 implements Runnable { public void run() { } }
        static class PluginClassLoader extends ClassLoader { String pluginId; Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); } }
        static class PluginDescriptor { boolean enabled = true; final PluginClassLoader loader = new PluginClassLoader(); final List<Object> extensions = new ArrayList<>(); }
        static void stage() throws Exception {
            Map<String, PluginDescriptor> plugins = keep(new TreeMap<>());
            byte[] template = classFile(Extension00000.class.getName());
            for (int i = 0, number = 1; i < 180; i++) {
                PluginDescriptor plugin = new PluginDescriptor();
                plugins.put(plugin.loader.pluginId = "org.example.plugin" + i, plugin);
                for (int j = 0; j < 5 + i % 30; j++) plugin.extensions.add(plugin.loader.define(renumbered(template, number++)).getConstructor().newInstance());
            }
            pool("ApplicationImpl pooled thread ", 6);
            EventQueue.invokeAndWait(() -> sink = "painted");
        }
    }

    /** Uploaders wait their turn at a rate limiter, whose permits are never given back: a timer adds new ones. */
    static class HealthyThrottledUpload {
        static class RateLimiter {
            final Semaphore permits = new Semaphore(0, true); final int permitsPerTick = 4; final AtomicLong granted = new AtomicLong();
            final ScheduledExecutorService refiller = Executors.newSingleThreadScheduledExecutor(named("rate-limiter-refill-", 0));
            final Future<?> refill = refiller.scheduleAtFixedRate(() -> permits.release(permitsPerTick - permits.availablePermits()), 0, 50, TimeUnit.MILLISECONDS);
            void acquire() throws InterruptedException { permits.acquire(); granted.incrementAndGet(); }
        }
        static void stage() {
            RateLimiter limiter = keep(new RateLimiter());
            submit(pool("snapshot-upload-", 12), 12, () -> { while (true) { limiter.acquire(); sink = new byte[8192]; } });
            nap(600);
        }
    }

    /** A map viewer's soft cache has grown to fill the heap, and gives way whenever room is needed. */
    static class HealthyTileCache {
        static class Tile { final int[] pixels = new int[64 * 64]; }
        static void stage() {
            Map<Integer, SoftReference<Tile>> tiles = keep(new ConcurrentHashMap<>());
            for (int i = 0; i < 3000; i++) tiles.put(i, new SoftReference<>(new Tile()));
            pool("tile-loader-", 4);
            start("map-renderer", () -> { for (int i = 0; ; i = (i + 1) % 3000) { if (tiles.get(i).get() == null) tiles.put(i, new SoftReference<>(new Tile())); nap(16); } });
        }
    }

    /** An editor supervises three helper processes: for each, one thread waits for its end and two read its pipes. */
    static class HealthyLanguageServers {
        static class ProcessHandler {
            Process process; volatile long bytesRead;
            void pump(InputStream in) throws IOException { byte[] buffer = new byte[1024]; for (int n; (n = in.read(buffer)) > 0; ) bytesRead += n; }
            void awaitExit() throws InterruptedException { process.waitFor(); }
            void send(String request) throws IOException { process.getOutputStream().write(request.getBytes()); process.getOutputStream().flush(); }
        }
        static void stage() throws Exception {
            List<ProcessHandler> handlers = keep(new ArrayList<>());
            for (String language : new String[] {"yaml", "json", "css"}) {
                ProcessHandler handler = new ProcessHandler();
                handler.process = new ProcessBuilder("/usr/bin/cat").start();
                handlers.add(handler);
                start("output stream of " + language + "-server", () -> handler.pump(handler.process.getInputStream()));
                start("error stream of " + language + "-server", () -> handler.pump(handler.process.getErrorStream()));
                start("ProcessWaitFor: " + language + "-server", handler::awaitExit);
            }
            start("lsp-keepalive", () -> { while (true) { for (ProcessHandler handler : handlers) handler.send("ping\n"); nap(400); } });
        }
    }

    /** Writers wait a few milliseconds for a group commit. The replay threads ended long ago, with their work done. */
    static class HealthyGroupCommit {
        static class Journal {
            final BlockingQueue<CompletableFuture<Long>> queue = new LinkedBlockingQueue<>();
            final List<Thread> replayers = new ArrayList<>();
            volatile long lastSynced;
            long append() { CompletableFuture<Long> durable = new CompletableFuture<>(); queue.add(durable); return durable.join(); }
            void syncLoop() throws InterruptedException {
                while (true) {
                    List<CompletableFuture<Long>> batch = new ArrayList<>();
                    batch.add(queue.take());
                    nap(10);
                    queue.drainTo(batch);
                    for (CompletableFuture<Long> entry : batch) entry.complete(++lastSynced);
                }
            }
        }
        static void stage() throws Exception {
            Journal journal = keep(new Journal());
            for (int i = 0; i < 3; i++) journal.replayers.add(start("journal-replay-" + i, () -> nap(5)));
            for (Thread replayer : journal.replayers) replayer.join();
            start("journal-sync", journal::syncLoop);
            submit(pool("rpc-handler-", 48), 30, () -> { while (true) journal.append(); });
            nap(500);
        }
    }

    /** A game lobby has one virtual thread for each of 5,000 sessions, each waiting on its own empty mailbox. */
    static class HealthyLobby {
        static class Session {
            final BlockingQueue<String> mailbox = new LinkedBlockingQueue<>(64); long handled;
            void serve() throws InterruptedException { while (true) { sink = mailbox.take(); handled++; } }
        }
        static void stage() throws Exception {
            ExecutorService threads = keep((ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null));
            List<Session> sessions = keep(new ArrayList<>());
            for (int i = 0; i < 5000; i++) { Session session = new Session(); sessions.add(session); session.mailbox.add("welcome"); threads.execute(unchecked(session::serve)); }
            start("lobby-broadcaster", () -> { for (int i = 0; ; i++) { sessions.get(i % 5000).mailbox.offer("chat"); nap(3); } });
        }
    }
}
