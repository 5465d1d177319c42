import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import javax.management.ObjectName;

/** Takes 24 MiB from malloc after a baseline of native memory tracking, which must not be taken for the counters. */
public class Counted {
    static ByteBuffer kept;

    public static void main(String[] arguments) throws Exception {
        ManagementFactory.getPlatformMBeanServer().invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmNativeMemory",
            new Object[] {new String[] {"baseline"}}, new String[] {String[].class.getName()});
        kept = ByteBuffer.allocateDirect(24 << 20);
        System.out.println("ready");
        Thread.currentThread().join();
    }
}
