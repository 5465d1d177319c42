import java.lang.invoke.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.IntUnaryOperator;

/** Threads that never rest, so that a core finds them at any instruction. Arguments: a seed, and how many. */
public class Busy extends Thread {
    static final int KINDS = 10;
    static final MethodHandle FIB = handle();
    static final Object SHARED = new Object();
    static final IntUnaryOperator[] OPERATORS = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7, Math::abs};
    static volatile Object sink;
    static volatile boolean rare;

    final int kind;
    final Random random;
    final byte[] bytes = new byte[4096];

    Busy(int number, long seed) {
        super("busy-" + number);
        kind = number % KINDS;
        random = new Random(seed + number);
    }

    public static void main(String[] arguments) throws Exception {
        long seed = Long.parseLong(arguments[0]);
        for (int number = 0; number < KINDS; number++) {
            Busy warm = new Busy(number, seed);
            for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end; ) warm.work();
        }
        int count = Integer.parseInt(arguments[1]);
        started = new CountDownLatch(count);
        for (int number = 0; number < count; number++) new Busy(number, seed).start();
        started.await();
        go = true;
        Thread.sleep(300);
        rare = true; // Compiled code has never seen this, so it is thrown away under running threads.
        Thread.sleep(200);
        System.out.println("ready");
    }

    static CountDownLatch started;
    static volatile boolean go;

    @Override
    public void run() {
        try {
            started.countDown();
            while (!go) Thread.sleep(20);
            while (true) work();
        } catch (Exception error) {
            throw new AssertionError(error);
        }
    }

    void work() throws Exception {
        int n = random.nextInt(12);
        switch (kind) {
            case 0: sink = fib(n); break;
            case 1: sink = dispatch(n); break;
            case 2: sink = intrinsics(n); break;
            case 3: sink = collections(n); break;
            case 4: sink = throwing(n); break;
            case 5: sink = locking(n); break;
            case 6: sink = indirect(n); break;
            case 7: sink = interpreted(n, 1L, 2.0, this, n, n, n, n); break;
            case 8: sink = trapping(n); break;
            default: sink = natives(n);
        }
    }

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    int dispatch(int n) {
        for (int i = 0; i < 200; i++) n = OPERATORS[i % OPERATORS.length].applyAsInt(n);
        return n;
    }

    double intrinsics(int n) throws Exception {
        System.arraycopy(bytes, n, bytes, 100, 3000);
        Arrays.fill(bytes, (byte) n);
        java.util.zip.CRC32 crc = new java.util.zip.CRC32();
        crc.update(bytes, 0, bytes.length);
        java.security.MessageDigest digest = java.security.MessageDigest.getInstance("SHA-256");
        digest.update(bytes, 0, 256);
        double sum = crc.getValue() + digest.digest()[0];
        for (int i = 1; i < 20; i++) sum += Math.pow(i, n + 0.5) + Math.sin(i) + Math.log(i);
        return sum;
    }

    Object collections(int n) {
        Map<String, Integer> map = rare ? new TreeMap<>() : new HashMap<>();
        for (int i = 0; i < n; i++) map.merge("key" + i % 5, i, Integer::sum);
        return map.values().stream().filter(value -> value > 1).count();
    }

    int throwing(int n) {
        try {
            return fail(n);
        } catch (IllegalStateException error) {
            return 0;
        }
    }

    int fail(int n) {
        if (n == 0) throw new IllegalStateException();
        return fail(n - 1) + 1;
    }

    synchronized int locking(int n) {
        synchronized (n == 0 ? SHARED : bytes) {
            return n == 0 ? 0 : locking(n - 1) + fib(6);
        }
    }

    Object indirect(int n) throws Exception {
        try {
            return (int) FIB.invokeExact(n % 3) + (Integer) Busy.class.getDeclaredMethod("fib", int.class).invoke(null, 1);
        } catch (Throwable error) {
            throw new Exception(error);
        }
    }

    /** The tests keep this from being compiled, so that calls pass through the adapters. */
    long interpreted(int n, long a, double b, Object c, int d, int e, int f, int g) {
        return n == 0 ? a : compiled(n - 1, a, b, c, d, e, f, g) + fib(1);
    }

    long compiled(int n, long a, double b, Object c, int d, int e, int f, int g) {
        return interpreted(n, a + d, b, c, d, e, f, g);
    }

    /** Without OmitStackTraceInFastThrow, each exception here deoptimises the frame. */
    int trapping(int n) {
        int sum = 0;
        try {
            for (int i = 0; i < 100; i++) sum += element(go ? -n : i);
        } catch (ArrayIndexOutOfBoundsException error) {
            return -1;
        }
        return sum;
    }

    int element(int index) {
        return bytes[index];
    }

    long natives(int n) {
        return System.nanoTime() + new Object().hashCode() + Runtime.getRuntime().freeMemory() + new int[n][2].length;
    }

    static MethodHandle handle() {
        try {
            return MethodHandles.lookup().findStatic(Busy.class, "fib", MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }
}
