"""What the VMs' sources say of their fields and their type tables do not. The two VMs share none of these names.

Only the association is kept here. Every value comes from the dump, and a name that the dump lacks is not shown.
"""

from typing import NamedTuple


class CNames(NamedTuple):
    """The constants of `scope` that match `pattern`."""

    scope: str
    pattern: str
    bits: int = 0  # for flags, the bits that they may have; 0 for an enum


ALL = (1 << 64) - 1
_ACCESS = "Public|Private|Protected|Static|Final"
_METHOD = "Synchronized|Bridge|VarArgs|Native|Abstract|Strict|Synthetic"
_FIELD = "Volatile|Transient|Synthetic|Enum"
_CLASS = "Super|Interface|Abstract|Synthetic|Annotation|Enum"
_RAM_CLASS = "RAMArray|HasBeenOverridden|OwnableSynchronizer|HasJDBCNatives|GCSpecial|Continuation|HotSwappedOut|Dying"
_THREAD_FLAGS = CNames("J9AbstractThread", "J9THREAD_FLAG_.*", ALL)
_MONITOR_FLAGS = CNames("J9ThreadAbstractMonitor", "J9THREAD_MONITOR_(?!SPINLOCK).*", ALL)

# By "Owner.field", or by the name of the field's type.
NAMED = {
    "J9VMThread.publicFlags": CNames("J9Consts", "J9_PUBLIC_FLAGS_.*", ALL),
    "J9VMThread.privateFlags": CNames("J9Consts", "J9_PRIVATE_FLAGS_.*", ALL),
    "J9VMThread.privateFlags2": CNames("J9Consts", "J9_PRIVATE_FLAGS2_.*", ALL),
    "J9JavaVM.runtimeFlags": CNames("J9Consts", "J9_RUNTIME_(?!STATE).*", ALL),
    "J9JavaVM.extendedRuntimeFlags": CNames("J9Consts", "J9_EXTENDED_RUNTIME_.*", ALL),
    "J9JavaVM.extendedRuntimeFlags2": CNames("J9Consts", "J9_EXTENDED_RUNTIME2_.*", ALL),
    "J9JavaVM.extendedRuntimeFlags3": CNames("J9Consts", "J9_EXTENDED_RUNTIME3_.*", ALL),
    "J9StackWalkState.flags": CNames("J9Consts", "J9_STACKWALK_(?!RC_|STOP_|KEEP_|SLOT_TYPE).*", ALL),
    "J9Thread.flags": _THREAD_FLAGS,
    "J9AbstractThread.flags": _THREAD_FLAGS,
    "J9ThreadMonitor.flags": _MONITOR_FLAGS,
    "J9ThreadAbstractMonitor.flags": _MONITOR_FLAGS,
    "J9MemorySegment.type": CNames("J9MemorySegment", "MEMORY_TYPE_.*", ALL),
    "J9ClassLoader.flags": CNames("J9ClassLoader", "J9CLASSLOADER_(?!CLASSLOADEROBJECT).*", ALL),
    "J9Class.classFlags": CNames("J9JavaClassFlags", "J9Class.*", ALL),
    "J9Class.classDepthAndFlags": CNames(
        "J9JavaAccessFlags", f"J9AccClass({_RAM_CLASS}|FinalizeNeeded|Cloneable)", ALL << 16
    ),
    "J9Class.initializeStatus": CNames("J9ClassInitFlags", "J9ClassInit.*"),
    "J9ROMClass.modifiers": CNames("J9JavaAccessFlags", f"J9Acc({_ACCESS}|{_CLASS}|ClassArray)", ALL),
    "J9ROMMethod.modifiers": CNames("J9JavaAccessFlags", f"J9Acc({_ACCESS}|{_METHOD}|MethodHas.*)", ALL),
    "J9ROMFieldShape.modifiers": CNames("J9JavaAccessFlags", f"J9Acc({_ACCESS}|{_FIELD})", ALL),
    "JavaThreadState": CNames("", "_thread_.*"),
    "ThreadState": CNames(
        "", "ALLOCATED|INITIALIZED|RUNNABLE|(MONITOR|CONDVAR|OBJECT)_WAIT|BREAKPOINTED|SLEEPING|ZOMBIE"
    ),
    "BasicType": CNames("", "T_[A-Z]+"),
    "CompLevel": CNames("", "CompLevel_(none|simple|limited_profile|full_.*)"),
    "CodeBlobKind": CNames("CodeBlobKind", "(?!Number_).*"),
    "InstanceKlass._init_state": CNames(
        "InstanceKlass", "allocated|loaded|linked|being_(linked|initialized)|fully_initialized|initialization_error"
    ),
    "JavaThread::TerminatedTypes": CNames("JavaThread", "_not_terminated|_thread_(exiting|terminated)|_vm_exited"),
    "ShenandoahHeapRegion::RegionState": CNames("ShenandoahHeapRegion", "_.*"),
    "BarrierSet::Name": CNames("BarrierSet", ".*"),
}
# Sizes, masks and limits share a prefix with the flags and enumerators that they are about.
NOT_A_VALUE = r"(?i).*(_MASK|Mask|_SHIFT|_ANY|_BITS)$"

# How a field of each type holds a Java object: in a word, as the heap does, or in a word that it points to.
OBJECTS = {
    **dict.fromkeys(("J9Object*", "J9IndexableObject*", "j9object_t", "oop", "objArrayOop", "typeArrayOop"), "object"),
    **dict.fromkeys(("fj9object_t", "narrowOop"), "compressed"),
    **dict.fromkeys(("OopHandle", "WeakHandle"), "handle"),
}
HEADER_CLASSES = {"j9objectclass_t", "narrowKlass", "oopDesc._metadata._klass"}
# vmStructs uses these names for fields, and describes the layout under another.
SAME_LAYOUT = {"Array<InstanceKlass*>": "Array<Klass*>", "Array<jushort>": "Array<u2>"}
REFERENCE_SIZED = {"j9objectmonitor_t"}
# Pointers whose low bits are flags, and the alignment that leaves room for them.
TAGGED = {"J9Method.constantPool": 16, "J9Class*": 256}
# Structures that are text: the field with the length, and the field where the bytes start.
TEXTS = {"J9UTF8": ("length", "data"), "Symbol": ("_length", "_body")}
# The fields to follow from a structure to its name.
NAME_PATHS = {
    "J9ROMClass": ("className",),
    "J9ThreadMonitor": ("name",),
    "J9VMThread": ("omrVMThread", "threadName"),
}
# The blob spells `char` as U8, so these are text only where the bytes read as text.
CHARACTERS = {"char", "U8"}
