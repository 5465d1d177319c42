import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Leaves dead objects among live ones in the old generation, and has a concurrent cycle unload their classes. */
public class Unloading {
    static final int LOADERS = 200, EACH = 500;
    static Object[] objects = new Object[2 * LOADERS * EACH];

    public static class Kept {
        long a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t;
    }

    public static class Doomed {
        int value;
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static void fill() throws Exception {
        byte[] code = Files.readAllBytes(Paths.get("app", "Unloading$Doomed.class"));
        for (int loader = 0, next = 0; loader < LOADERS; loader++) {
            Class<?> doomed = new Loader().define(code);
            for (int i = 0; i < EACH; i++) {
                objects[next++] = new Kept();
                objects[next++] = doomed.newInstance();
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        fill();
        System.gc();
        for (int i = 1; i < objects.length; i += 2) objects[i] = null;
        for (int i = 0; i < 2; i++) System.gc();
        System.out.println("unloaded=" + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
        System.out.println("kept=" + LOADERS * EACH);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
