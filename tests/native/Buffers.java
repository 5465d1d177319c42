import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.zip.Deflater;
import sun.misc.Unsafe;

/** Holds direct buffers. Arguments: how many to leak, and "busy" to keep allocating or "twice" for a double free. */
public class Buffers {
    static final int LEAKED_SIZE = 1000;
    static ByteBuffer oldest, newest;
    static final List<Object> leak = new ArrayList<>();
    static Unsafe unsafe;

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        long address = unsafe.objectFieldOffset(Buffer.class.getDeclaredField("address"));
        oldest = ByteBuffer.allocateDirect(40 << 20);
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            leak.add(ByteBuffer.allocateDirect(LEAKED_SIZE));
            if (i % 10 == 0) leak.add(new Deflater()); // zlib calls malloc itself, so this has no tags.
        }
        newest = ByteBuffer.allocateDirect(12344);
        System.out.println("oldest=" + unsafe.getLong(oldest, address));
        System.out.println("newest=" + unsafe.getLong(newest, address));
        long freed = unsafe.allocateMemory(776);
        System.out.println("freed=" + freed);
        String mode = arguments.length > 1 ? arguments[1] : "";
        for (int seed = 0; mode.equals("busy") && seed < 4; seed++) {
            Random random = new Random(seed);
            new Thread(() -> churn(random)).start();
        }
        Thread.sleep(mode.equals("busy") ? 1500 : 0);
        System.out.println("ready");
        if (mode.equals("twice")) {
            unsafe.freeMemory(freed);
            unsafe.freeMemory(freed);
        }
        Thread.sleep(Long.MAX_VALUE);
    }

    /** Blocks of every kind of chunk, full of random bytes, among zlib's untracked ones and the compilers' arenas. */
    static void churn(Random random) {
        long[] blocks = new long[5000];
        byte[] noise = new byte[1 << 18], packed = new byte[1 << 12];
        random.nextBytes(noise);
        for (long round = 0; ; round++) {
            int slot = random.nextInt(blocks.length), size = 1 + random.nextInt(1 << random.nextInt(round % 50 == 0 ? 19 : 12));
            if (random.nextBoolean()) {
                unsafe.freeMemory(blocks[slot]);
                blocks[slot] = 0;
            }
            blocks[slot] = unsafe.reallocateMemory(blocks[slot], size);
            long from = Unsafe.ARRAY_BYTE_BASE_OFFSET + random.nextInt(noise.length - size + 1);
            unsafe.copyMemory(noise, from, null, blocks[slot], size);
            if (round % 2000 == 0) {
                Deflater deflater = new Deflater();
                deflater.setInput(noise, 0, 1 << 14);
                deflater.deflate(packed);
                Pattern.compile("a{" + slot + "}|b+").matcher(String.format("%x", round).intern()).find();
            }
        }
    }
}
