import java.io.RandomAccessFile;
import java.lang.reflect.Field;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.util.zip.CRC32;
import sun.misc.Unsafe;

/** Ends in ways that leave a crash log. */
public class Fails {
    static volatile long sum;

    static long spin(int rounds) {
        long total = 0;
        for (int outer = 0; outer < rounds; outer++) {
            for (int inner = 1; inner < rounds; inner++) {
                total += total % inner + outer;
            }
        }
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        switch (arguments[0]) {
            case "unsafe":
                unsafe.putInt(16, 1);
                break;
            case "truncated":
                RandomAccessFile file = new RandomAccessFile("ledger.bin", "rw");
                MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 20);
                file.setLength(0);
                new CRC32().update(buffer);
                break;
            case "killed":
                String pid = new java.io.File("/proc/self").getCanonicalFile().getName();
                new ProcessBuilder("/bin/sh", "-c", "echo $$ > sender; kill -SEGV " + pid).start();
                Thread.sleep(60_000);
                break;
            case "addresses":
                for (long size = 1 << 26; size > 8; ) {
                    try {
                        unsafe.allocateMemory(size);
                    } catch (OutOfMemoryError full) {
                        size /= 2;
                    }
                }
                for (int count = 0; ; count++) {
                    sum += String.format("%d", count).length();
                }
            case "late":
                spin(300);
                new Thread(() -> sum = spin(Integer.MAX_VALUE), "spinner").start();
                while (true) {
                    Thread.sleep(200);
                    System.gc();
                }
            default:
                throw new IllegalArgumentException(arguments[0]);
        }
    }
}
