import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import sun.misc.Unsafe;

/** Ends in the way that its first argument names. The second is its JNI library, or a secret to leave about. */
public class Dies {
    static final long NOWHERE = 0x4560;
    static final List<Object> hoard = new ArrayList<>();
    static Unsafe unsafe;
    static volatile int sink;

    static native void overflow();

    static native void crashInForeignThread();

    static int peek(long address, Object held) {
        return unsafe.getInt(address) + held.hashCode();
    }

    static int length(int[] array) {
        return array.length;
    }

    /** Two threads deadlock on strings, so that the locks' own text is secret. */
    static void deadlock(String secret) throws Exception {
        String first = secret + " <b>one</b>", second = secret + " two";
        Thread[] threads = {locker("<i>" + secret, first, second), locker("other", second, first)};
        for (Thread thread : threads) {
            thread.start();
        }
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.BLOCKED) {
                Thread.sleep(10);
            }
        }
    }

    static final java.util.concurrent.Phaser bothHold = new java.util.concurrent.Phaser(2);

    static Thread locker(String name, Object outer, Object inner) {
        return new Thread(() -> {
            synchronized (outer) {
                bothHold.arriveAndAwaitAdvance();
                synchronized (inner) {
                    sink++;
                }
            }
        }, name);
    }

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        switch (arguments[0]) {
            case "heap":
                while (true) {
                    hoard.add(new long[8192]);
                }
            case "native":
                for (int count = 0; count < 2000; count++) {
                    Thread thread = new Thread(() -> java.util.concurrent.locks.LockSupport.park());
                    thread.setDaemon(true);
                    thread.start();
                }
                break;
            case "overflow":
                System.load(arguments[1]);
                overflow();
                break;
            case "foreign":
                System.load(arguments[1]);
                crashInForeignThread();
                break;
            case "free":
                unsafe.freeMemory(unsafe.allocateMemory(64) + 1);
                break;
            case "exception":
                throw new IllegalStateException(arguments[1]);
            case "unsafe":
                deadlock(arguments[1]);
                hoard.add(arguments[1] + new String(new char[4 << 20]));
                long good = unsafe.allocateMemory(8);
                for (int round = 0; round < 100_000; round++) {
                    sink += peek(good, arguments[1]);
                }
                sink += peek(NOWHERE, arguments[1]);
                break;
            case "handled":
                // Compiled code meets null through a SIGSEGV that the VM handles.
                for (int round = 0; round < 100_000; round++) {
                    sink += length(new int[1]);
                }
                try {
                    sink += length(null);
                } catch (NullPointerException expected) {
                    // In JDK 8 safepoints stop running threads through such signals too.
                    for (int count = 0; count < 4; count++) {
                        new Thread(() -> {
                            while (true) {
                                sink += (int) StrictMath.cos(sink);
                            }
                        }).start();
                    }
                    for (int round = 0; round < 60; round++) {
                        Thread.sleep(1);
                        Thread.getAllStackTraces();
                    }
                    System.out.println("ready");
                    Thread.sleep(Long.MAX_VALUE);
                }
        }
    }
}
