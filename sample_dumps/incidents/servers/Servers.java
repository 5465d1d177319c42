package scenario;

import java.io.*;
import java.lang.management.ManagementFactory;
import java.lang.ref.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.*;
import java.util.regex.Pattern;

/** Stages one reported trouble, or one healthy state, inside a small service; then prints "ready" or dies of it. */
public class Servers {
    static final List<Object> beans = new CopyOnWriteArrayList<>();
    static final CountDownLatch stopRequested = new CountDownLatch(1);
    static volatile Object sink;
    static long settle = 1200;

    public static void main(String[] arguments) throws Exception {
        background();
        Class.forName("scenario.Servers$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        announce();
        stopRequested.await();
    }

    /** What any service has, none of it at fault. */
    static void background() throws IOException {
        Properties messages = new Properties();
        for (int i = 0; i < 8000; i++) messages.put("validation.rule." + i, "The value does not satisfy rule " + i);
        beans.add(messages);
        beans.add(pool("management", 3));
        scheduler("metrics-publisher").scheduleAtFixedRate(() -> {}, 10, 10, TimeUnit.SECONDS);
        Timer timer = new Timer("config-refresh", true);
        timer.schedule(new TimerTask() { public void run() {} }, 60_000, 60_000);
        beans.add(timer);
        BlockingQueue<String> logEvents = new ArrayBlockingQueue<>(256);
        start("AsyncAppender-Worker-FILE", () -> { while (true) sink = logEvents.take(); });
        Selector poller = Selector.open();
        start("management-Poller", () -> { while (true) poller.select(1000); });
        ServerSocket port = listen();
        start("management-Acceptor", () -> { while (true) port.accept().close(); });
        start("container-background", () -> { while (true) nap(10_000); });
    }

    interface Work { void run() throws Exception; }

    static void announce() { start("startup-reporter", () -> { nap(settle); System.out.println("ready"); }); }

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

    static ThreadFactory named(String name) {
        AtomicInteger next = new AtomicInteger();
        return work -> { Thread thread = new Thread(work, name + "-" + next.incrementAndGet()); thread.setDaemon(true); return thread; };
    }

    static ThreadPoolExecutor pool(String name, int size) {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(size, named(name));
        pool.prestartAllCoreThreads();
        return pool;
    }

    static ScheduledThreadPoolExecutor scheduler(String name) { return new ScheduledThreadPoolExecutor(1, named(name)); }

    /** The request threads of a servlet container. */
    static class WebServer {
        static class SocketProcessor implements Runnable {
            final Work handler;
            SocketProcessor(Work handler) { this.handler = handler; }
            public void run() { try { doFilter(); } catch (Exception e) { System.err.println("500 " + e); } }
            void doFilter() throws Exception { service(); }
            void service() throws Exception { handler.run(); }
        }
        final ThreadPoolExecutor workers;
        WebServer(int threads) { workers = pool("http-nio-8080-exec", threads); beans.add(this); }
        void requests(int count, Work handler) { for (int i = 0; i < count; i++) workers.execute(new SocketProcessor(handler)); }
        void serve(int count, Work handler) {
            long done = workers.getCompletedTaskCount() + count;
            requests(count, handler);
            until(() -> workers.getCompletedTaskCount() >= done);
        }
        void steady(int pause, Work handler) { start("http-nio-8080-Poller", () -> { while (true) { requests(1, handler); nap(pause); } }); }
    }

    static <T> T bean(T bean) { beans.add(bean); return bean; }

    static void until(BooleanSupplier condition) { while (!condition.getAsBoolean()) nap(5); }

    static void forever() throws InterruptedException { stopRequested.await(); }

    static InetSocketAddress anyPort() { return new InetSocketAddress(InetAddress.getLoopbackAddress(), 0); }

    static ServerSocket listen() throws IOException { return new ServerSocket(0, 500, InetAddress.getLoopbackAddress()); }

    static Socket connect(ServerSocket server) throws IOException { return new Socket(server.getInetAddress(), server.getLocalPort()); }

    static long heapUsed() { return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory(); }

    /** sun.misc.Unsafe, which --release 8 hides. */
    static class Memory {
        static Object call(String name, Class<?>[] types, Object... arguments) {
            try {
                Class<?> type = Class.forName("sun.misc.Unsafe");
                java.lang.reflect.Field instance = type.getDeclaredField("theUnsafe");
                instance.setAccessible(true);
                return type.getMethod(name, types).invoke(instance.get(null), arguments);
            } catch (ReflectiveOperationException e) { throw new IllegalStateException(e); }
        }
        static long allocate(long size) { return (Long) call("allocateMemory", new Class<?>[] {long.class}, size); }
        static void free(long address) { call("freeMemory", new Class<?>[] {long.class}, address); }
        static long readLong(long address) { return (Long) call("getLong", new Class<?>[] {long.class}, address); }
        static void fill(long address, long size, int value) { call("setMemory", new Class<?>[] {long.class, long.class, byte.class}, address, size, (byte) value); }
    }

    static byte[] classFile(String name) {
        try (DataInputStream in = new DataInputStream(Servers.class.getResourceAsStream("/" + name.replace('.', '/') + ".class"))) {
            byte[] code = new byte[in.available()];
            in.readFully(code);
            return code;
        } catch (IOException e) { throw new UncheckedIOException(e); }
    }

    // ---- The heap

    /** Clients authenticate on every call and send no cookie. Each call makes a session that never expires. */
    static class Sessions {
        static class ManagedSession {
            final String id; final long created = System.currentTimeMillis(); final int maxInactiveSeconds = -1;
            final Map<String, Object> attributes = new ConcurrentHashMap<>();
            ManagedSession(String id) { this.id = id; }
        }
        static class SessionCache {
            final Map<String, ManagedSession> sessions = new ConcurrentHashMap<>();
            final AtomicLong ids = new AtomicLong();
            ManagedSession newSession() {
                ManagedSession session = new ManagedSession("node0" + Long.toString(ids.incrementAndGet() * 0x9E3779B97F4A7C15L >>> 1, 36));
                sessions.put(session.id, session);
                return session;
            }
        }
        static void authenticate(SessionCache cache) {
            ManagedSession session = cache.newSession();
            session.attributes.put("principals", new LinkedHashSet<>(Collections.singleton("backend")));
            session.attributes.put("authenticated", true);
        }
        static void stage() throws Exception {
            SessionCache cache = bean(new SessionCache());
            new WebServer(10).requests(2, () -> { while (true) authenticate(cache); });
            forever();
        }
    }

    /** The values of a static WeakHashMap refer to their keys, so no entry ever goes. */
    static class Parsers {
        static class CommonToken { int type, line, column, channel, start, stop; String text; }
        static class TokenStream { final List<CommonToken> tokens = new ArrayList<>(); }
        static class ModelParser {
            static final Map<TokenStream, ModelParser> parsersByStream = new WeakHashMap<>();
            final TokenStream input;
            ModelParser(TokenStream input) { this.input = input; parsersByStream.put(input, this); }
        }
        static void parseTemplate(int length) {
            TokenStream stream = new TokenStream();
            for (int i = 0; i < length; i++) { CommonToken token = new CommonToken(); token.line = i / 9; stream.tokens.add(token); }
            new ModelParser(stream);
        }
        static void stage() throws Exception {
            bean(pool("Execution worker", 4)).submit(() -> { for (int i = 0; ; i++) parseTemplate(200 + i % 700); }).get();
        }
    }

    /** Each fetch is raced against one long-lived stop signal, whose callbacks keep every result. Nearly full, still running. */
    static class Fetcher {
        static class FetchResult { final byte[] records = new byte[900]; }
        static class SourceReader {
            final CompletableFuture<FetchResult> stopSignal = new CompletableFuture<>();
            static <T> CompletableFuture<T> firstCompletedOf(CompletableFuture<T> one, CompletableFuture<T> other) {
                CompletableFuture<T> first = new CompletableFuture<>();
                one.thenAccept(first::complete);
                other.thenAccept(first::complete);
                return first;
            }
            int poll() {
                CompletableFuture<FetchResult> fetch = new CompletableFuture<>(), first = firstCompletedOf(stopSignal, fetch);
                fetch.complete(new FetchResult());
                return first.join().records.length;
            }
        }
        static void stage() {
            SourceReader reader = bean(new SourceReader());
            for (int i = 0; i < 52_000; i++) reader.poll();
            start("Source: orders (1/1)", () -> { while (true) { reader.poll(); nap(3); } });
        }
    }

    /** Each staging file is registered with deleteOnExit. The files go; their names stay. (No file is made here.) */
    static class Uploads {
        static class ObjectStoreOutput {
            static final Random random = new Random();
            File newStagingFile() {
                File file = new File("staging/warehouse/events/data/objectstore-upload-" + (random.nextLong() >>> 1) + ".tmp");
                file.deleteOnExit();
                return file;
            }
        }
        static void stage() throws Exception {
            new WebServer(8);
            pool("table-writer", 3).submit(() -> { while (true) sink = new ObjectStoreOutput().newStagingFile(); }).get();
        }
    }

    /** One upload thread with an unbounded queue, and a collector that is slow to answer. */
    static class Analytics {
        static class TrackMessage { final String userId; final byte[] properties = new byte[420]; TrackMessage(int user) { userId = "user-" + user; } }
        static class BatchUploadTask implements Runnable {
            final List<TrackMessage> batch = new ArrayList<>(); final ServerSocket collector;
            BatchUploadTask(ServerSocket collector) { this.collector = collector; for (int i = 0; i < 10; i++) batch.add(new TrackMessage(i)); }
            public void run() { try { upload(); } catch (IOException e) { System.err.println(e); } }
            void upload() throws IOException {
                try (Socket socket = connect(collector)) {
                    socket.setSoTimeout(15_000);
                    for (TrackMessage message : batch) socket.getOutputStream().write(message.properties);
                    socket.getInputStream().read();
                }
            }
        }
        static void stage() throws Exception {
            ServerSocket collector = listen();
            start("collector-stub", () -> { while (true) try (Socket call = collector.accept()) { nap(400); call.getOutputStream().write(1); } });
            ExecutorService network = bean(Executors.newSingleThreadExecutor(named("analytics-network")));
            for (int i = 0; i < 9500; i++) network.execute(new BatchUploadTask(collector));
            new WebServer(10).steady(10, () -> network.execute(new BatchUploadTask(collector)));
        }
    }

    /** A statement's finalizer needs its connection's monitor, which a long load holds. All other statements wait behind it. */
    static class Statements {
        static class DriverConnection {
            Socket socket; int open;
            synchronized void execute(String sql) throws IOException { socket.getOutputStream().write(sql.getBytes()); socket.getInputStream().read(); }
        }
        static class DriverStatement {
            final DriverConnection connection; final byte[] rowBuffer = new byte[600];
            DriverStatement(DriverConnection connection) { this.connection = connection; }
            void close() { synchronized (connection) { connection.open--; } }
            @Override protected void finalize() { close(); }
        }
        static void stage() throws Exception {
            DriverConnection loading = new DriverConnection(), querying = bean(new DriverConnection());
            loading.socket = connect(bean(listen()));
            for (int i = 0; i < 20; i++) new DriverStatement(loading).close();
            start("bulk-loader", () -> loading.execute("call loader_run()"));
            nap(100);
            System.gc();
            nap(100);
            new WebServer(8).requests(1, () -> { while (true) new DriverStatement(querying).close(); });
            forever();
        }
    }

    /** A build's live data all but fills the heap. Full collections run back to back and free a sliver each. */
    static class BuildDaemon {
        static class FileSnapshot { long length, modified; final byte[] hash = new byte[16]; FileSnapshot next; }
        static class TaskHistory { final List<FileSnapshot> inputs = new ArrayList<>(); }
        static void compile() { for (int i = 0; i < 500; i++) sink = new char[400]; }
        static void stage() {
            TaskHistory history = bean(new TaskHistory());
            ThreadPoolExecutor workers = bean(pool("Execution worker", 3));
            while (heapUsed() < 59_000 * 1024L) {
                FileSnapshot first = null;
                for (int i = 0; i < 500; i++) { FileSnapshot file = new FileSnapshot(); file.next = first; first = file; }
                history.inputs.add(first);
            }
            for (int i = 0; i < 3; i++) workers.execute(() -> { while (true) compile(); });
            settle = 1500;
        }
    }

    // ---- Other resources

    /** Each bulk request makes its own pool, and never shuts it down. */
    static class BulkRequests {
        static class Mediator {
            void bulkRequest() throws Exception {
                ExecutorService executor = Executors.newFixedThreadPool(3);
                List<Future<String>> parts = new ArrayList<>();
                for (int i = 0; i < 3; i++) parts.add(executor.submit(() -> "found"));
                for (Future<String> part : parts) sink = part.get();
            }
        }
        static void stage() {
            WebServer web = new WebServer(10);
            web.serve(390, new Mediator()::bulkRequest);
            settle = 500;
        }
    }

    /** On end of stream after a status ping, the proxy stops reading but does not close. It reaches its descriptor limit. */
    static class StatusPings {
        static class InitialHandler {
            final SocketChannel channel; boolean inputEnded;
            InitialHandler(SocketChannel channel) { this.channel = channel; }
            void channelRead(SelectionKey key) throws IOException { if (channel.read(ByteBuffer.allocate(64)) < 0) { inputEnded = true; key.interestOps(0); } }
        }
        static void stage() throws Exception {
            String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
            new ProcessBuilder("/usr/bin/prlimit", "--pid", pid, "--nofile=2048").start().waitFor();
            ServerSocketChannel server = ServerSocketChannel.open().bind(anyPort(), 3000);
            SocketAddress address = server.getLocalAddress();
            Selector selector = Selector.open();
            start("proxy-boss", () -> {
                while (true) try {
                    SocketChannel channel = server.accept();
                    channel.configureBlocking(false);
                    channel.register(selector, SelectionKey.OP_READ, new InitialHandler(channel));
                    selector.wakeup();
                } catch (IOException e) { System.err.println(sink = e); nap(300); }
            });
            start("proxy-io-1", () -> {
                while (true) {
                    selector.select();
                    for (SelectionKey key : selector.selectedKeys()) ((InitialHandler) key.attachment()).channelRead(key);
                    selector.selectedKeys().clear();
                }
            });
            try { for (int i = 0; i < 2100; i++) SocketChannel.open(address).close(); } catch (IOException e) { System.err.println(e); }
        }
    }

    /** Native scratch buffers are never released by hand. Only a collection would free them, and the quiet heap needs none. */
    static class Publisher {
        static class NativeBytes {
            static final ReferenceQueue<NativeBytes> collected = new ReferenceQueue<>();
            static final Set<Deallocator> pending = ConcurrentHashMap.newKeySet();
            final long address, capacity;
            NativeBytes(long capacity) { this.capacity = capacity; address = Memory.allocate(capacity); pending.add(new Deallocator(this)); }
        }
        static class Deallocator extends PhantomReference<NativeBytes> {
            final long address;
            Deallocator(NativeBytes bytes) { super(bytes, NativeBytes.collected); address = bytes.address; }
        }
        static void publishBinaryData() { NativeBytes bytes = new NativeBytes(96 << 10); Memory.fill(bytes.address, bytes.capacity, 0x2a); }
        static void stage() {
            start("resource-releaser", () -> {
                while (true) { Deallocator next = (Deallocator) NativeBytes.collected.remove(); NativeBytes.pending.remove(next); Memory.free(next.address); }
            });
            WebServer web = new WebServer(6);
            web.serve(4200, Publisher::publishBinaryData);
            web.steady(50, Publisher::publishBinaryData);
            settle = 200;
        }
    }

    /** Each deployment's scheduler plugin adds a shutdown hook, which keeps the whole stopped application. */
    static class Redeploys {
        public static class ShopApplication implements Runnable {
            static final List<char[]> templates = new ArrayList<>();
            public void run() {
                for (int i = 0; i < 400; i++) templates.add(new char[2000]);
                Runtime.getRuntime().addShutdownHook(new ShopSchedulerHook());
            }
        }
        public static class ShopSchedulerHook extends Thread {
            public ShopSchedulerHook() { super("Scheduler Shutdown-Hook shop"); }
            @Override public void run() { System.out.println("scheduler stopped"); }
        }
        static class WebappClassLoader extends ClassLoader {
            final String contextPath = "/shop"; String state = "STARTED";
            @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (!name.contains("$Shop")) return super.loadClass(name, resolve);
                Class<?> loaded = findLoadedClass(name);
                if (loaded != null) return loaded;
                byte[] code = classFile(name);
                return defineClass(name, code, 0, code.length);
            }
        }
        static class Host {
            WebappClassLoader current;
            void redeploy() throws Exception {
                if (current != null) current.state = "DESTROYED";
                current = new WebappClassLoader();
                Thread.currentThread().setContextClassLoader(current);
                try { ((Runnable) current.loadClass("scenario.Servers$Redeploys$ShopApplication").getConstructor().newInstance()).run(); }
                finally { Thread.currentThread().setContextClassLoader(Servers.class.getClassLoader()); }
            }
        }
        static void stage() throws Exception {
            Host host = bean(new Host());
            new WebServer(10);
            pool("Catalina-utility", 2).submit(() -> { for (int i = 0; i < 33; i++) host.redeploy(); return null; }).get();
        }
    }

