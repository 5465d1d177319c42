import java.io.*;
import java.lang.management.*;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.*;
import java.util.concurrent.*;

/** Prints what the management beans say of its memory and its pools. */
public class Measured {
    static final List<Object> kept = new ArrayList<>();

    static class Chore implements Runnable {
        public void run() { java.util.concurrent.locks.LockSupport.parkNanos(600_000_000_000L); }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 5; i++) kept.add(ByteBuffer.allocateDirect(100_000));
        kept.add(new RandomAccessFile("mapped", "rw").getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 300_000));
        for (ExecutorService pool : Arrays.asList(Executors.newFixedThreadPool(3), new ForkJoinPool(2))) {
            for (int i = 0; i < 10; i++) pool.submit(new Chore());
        }
        Thread.sleep(500);
        System.gc();
        report(new PrintStream(new ByteArrayOutputStream())); // Loads all that the real report needs.
        report(System.out);
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static void report(PrintStream out) {
        long code = 0;
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getName().startsWith("Code")) code += pool.getUsage().getUsed();
            out.println(pool.getName() + "=" + pool.getUsage().getUsed());
        }
        out.println("code=" + code);
        for (BufferPoolMXBean pool : ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class)) {
            out.println(pool.getName() + "=" + pool.getCount() + " " + pool.getTotalCapacity());
        }
        out.println("uptime=" + ManagementFactory.getRuntimeMXBean().getUptime());
        out.println("started=" + ManagementFactory.getRuntimeMXBean().getStartTime());
    }
}
