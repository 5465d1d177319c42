import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** The same few classes in many loaders. Half of the loaders are kept only through an instance of a subclass. */
public class Loaded {
    static final int LOADERS = 400;
    static final List<Object> kept = new ArrayList<>();

    public static class Strong {}

    public static class Weak {}

    public interface Constants {
        Object OF_INTERFACE = new Strong();
    }

    public static class Base {
        static long before = 1;
        static Object ofBase = new Strong(), none;
        long gap;
        Object inherited = new Strong();
        byte odd;
    }

    public static class Watcher extends WeakReference<Object> {
        Object own = new Strong();

        Watcher(Object referent) { super(referent); }
    }

    public static class Derived extends Base implements Constants {
        static Object[] ofDerived = new Strong[] {new Strong()};
        Object constant = OF_INTERFACE.getClass(), watcher = new Watcher(new Weak());
        Runnable task = () -> {};
    }

    static void load() throws Exception {
        URL[] path = {Loaded.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int number = 0; number < LOADERS; number++) {
            Object made = new URLClassLoader(path, null).loadClass("Loaded$Derived").getConstructor().newInstance();
            if (number % 2 == 0) kept.add(made);
        }
    }

    public static void main(String[] arguments) throws Exception {
        load();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
