import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Objects to ask questions about, with Java's own answers. */
public class Asked {
    public static class Twin implements Runnable { public void run() {} }
    static class Fixed { final int number = 1; final List<String> list = new ArrayList<>(); }
    static class Loose extends Fixed { int count; Object shadowed = target; }
    static class Hiding extends Loose { Object shadowed = target; String text = "text"; }

    static final Object target = new Object();
    static final Fixed fixed = new Fixed();
    static final Hiding hiding = new Hiding();
    static final Integer[] huge = new Integer[500_000];
    static final Class<?>[] types = {
        Object.class, Cloneable.class, Serializable.class, Comparable.class, Iterable.class, AbstractList.class,
        Number.class, String.class, Runnable.class, int[].class,
    };
    static Object[] objects;
    static Class<?> ownTwin = Twin.class;
    static Object otherTwin;

    static final ReentrantLock free = new ReentrantLock(), held = new ReentrantLock(), own = new ReentrantLock(true);
    static final ReentrantReadWriteLock read = new ReentrantReadWriteLock(), written = new ReentrantReadWriteLock();
    static final ReentrantReadWriteLock wanted = new ReentrantReadWriteLock(), ownRead = new ReentrantReadWriteLock();
    static final ReentrantReadWriteLock ownWrite = new ReentrantReadWriteLock(true);
    static final StampedLock stampRead = new StampedLock(), stampWritten = new StampedLock();
    static final Lock[] locks = {
        free, held, own, read.readLock(), read.writeLock(), written.readLock(), written.writeLock(),
        wanted.readLock(), wanted.writeLock(), ownRead.readLock(), ownRead.writeLock(), ownWrite.readLock(),
        ownWrite.writeLock(), stampRead.asReadLock(), stampRead.asWriteLock(), stampWritten.asReadLock(),
        stampWritten.asWriteLock(),
    };

    static void start(String name, Runnable work) throws Exception {
        Thread thread = new Thread(() -> { work.run(); while (true) LockSupport.park(); }, name);
        thread.start();
        while (thread.getState() != Thread.State.WAITING) Thread.sleep(10);
    }

    public static void main(String[] arguments) throws Exception {
        URL[] path = {Asked.class.getProtectionDomain().getCodeSource().getLocation()};
        otherTwin = new URLClassLoader(path, null).loadClass("Asked$Twin").getConstructor().newInstance();
        objects = new Object[] {
            target, "text", 7, new ArrayList<>(), new Twin(), otherTwin, new int[0], new long[0], new int[0][],
            new int[0][][], new Object[0], new String[0], new String[0][], new List<?>[0], new Integer[0][],
        };
        for (Class<?> type : types) {
            for (int dimensions = 0; dimensions < 3; dimensions++) {
                StringBuilder answers = new StringBuilder();
                for (Object object : objects) answers.append(type.isInstance(object) ? "y" : "n");
                System.out.println("type " + type.getTypeName() + "=" + answers);
                type = java.lang.reflect.Array.newInstance(type, 0).getClass();
            }
        }
        for (int i = 0; i < huge.length; i += 2) huge[i] = i;
        huge[499_999] = huge[1000];
        System.gc();

        start("holder", () -> {
            for (Lock lock : new Lock[] {held, read.readLock(), written.writeLock(), wanted.readLock()}) lock.lock();
            stampRead.readLock();
            stampWritten.writeLock();
        });
        start("writer", () -> wanted.writeLock().lock());
        for (Lock lock : new Lock[] {own, ownRead.readLock(), ownWrite.writeLock()}) lock.lock();
        for (int i = 0; i < locks.length; i++) {
            boolean taken = locks[i].tryLock(0, TimeUnit.SECONDS);
            if (taken) locks[i].unlock();
            System.out.println("lock " + i + "=" + taken);
        }
        synchronized (fixed) {}
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
