import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** The instances of each nested class are kept in the one way that its name says. */
public class Kept {
    static class ByGlobal {}
    static class ByWeakGlobal {}
    static class ByLocal {}
    static class ByInnermostLocal {}
    static class ByDeletedHandle {}
    static class ByCompiledFrame {}
    static class ByVirtualThread {}
    static class ByLeakedLoader {}
    static class ByDroppedLoader {}
    static class BySoft {}
    static class ByWeak {}
    static class ByPhantom {}

    static class PluginLoader extends ClassLoader {
        PluginLoader() {
            super(null);
        }

        Object start(Object held) throws Exception {
            byte[] code = Files.readAllBytes(Paths.get("app", "Kept$Plugin.class"));
            return defineClass(null, code, 0, code.length).getConstructor(Object.class).newInstance(held);
        }
    }

    public static class Plugin {
        static Object held;

        public Plugin(Object object) {
            held = object;
            "only in the constant pool".hashCode();
        }
    }

    static final Semaphore arrived = new Semaphore(0);
    static Object leak, soft, weak, phantom, sink;

    static native void global(Class<?> kept, Class<?> weak, Class<?> deleted);

    static native void local(Class<?> kept, Class<?> deleted);

    static native void innermost(Class<?> kept);

    static void arrive() {
        arrived.release();
    }

    static void stay() {
        arrive();
        while (sink == null) LockSupport.park();
    }

    static void inCompiledFrame() {
        Object object = new ByCompiledFrame();
        stay();
        sink = object;
    }

    static void inVirtualThread() {
        Object object = new ByVirtualThread();
        stay();
        sink = object;
    }

    static void stage() {
        try {
            global(ByGlobal.class, ByWeakGlobal.class, ByDeletedHandle.class);
            leak = new PluginLoader().start(new ByLeakedLoader());
            new PluginLoader().start(new ByDroppedLoader());
            soft = new SoftReference<>(new BySoft());
            weak = new WeakReference<>(new ByWeak());
            phantom = new PhantomReference<>(new ByPhantom(), new ReferenceQueue<>());
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        Class.forName("Kept$ByCompiledFrame");
        new Thread(() -> local(ByLocal.class, ByDeletedHandle.class), "local").start();
        new Thread(() -> innermost(ByInnermostLocal.class), "innermost").start();
        new Thread(Kept::inCompiledFrame, "compiled").start();
        arrived.acquire(3);
        if (!System.getProperty("java.specification.version").startsWith("1")) {
            Runnable task = Kept::inVirtualThread;
            Thread virtual = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
            arrived.acquire();
            while (virtual.getState() != Thread.State.WAITING) Thread.sleep(10);
        }
        // Last, so that no collection clears the weak ones, and on a thread that ends, so that no frame has them.
        Thread staging = new Thread(Kept::stage);
        staging.start();
        staging.join();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