    /** Each job evaluates a script in a fresh loader, and the language's registry keeps every script class. */
    static class Scripts {
        public static class Script1 implements Supplier<Object> {
            public Object get() { return "parameters." + property("cluster") + "." + property("account"); }
            public Object property(String name) { return name.isEmpty() ? null : name.toUpperCase(); }
        }
        static class ScriptClassLoader extends ClassLoader { Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); } }
        static class MetaClassRegistry { static final Map<Class<?>, Object> metaClasses = new ConcurrentHashMap<>(); }
        static Object eval(byte[] compiled) {
            Class<?> script = new ScriptClassLoader().define(compiled);
            return MetaClassRegistry.metaClasses.computeIfAbsent(script, Class::getName);
        }
        static void stage() throws Exception {
            byte[] compiled = classFile("scenario.Servers$Scripts$Script1");
            new WebServer(6);
            pool("stage-handler", 4).submit(() -> { while (true) sink = eval(compiled); }).get();
        }
    }

    /** Explicit collection is disabled, so dead direct buffers are not freed when the limit is reached. */
    static class Broker {
        static class PullProcessor {
            void transferMessages() {
                try { ByteBuffer.allocateDirect(256 << 10).putLong(42); } catch (OutOfMemoryError e) { System.err.println(sink = e); }
            }
        }
        static void stage() {
            ThreadPoolExecutor pulls = bean(pool("PullMessageThread", 8));
            PullProcessor processor = new PullProcessor();
            for (int i = 0; i < 250; i++) pulls.execute(processor::transferMessages);
            start("remoting-selector", () -> { while (true) { pulls.execute(processor::transferMessages); nap(80); } });
            settle = 1800;
        }
    }

    // ---- Deadlocks

    /** The idle reaper locks connection then statement; a request locks statement then connection. */
    static class SqlGateway {
        static class GatewayConnection {
            final Map<Integer, GatewayStatement> statements = new HashMap<>();
            void close() { synchronized (statements) { nap(150); for (GatewayStatement statement : new ArrayList<>(statements.values())) statement.close(); } }
            void forget(int id) { synchronized (statements) { statements.remove(id); } }
            GatewayStatement statement(int id) { synchronized (statements) { return statements.get(id); } }
        }
        static class GatewayStatement {
            final Object lock = new Object(); GatewayConnection connection;
            void close() { synchronized (lock) { nap(150); connection.forget(1); } }
        }
        static void stage() {
            GatewayConnection connection = bean(new GatewayConnection());
            GatewayStatement statement = new GatewayStatement();
            statement.connection = connection;
            connection.statements.put(1, statement);
            WebServer web = new WebServer(1);
            scheduler("gateway-idle-reaper").schedule(connection::close, 20, TimeUnit.MILLISECONDS);
            web.requests(1, statement::close);
            nap(300);
            web.workers.setMaximumPoolSize(16);
            web.workers.setCorePoolSize(16);
            web.requests(11, () -> connection.statement(2));
        }
    }

    /** A class's constant is an instance of its subclass, and two threads first touch one each. */
    static class Writers {
        static abstract class WriterReference {
            static { nap(200); }
            static final WriterReference DUMMY = ImmutableWriterReference.of("dummy");
        }
        static class ImmutableWriterReference extends WriterReference {
            static final Map<String, WriterReference> interned = new ConcurrentHashMap<>();
            static WriterReference of(String table) { return interned.computeIfAbsent(table, key -> new ImmutableWriterReference()); }
        }
        static void stage() {
            start("sweep-queue-init", () -> sink = WriterReference.DUMMY);
            nap(60);
            start("transaction-committer", () -> sink = ImmutableWriterReference.of("accounts"));
            nap(300);
            new WebServer(12).requests(7, () -> sink = ImmutableWriterReference.of("orders"));
        }
    }

    /** Maintenance holds the eviction lock and needs a map bin. A nested load holds that bin, finds the write buffer full, and needs the lock. */
    static class NestedLoad {
        static class BoundedCache {
            final ConcurrentHashMap<Integer, String> data = new ConcurrentHashMap<>(16);
            final ReentrantLock evictionLock = new ReentrantLock();
            final Queue<Integer> writeBuffer = new ArrayBlockingQueue<>(4);
            String get(int key, Function<Integer, String> loader) { String value = data.computeIfAbsent(key, loader); afterWrite(key); return value; }
            void afterWrite(int key) { if (!writeBuffer.offer(key)) performCleanUp(); }
            void performCleanUp() { evictionLock.lock(); try { evictEntry(1); writeBuffer.clear(); } finally { evictionLock.unlock(); } }
            void evictEntry(int key) { data.computeIfPresent(key, (k, v) -> null); }
        }
        static void stage() {
            BoundedCache cache = bean(new BoundedCache());
            for (int key = 1; key <= 4; key++) cache.get(key, String::valueOf);
            start("catalog-warmup", () -> cache.get(33, key -> { until(cache.evictionLock::isLocked); return cache.get(6, String::valueOf); }));
            nap(100);
            pool("cache-maintenance", 1).execute(cache::performCleanUp);
            until(cache.evictionLock::hasQueuedThreads);
            new WebServer(20).requests(45, () -> cache.get(7, String::valueOf));
        }
    }

    // ---- Starvation

    /** Every connection is held by an outer transaction whose inner one needs another. */
    static class Transactions {
        static class PooledConnection { Thread borrower; }
        static class PoolingDataSource {
            final List<PooledConnection> all = new ArrayList<>();
            final BlockingDeque<PooledConnection> idle = new LinkedBlockingDeque<>();
            PoolingDataSource(int size) { for (int i = 0; i < size; i++) all.add(new PooledConnection()); idle.addAll(all); }
            PooledConnection getConnection() throws InterruptedException { PooledConnection next = idle.takeFirst(); next.borrower = Thread.currentThread(); return next; }
            void release(PooledConnection connection) { connection.borrower = null; idle.addFirst(connection); }
        }
        static class OrderService {
            final PoolingDataSource source = new PoolingDataSource(8);
            void inNewTransaction(Work body) throws Exception { PooledConnection connection = source.getConnection(); try { body.run(); } finally { source.release(connection); } }
            void placeOrder() throws Exception { inNewTransaction(() -> { nap(200); writeAuditRecord(); }); }
            void writeAuditRecord() throws Exception { inNewTransaction(() -> nap(1)); }
        }
        static void stage() { new WebServer(25).requests(70, bean(new OrderService())::placeOrder); }
    }

    /** File watchers, which never return, were started on the common pool. Nothing else submitted to it runs. */
    static class DevServer {
        static class FileWatcher {
            void watchAsync() throws IOException {
                WatchService service = FileSystems.getDefault().newWatchService();
                Paths.get(".").register(service, StandardWatchEventKinds.ENTRY_DELETE);
                CompletableFuture.runAsync(unchecked(() -> runEventLoop(service)));
            }
            void runEventLoop(WatchService service) { while (true) { WatchKey key = next(service); if (key != null) { key.pollEvents(); key.reset(); } } }
            /** A timed wait: on JDK 21 the pool would add a spare thread for an untimed one. */
            WatchKey next(WatchService service) { try { return service.poll(1, TimeUnit.MINUTES); } catch (InterruptedException e) { throw new IllegalStateException(e); } }
        }
        static class BundleService {
            String bundle() throws InterruptedException {
                CountDownLatch built = new CountDownLatch(1);
                CompletableFuture.runAsync(built::countDown);
                built.await();
                return "bundle.js";
            }
        }
        static void stage() throws Exception {
            for (int i = 0; i < 3; i++) bean(new FileWatcher()).watchAsync();
            nap(200);
            new WebServer(10).requests(6, new BundleService()::bundle);
        }
    }

    // ---- Blocked on I/O

    /** A build plugin waits for its child before reading the child's output, which has filled the pipe. */
    static class GitPlugin {
        static class NativeGitProvider {
            String runCommand(String... command) throws Exception {
                Process process = new ProcessBuilder(command).start();
                process.waitFor();
                return new BufferedReader(new InputStreamReader(process.getInputStream())).readLine();
            }
            boolean isDirty() throws Exception { return runCommand("/usr/bin/seq", "-f", "?? generated/File%g.java", "40000") != null; }
        }
        static void stage() throws Exception {
            CompletionService<Boolean> modules = new ExecutorCompletionService<>(Executors.newFixedThreadPool(1, named("BuilderThread")));
            modules.submit(new NativeGitProvider()::isDirty);
            for (int i = 0; i < 5; i++) modules.submit(() -> true);
            announce();
            modules.take();
        }
    }

    /** The driver sends a whole batch before it reads any result. The server has stopped reading, as its own writes are stuck. */
    static class BatchInsert {
        static class Row { final byte[] values = new byte[2000]; }
        static class QueryExecutor {
            final Socket socket; final OutputStream out;
            QueryExecutor(Socket socket) throws IOException { this.socket = socket; socket.setSendBufferSize(32 << 10); out = new BufferedOutputStream(socket.getOutputStream()); }
            synchronized void executeBatch(List<Row> rows) throws IOException { for (Row row : rows) sendBind(row); out.flush(); socket.getInputStream().read(); }
            void sendBind(Row row) throws IOException { out.write(row.values); }
        }
        static void stage() throws Exception {
            ServerSocket database = bean(listen());
            QueryExecutor executor = new QueryExecutor(connect(database));
            Socket backend = bean(database.accept());
            backend.getOutputStream().write(new byte[30_000]);
            BlockingQueue<Row> rows = new ArrayBlockingQueue<>(1000);
            for (int i = 1; i <= 3; i++) start("change-reader-" + i, () -> { while (true) rows.put(new Row()); });
            start("jdbc-sink-writer", () -> {
                while (true) { List<Row> batch = new ArrayList<>(); while (batch.size() < 2500) batch.add(rows.take()); executor.executeBatch(batch); }
            });
        }
    }

    /** One request refreshes the signing keys under a lock, by HTTP with no timeout. All the others wait for the lock, with one. */
    static class SigningKeys {
        static class CachingKeySource {
            final ReentrantLock lock = new ReentrantLock(); URL location;
            int keys() throws Exception {
                if (!lock.tryLock(15, TimeUnit.SECONDS)) throw new TimeoutException("waiting for cache refresh");
                try { return retrieve(); } finally { lock.unlock(); }
            }
            int retrieve() throws IOException { try (InputStream in = location.openConnection(Proxy.NO_PROXY).getInputStream()) { return in.read(); } }
        }
        static void stage() throws Exception {
            CachingKeySource source = bean(new CachingKeySource());
            source.location = new URL("http://127.0.0.1:" + bean(listen()).getLocalPort() + "/certs");
            WebServer web = new WebServer(1);
            web.requests(1, source::keys);
            until(source.lock::isLocked);
            web.workers.setMaximumPoolSize(40);
            web.workers.setCorePoolSize(40);
            web.requests(130, source::keys);
        }
    }

    // ---- Never released

    /** A permit is given back on completion, but a request that fails before it is sent never completes. */
    static class ShardClient {
        static class AsyncTracker {
            final int maxOutstanding = 50; final Semaphore available = new Semaphore(maxOutstanding);
            void onRequestQueued() throws InterruptedException { available.acquire(); }
            void onComplete() { available.release(); }
        }
        static class Client {
            final AsyncTracker tracker = new AsyncTracker(); final ExecutorService io = pool("httpShardExecutor", 4);
            final AtomicInteger requests = new AtomicInteger();
            void requestAsync() throws InterruptedException { tracker.onRequestQueued(); send().whenComplete((result, failure) -> tracker.onComplete()); }
            CompletableFuture<String> send() {
                if (requests.incrementAndGet() % 4 == 0) throw new IllegalStateException("session closed");
                return CompletableFuture.supplyAsync(() -> "200", io);
            }
        }
        static void stage() { new WebServer(30).requests(218, bean(new Client())::requestAsync); }
    }

    /** A query threw between taking and releasing a read lock. Its thread is idle again; the writer, and readers behind it, wait. */
    static class Regions {
        static class DataRegion {
            final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
            final Map<String, long[]> series = new HashMap<>();
            int query(String path) { lock.readLock().lock(); int points = series.get(path).length; lock.readLock().unlock(); return points; }
            void flush() { lock.writeLock().lock(); try { series.put("root.a", new long[10]); } finally { lock.writeLock().unlock(); } }
        }
        static void stage() {
            DataRegion region = bean(new DataRegion());
            region.flush();
            Future<?> failed = bean(pool("statistics-query", 2)).submit(() -> region.query("root.dropped"));
            until(failed::isDone);
            pool("memtable-flush", 1).execute(region::flush);
            until(region.lock::hasQueuedThreads);
            new WebServer(16).requests(38, () -> region.query("root.a"));
        }
    }

    // ---- Dead workers

    /** The periodic flush threw once, so it is never run again. Writers wait for requests that nobody sends. */
    static class BulkIndexer {
        static class IndexRequest { final byte[] document = new byte[300]; final CompletableFuture<Void> stored = new CompletableFuture<>(); }
        static class BulkProcessor implements Runnable {
            final int bulkActions = 5000;
            final BlockingQueue<IndexRequest> requests = new ArrayBlockingQueue<>(bulkActions + 1);
            final ScheduledThreadPoolExecutor timer = scheduler("bulk-flush");
            volatile boolean nodeAvailable = true;
            final ScheduledFuture<?> periodicFlush = timer.scheduleWithFixedDelay(this, 50, 50, TimeUnit.MILLISECONDS);
            CompletableFuture<Void> add() throws InterruptedException { IndexRequest request = new IndexRequest(); requests.put(request); return request.stored; }
            public void run() {
                if (!nodeAvailable) throw new UncheckedIOException(new ConnectException("no healthy storage node"));
                for (IndexRequest next; (next = requests.poll()) != null; ) next.stored.complete(null);
            }
        }
        static void persist(BulkProcessor bulk) throws InterruptedException {
            CompletableFuture<?>[] stored = new CompletableFuture<?>[300];
            for (int i = 0; i < stored.length; i++) stored[i] = bulk.add();
            CompletableFuture.allOf(stored).join();
        }
        static void stage() throws Exception {
            BulkProcessor bulk = bean(new BulkProcessor());
            persist(bulk);
            bulk.nodeAvailable = false;
            until(bulk.periodicFlush::isDone);
            bulk.nodeAvailable = true;
            ThreadPoolExecutor persistence = bean(pool("persistence", 4));
            for (int i = 0; i < 28; i++) persistence.execute(unchecked(() -> persist(bulk)));
        }
    }

    /** The client's executor rejected one task, which ended the selector thread. Later calls never complete. */
    static class AsyncClient {
        static class Exchange { final CompletableFuture<String> response = new CompletableFuture<>(); }
        static class SelectorManager extends Thread {
            final Selector selector = Selector.open();
            final Queue<Exchange> registrations = new ConcurrentLinkedQueue<>();
            final Executor executor = new ThreadPoolExecutor(1, 1, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(1), named("client-callback"));
            SelectorManager() throws IOException { super("HttpClient-1-SelectorManager"); setDaemon(true); }
            @Override public void run() {
                try {
                    while (true) { selector.select(); for (Exchange next; (next = registrations.poll()) != null; ) dispatch(next); }
                } catch (IOException e) { throw new UncheckedIOException(e); }
            }
            void dispatch(Exchange exchange) { executor.execute(() -> { nap(50); exchange.response.complete("200"); }); }
        }
        static class InventoryClient {
            final SelectorManager manager = new SelectorManager();
            InventoryClient() throws IOException { manager.start(); }
            Future<String> sendAsync() { Exchange exchange = new Exchange(); manager.registrations.add(exchange); manager.selector.wakeup(); return exchange.response; }
            String send() throws Exception { return sendAsync().get(); }
        }
        static void stage() throws Exception {
            InventoryClient client = bean(new InventoryClient());
            client.send();
            for (int i = 0; i < 4; i++) client.sendAsync();
            client.manager.join();
            new WebServer(20).requests(14, client::send);
        }
    }

    // ---- Busy loops

    /** A path pattern with nested repetition meets a line that almost matches. Both filter workers backtrack without end. */
    static class LogPipeline {
        static class GrokFilter {
            final Pattern pattern = Pattern.compile("Warning: +(.*) in (/([\\w.~-]+|\\\\.)*)+ on line (\\d+)");
            boolean filter(String line) { return pattern.matcher(line).find(); }
        }
        static void stage() {
            GrokFilter grok = new GrokFilter();
            BlockingQueue<String> events = new ArrayBlockingQueue<>(500);
            for (int i = 0; i < 2; i++) start("[main]>worker" + i, () -> { while (true) grok.filter(events.take()); });
            start("[main]<beats", () -> {
                for (int i = 0; ; i++) events.put(i % 40 == 39
                    ? "Warning: Invalid argument in /home/storefront/public_html/site-content/extensions/advanced-page-cache-with-variants-and-compression.generated.php(261) : created function on line 648"
                    : "Warning: Undefined index in /srv/index.php on line " + i);
            });
            settle = 2300;
        }
    }

    /** The relay treats end of stream as "nothing yet". Its threads spin on closed sessions, and new sessions wait. */
    static class Terminals {
        static class OutputRelay implements Runnable {
            final Socket shell; long relayed;
            OutputRelay(Socket shell) { this.shell = shell; }
            public void run() { try { pump(shell.getInputStream()); } catch (IOException e) { System.err.println(e); } }
            void pump(InputStream in) throws IOException {
                byte[] data = new byte[1024];
                while (true) { int length = in.read(data); if (length != -1) relayed += length; }
            }
        }
        static void stage() throws Exception {
            ServerSocket container = bean(listen());
            ThreadPoolExecutor relays = bean(pool("terminal-relay", 2));
            new WebServer(8);
            for (int i = 0; i < 9; i++) {
                relays.execute(new OutputRelay(connect(container)));
                Socket shell = bean(container.accept());
                shell.getOutputStream().write("$ ".getBytes());
                if (i < 2) shell.close();
            }
            settle = 2300;
        }
    }

    // ---- Shutdown

    /** A bean calls exit during refresh, holding the monitor that the shutdown hook needs. */
    static class Startup {
        static class LicenceCheck { void afterPropertiesSet() { System.exit(1); } }
        static class ApplicationContext {
            final Object startupShutdownMonitor = new Object(); boolean closed;
            void refresh() { synchronized (startupShutdownMonitor) { new LicenceCheck().afterPropertiesSet(); } }
            void close() { synchronized (startupShutdownMonitor) { closed = true; } }
        }
        static void stage() {
            ApplicationContext context = new ApplicationContext();
            Runtime.getRuntime().addShutdownHook(new Thread(context::close, "ApplicationShutdownHook"));
            announce();
            context.refresh();
        }
    }

    /** The hook interrupts a pool until it ends. Its worker is in a datagram receive, whose socket nobody closed. */
    static class ClusterNode {
        static class UdpTransport {
            final DatagramSocket socket = new DatagramSocket(anyPort());
            final ExecutorService workers = pool("udp-worker", 1);
            UdpTransport() throws IOException { workers.execute(unchecked(this::receiveLoop)); }
            /** Socket reads of the time ignored interrupts; a timeout only sends the loop round again. */
            void receiveLoop() throws IOException {
                socket.setSoTimeout(1000);
                while (!socket.isClosed()) try { socket.receive(new DatagramPacket(new byte[1500], 1500)); } catch (SocketTimeoutException e) { Thread.interrupted(); }
            }
            void releaseExternalResources() throws InterruptedException { do workers.shutdownNow(); while (!workers.awaitTermination(100, TimeUnit.MILLISECONDS)); }
        }
        static void stage() throws Exception {
            UdpTransport transport = bean(new UdpTransport());
            Runtime.getRuntime().addShutdownHook(new Thread(unchecked(transport::releaseExternalResources), "context-closer"));
            nap(100);
            settle = 2000;
            announce();
            System.exit(0);
        }
    }

    // ---- A crash

    /** The store is closed at shutdown while a call is still in flight, which then uses the cleared native handle. */
    static class Frontier {
        static class NativeStore {
            volatile long nativeHandle = Memory.allocate(4096);
            long newIterator() { return Memory.readLong(nativeHandle + 0x48); }
            void close() { long handle = nativeHandle; nativeHandle = 0; Memory.free(handle); }
        }
        static void getUrls(NativeStore store) { while (true) { sink = store.newIterator(); nap(20); } }
        static void stage() throws Exception {
            NativeStore store = bean(new NativeStore());
            ThreadPoolExecutor calls = pool("grpc-default-executor", 1);
            calls.execute(() -> getUrls(store));
            Runtime.getRuntime().addShutdownHook(new Thread(unchecked(() -> { store.close(); calls.shutdown(); calls.awaitTermination(30, TimeUnit.SECONDS); }), "frontier-stop"));
            nap(400);
            System.exit(0);
        }
    }

    // ---- Healthy

    /** A ring of log events, allocated once, is two thirds of the heap. Its consumer keeps up. */
    static class HealthyRing {
        static class RingEvent { final StringBuilder message = new StringBuilder(240); long time; }
        static class RingBuffer {
            final RingEvent[] entries = new RingEvent[1 << 17]; long published, consumed;
            RingBuffer() { for (int i = 0; i < entries.length; i++) entries[i] = new RingEvent(); }
            synchronized void publish(String text) { RingEvent event = entries[(int) published++ & entries.length - 1]; event.message.setLength(0); event.message.append(text); notifyAll(); }
            synchronized void consume() throws InterruptedException { while (consumed == published) wait(); consumed++; }
        }
        static void stage() {
            RingBuffer ring = bean(new RingBuffer());
            start("AsyncLogger-1", () -> { while (true) ring.consume(); });
            new WebServer(10).steady(5, () -> ring.publish("GET /orders 200"));
        }
    }

    /** A crawler's workers wait on an empty semaphore, which a timer refills: a rate limit that works. */
    static class HealthyRateLimit {
        static class RateLimiter {
            final int permitsPerPeriod = 10; final Semaphore permits = new Semaphore(0, true); final AtomicLong granted = new AtomicLong();
            void refill() { permits.release(permitsPerPeriod - permits.availablePermits()); }
            void acquire() throws InterruptedException { permits.acquire(); granted.incrementAndGet(); }
        }
        static void stage() {
            RateLimiter limiter = bean(new RateLimiter());
            scheduler("rate-limiter-refill").scheduleAtFixedRate(limiter::refill, 0, 250, TimeUnit.MILLISECONDS);
            ThreadPoolExecutor crawlers = bean(pool("crawler", 16));
            for (int i = 0; i < 16; i++) crawlers.execute(unchecked(() -> { while (true) { limiter.acquire(); sink = new byte[8000]; } }));
        }
    }

    /** A push gateway with 1,200 live subscribers (both ends are here), far below its descriptor limit. */
    static class HealthyPushGateway {
        static class Peer { volatile long lastHeard = System.currentTimeMillis(); }
        static void loop(Selector selector, boolean pings) throws IOException {
            ByteBuffer buffer = ByteBuffer.allocate(16);
            for (long next = 0; ; ) {
                selector.select(500);
                for (SelectionKey key : selector.selectedKeys()) {
                    SocketChannel channel = (SocketChannel) key.channel();
                    buffer.clear();
                    if (channel.read(buffer) < 0) { channel.close(); continue; }
                    ((Peer) key.attachment()).lastHeard = System.currentTimeMillis();
                    if (!pings) channel.write(ByteBuffer.allocate(2));
                }
                selector.selectedKeys().clear();
                if (pings && System.currentTimeMillis() > next) {
                    for (SelectionKey key : selector.keys()) ((SocketChannel) key.channel()).write(ByteBuffer.allocate(2));
                    next = System.currentTimeMillis() + 15_000;
                }
            }
        }
        static void stage() throws Exception {
            ServerSocketChannel server = bean(ServerSocketChannel.open().bind(anyPort()));
            Selector gateway = Selector.open(), clients = Selector.open();
            for (int i = 0; i < 1200; i++) {
                SocketChannel.open(server.getLocalAddress()).configureBlocking(false).register(clients, SelectionKey.OP_READ, new Peer());
                server.accept().configureBlocking(false).register(gateway, SelectionKey.OP_READ, new Peer());
            }
            start("gateway-event-loop", () -> loop(gateway, true));
            start("subscriber-event-loop", () -> loop(clients, false));
        }
    }

    /** A database server with one thread for each of 250 pooled client connections, each waiting for its next command. */
    static class HealthyThreadPerSession {
        static class ServerSession implements Runnable {
            final Socket socket; long commands;
            ServerSession(Socket socket) { this.socket = socket; }
            public void run() { try (Socket client = socket) { while (readCommand() >= 0) { commands++; client.getOutputStream().write(0); } } catch (IOException e) { System.err.println(e); } }
            int readCommand() throws IOException { return socket.getInputStream().read(); }
        }
        static class TcpServer {
            final int maxConnections = 500; final Set<ServerSession> running = ConcurrentHashMap.newKeySet(); final ThreadFactory threads = named("db-session");
            void listen(ServerSocket port) throws IOException {
                while (true) {
                    ServerSession session = new ServerSession(port.accept());
                    if (running.size() >= maxConnections) { session.socket.close(); continue; }
                    running.add(session);
                    threads.newThread(() -> { try { session.run(); } finally { running.remove(session); } }).start();
                }
            }
        }
        static void stage() throws Exception {
            ServerSocket port = listen();
            start("db-listener", () -> bean(new TcpServer()).listen(port));
            List<Socket> pooled = new ArrayList<>();
            for (int i = 0; i < 250; i++) pooled.add(connect(port));
            start("pool-validator", () -> { while (true) for (Socket socket : pooled) { socket.getOutputStream().write(1); socket.getInputStream().read(); nap(3); } });
        }
    }

    /** An off-heap cache takes its slabs at start, three quarters of the direct limit, and reuses them. */
    static class HealthySlabs {
        static class SlabCache {
            final long capacityBytes = 96L << 20; final ByteBuffer[] slabs = new ByteBuffer[24]; int next;
            SlabCache() { for (int i = 0; i < slabs.length; i++) slabs[i] = ByteBuffer.allocateDirect(4 << 20); }
            synchronized void put(long value) { slabs[next % slabs.length].putLong(next++ / slabs.length % 1024 * 4096, value); }
        }
        static void stage() { SlabCache cache = bean(new SlabCache()); new WebServer(10).steady(5, () -> cache.put(System.nanoTime())); }
    }

    /** Softly held thumbnails fill most of the heap, and would go when it is needed. */
    static class HealthySoftCache {
        static class Thumbnail { final byte[] pixels = new byte[16_000]; }
        static void stage() {
            Map<Integer, SoftReference<Thumbnail>> cache = bean(new ConcurrentHashMap<>());
            for (int i = 0; i < 2900; i++) cache.put(i, new SoftReference<>(new Thumbnail()));
            new WebServer(10).steady(5, () -> sink = cache.get(ThreadLocalRandom.current().nextInt(2900)).get().pixels.length);
        }
    }

    /** Eighty active plugins, each with its own loader and its own copy of one library. */
    static class HealthyPlugins {
        public static class JsonSupport implements Runnable { static final int[] escapes = new int[8000]; public void run() { escapes[0]++; } }
        static class PluginClassLoader extends ClassLoader {
            final String pluginId; final String state = "ACTIVE";
            PluginClassLoader(String pluginId) { this.pluginId = pluginId; }
            Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
        }
        static class PluginManager { final Map<String, Runnable> activePlugins = new LinkedHashMap<>(); }
        static void stage() throws Exception {
            PluginManager manager = bean(new PluginManager());
            byte[] library = classFile("scenario.Servers$HealthyPlugins$JsonSupport");
            for (int i = 0; i < 80; i++) manager.activePlugins.put("connector-" + i, (Runnable) new PluginClassLoader("connector-" + i).define(library).getConstructor().newInstance());
            new WebServer(10).steady(20, () -> manager.activePlugins.values().forEach(Runnable::run));
        }
    }

    /** A finished report left the heap nearly full of objects that nothing refers to. No collection has been needed yet. */
    static class HealthyAfterReport {
        static class ReportLine { final long[] figures = new long[30]; }
        static int render() { List<ReportLine> lines = new LinkedList<>(); while (heapUsed() < 53L << 20) for (int i = 0; i < 500; i++) lines.add(new ReportLine()); return lines.size(); }
        static void stage() { new WebServer(10).serve(1, () -> sink = render()); }
    }

    /** Acceptors take turns: one holds the monitor in accept, and seven are blocked on it. No client waits. */
    static class HealthyAcceptors {
        static class Connector {
            final Object acceptLock = new Object(); final ServerSocket port = listen(); final AtomicLong accepted = new AtomicLong();
            Connector() throws IOException {}
            Socket accept() throws IOException { synchronized (acceptLock) { return port.accept(); } }
        }
        static void stage() throws Exception {
            Connector connector = bean(new Connector());
            WebServer web = new WebServer(20);
            for (int i = 0; i < 8; i++) start("connector-acceptor-" + i, () -> { while (true) { Socket client = connector.accept(); connector.accepted.incrementAndGet(); web.requests(1, client::close); } });
            for (int i = 0; i < 40; i++) try (Socket client = connect(connector.port)) { client.getInputStream().read(); }
        }
    }

    /** A scheduler holds 120,000 reminders. None is cancelled or late: they are due over the coming day. */
    static class HealthyReminders {
        static class Reminder implements Runnable { final String recipient; Reminder(int user) { recipient = "user-" + user; } public void run() { sink = recipient; } }
        static void stage() {
            ScheduledThreadPoolExecutor reminders = bean(scheduler("reminder-scheduler"));
            reminders.setRemoveOnCancelPolicy(true);
            for (int i = 0; i < 120_000; i++) reminders.schedule(new Reminder(i), i * 720L, TimeUnit.MILLISECONDS);
            new WebServer(10);
        }
    }
}
