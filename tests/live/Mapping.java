import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.*;

/** Maps files in every way. It writes most of them through their channels, so that their pages are not mapped yet. */
public class Mapping {
    static final int MIB = 1 << 20;
    static ByteBuffer sparse, written, readOnly, copied, classCache, index;

    public static void main(String[] arguments) throws Exception {
        Path sharedMemory = Files.createTempFile(Paths.get("/dev/shm"), "sparse", null);
        sparse = map(sharedMemory, MapMode.READ_WRITE, 600 * MIB, 1).put(0, (byte) 9);
        Files.delete(sharedMemory);
        written = map(Paths.get("written"), MapMode.READ_WRITE, 8 * MIB, 2).put(0, (byte) 9);
        readOnly = map(Paths.get("read-only"), MapMode.READ_ONLY, 8 * MIB + 100, 3);
        copied = map(Paths.get("copied"), MapMode.PRIVATE, 64 * MIB, 4).put(0, (byte) 9);
        classCache = map(Paths.get("C290M17F1A64P_sharedcc_app_G45L00"), MapMode.READ_WRITE, 300 * MIB, 5);
        if (arguments[0].equals("large")) {
            try (FileChannel file = FileChannel.open(Paths.get("index"), StandardOpenOption.READ)) {
                index = file.map(MapMode.READ_ONLY, 0, file.size());
            }
        }
        System.load(arguments[1]);
        System.out.println("ready");
        System.in.read();
    }

    /** The file's last byte is `mark`. */
    static MappedByteBuffer map(Path path, MapMode mode, int size, int mark) throws Exception {
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE, StandardOpenOption.CREATE)) {
            file.write(ByteBuffer.wrap(new byte[] {(byte) mark}), size - 1);
            return file.map(mode, 0, size);
        }
    }
}
