package gov.nasa.jpf.vm;

/** Has the names of the classes and fields that the view reads. Its bits differ from Java PathFinder's on purpose. */
class StandIn {
    static ElementInfo account, earlier, text, numbers, statics, broken;

    static ElementInfo make(ElementInfo made, int reference, ClassInfo type, Fields fields) {
        made.objRef = reference;
        made.ci = type;
        made.fields = fields;
        (made instanceof StaticElementInfo ? type.classLoader.statics : VM.vm.ss.ks.heap).elementInfos.data[reference] = made;
        return made;
    }

    public static void main(String[] arguments) throws Exception {
        ThreadInfo[] threads = VM.vm.ss.ks.threads.threads = new ThreadInfo[] {
            new ThreadInfo(0, "owner", State.RUNNING), new ThreadInfo(1, "late", State.BLOCKED),
            new ThreadInfo(2, "patient", State.TIMEOUT_WAITING), new ThreadInfo(3, "woken", State.NOTIFIED),
        };
        ClassInfo base = new ClassInfo("bank.Base", null, new FieldInfo("open", "Z", 0));
        ClassInfo type = new ClassInfo("bank.Account", base, new FieldInfo("cents", "J", 1), new FieldInfo("rate", "D", 3),
            new FieldInfo("grade", "C", 5), new FieldInfo("name", "Ljava/lang/String;", 6), new FieldInfo("fee", "F", 7));
        type.sFields = new FieldInfo[] {new FieldInfo("opened", "I", 0)};
        long cents = -5_000_000_000L, rate = Double.doubleToLongBits(0.1);
        NamedFields values = new NamedFields(
            1, (int) (cents >> 32), (int) cents, (int) (rate >> 32), (int) rate, 'A', 2, Float.floatToIntBits(1.5f));
        earlier = make(new DynamicElementInfo(), 1, type, values);
        account = make(new DynamicElementInfo(), 1, type, values);
        account.attributes = 3 << 8 | ElementInfo.ATTR_SHARED | ElementInfo.ATTR_CONSTRUCTED | ElementInfo.ATTR_LIVE_BIT;
        for (int at = 0; at < type.iFields.length; at++) type.iFields[at].fieldIndex = at + 1;
        account.attributes |= ElementInfo.ATTR_EXPOSED;
        account.sid = 77;
        account.fLockInfo = new Object[] {new NoLock(), new SingleLock()};
        values.objectAttr = "tainted";
        values.fieldAttrs = new Object[] {null, null, "symbolic"};
        account.referencingThreads = new TidSet();
        earlier.monitor = account.monitor;
        account.monitor.lockingThread = threads[0];
        account.monitor.lockCount = 2;
        account.monitor.lockedThreads = new ThreadInfo[] {threads[1], threads[2], threads[3]};
        ClassInfo string = new ClassInfo("java.lang.String", null, new FieldInfo("value", "[B", 0), new FieldInfo("coder", "B", 1));
        text = make(new DynamicElementInfo(), 2, string, new NamedFields(3, 0));
        numbers = make(new DynamicElementInfo(), 3, new ClassInfo("[B", null), new ByteArrayFields());
        statics = make(new StaticElementInfo(), 1, type, new NamedFields(41));
        broken = make(new DynamicElementInfo(), 4, type, new NamedFields(1));
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}

abstract class ElementInfo {
    static final int ATTR_PINDOWN_MASK = 0xf00, ATTR_IS_FROZEN = 1, ATTR_IMMUTABLE = 2, ATTR_CONSTRUCTED = 4;
    static final int ATTR_SHARED = 8, ATTR_IS_MARKED = 16, ATTR_LIVE_BIT = 0x80000000;
    static final int ATTR_FINALIZED = 32, ATTR_EXPOSED = 64, ATTR_FREEZE_SHARED = 128;
    Object[] fLockInfo;
    ClassInfo ci;
    Fields fields;
    Monitor monitor = new Monitor();
    TidSet referencingThreads;
    int objRef, attributes, sid;
}

class DynamicElementInfo extends ElementInfo {}
class StaticElementInfo extends ElementInfo {}
abstract class Fields { Object objectAttr; Object[] fieldAttrs; }
class SingleLock { int lockRef = 2, remainingChecks = 3; }
class NoLock {}
abstract class ArrayFields extends Fields {}
class ByteArrayFields extends ArrayFields { byte[] values = {'Z', 'o', (byte) 0xc3, (byte) 0xab}; }
class NamedFields extends Fields { int[] values; NamedFields(int... given) { values = given; } }
class Monitor { ThreadInfo lockingThread; int lockCount; ThreadInfo[] lockedThreads = {}; }
class TidSet { int size = 2; int[] elements = {1, 9, 0, 0}; }
enum State { RUNNING, BLOCKED, TIMEOUT_WAITING, NOTIFIED }
class ThreadData { String name; State state; }
class Vector { Object[] data = new Object[8]; }
class Table { Vector elementInfos = new Vector(); boolean liveBitValue = true; }
class ClassLoaderInfo { Table statics = new Table(); }
class ThreadList { ThreadInfo[] threads; }
class KernelState { Table heap = new Table(); ThreadList threads = new ThreadList(); }
class SystemState { KernelState ks = new KernelState(); }
class VM { static VM vm = new VM(); SystemState ss = new SystemState(); }

class ThreadInfo {
    int id;
    ThreadData threadData = new ThreadData();
    ThreadInfo(int number, String name, State state) { id = number; threadData.name = name; threadData.state = state; }
}

class FieldInfo {
    String name, signature;
    int storageOffset, fieldIndex;
    FieldInfo(String called, String type, int slot) { name = called; signature = type; storageOffset = slot; }
}

class ClassInfo {
    String name;
    ClassInfo superClass;
    FieldInfo[] iFields, sFields = {};
    ClassLoaderInfo classLoader = new ClassLoaderInfo();
    ClassInfo(String called, ClassInfo parent, FieldInfo... own) { name = called; superClass = parent; iFields = own; }
}
