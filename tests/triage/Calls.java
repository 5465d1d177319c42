import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import sun.misc.Unsafe;

/**
 * Fails in code that is not to blame: in the C library, in the VM, in a compiler, or on a carrier thread.
 *
 * The first argument says how, and the second is its JNI library. It uses reflection for what JDK 8 cannot compile.
 */
public class Calls {
    static final long NOWHERE = 0x4560;
    static volatile long sink;

    static native long measure(long text);

    static void copy() throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        unsafe.copyMemory(NOWHERE + 1, unsafe.allocateMemory(4096) + 1, 1001);
    }

    static Object foreign(String type, String method, Object receiver, Object... arguments) throws Exception {
        for (java.lang.reflect.Method each : Class.forName("java.lang.foreign." + type).getMethods()) {
            if (each.getName().equals(method) && each.getParameterCount() == arguments.length
                    && (arguments.length == 0 || each.getParameterTypes()[0].isInstance(arguments[0]))) {
                return each.invoke(receiver, arguments);
            }
        }
        throw new NoSuchMethodException(method);
    }

    static void downcall() throws Throwable {
        Object linker = foreign("Linker", "nativeLinker", null);
        Object strlen = ((Optional<?>) foreign("SymbolLookup", "find", foreign("Linker", "defaultLookup", linker), "strlen")).get();
        Object word = Class.forName("java.lang.foreign.ValueLayout").getField("JAVA_LONG").get(null);
        Object parameters = Array.newInstance(Class.forName("java.lang.foreign.MemoryLayout"), 1);
        Array.set(parameters, 0, word);
        Object type = foreign("FunctionDescriptor", "of", null, word, parameters);
        Object options = Array.newInstance(Class.forName("java.lang.foreign.Linker$Option"), 0);
        sink = (long) ((MethodHandle) foreign("Linker", "downcallHandle", linker, strlen, type, options)).invokeExact(NOWHERE);
    }

    static void hog() {
        List<long[]> hoard = new ArrayList<>();
        while (true) {
            hoard.add(new long[8192]);
        }
    }

    static void measureNowhere() {
        sink = measure(NOWHERE);
    }

    static long margin(long price, int[] percents) {
        for (int percent : percents) {
            price += String.valueOf(price * percent / 100).hashCode();
        }
        return price;
    }

    static void inVirtualThread(Runnable work) throws Exception {
        Class<?> builder = Class.forName("java.lang.Thread$Builder");
        Object named = builder.getMethod("name", String.class).invoke(Thread.class.getMethod("ofVirtual").invoke(null), "v-culprit");
        ((Thread) builder.getMethod("start", Runnable.class).invoke(named, work)).join();
    }

    public static void main(String[] arguments) throws Throwable {
        System.load(arguments[1]);
        switch (arguments[0]) {
            case "copy":
                copy();
                break;
            case "downcall":
                downcall();
                break;
            case "virtual-jni":
                inVirtualThread(Calls::measureNowhere);
                break;
            case "virtual-heap":
                inVirtualThread(Calls::hog);
                break;
            case "compiler":
                for (int round = 0; round < 50_000; round++) {
                    sink += margin(round, new int[] {3, 5});
                }
        }
    }
}
