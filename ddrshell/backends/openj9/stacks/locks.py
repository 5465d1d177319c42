"""The monitors that a frame has entered."""

from typing import NamedTuple

from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import PhysicalFrame
from ddrshell.layout.types import Struct
from ddrshell.model.classes import NATIVE, STATIC, SYNCHRONIZED, JavaMethod
from ddrshell.model.threads import MAX_FRAMES, FrameLock, How
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD

# J9_REDIRECTED_REFERENCE in oti/j9.h, OpenJ9 0.46 to 0.59.
REDIRECTED = 1


class MonitorEnterRecord(NamedTuple):
    address: int
    object: int
    entries: int


class MonitorRecords:
    """The interpreter's records of `monitorenter`, each of which names its frame by its depth in the stack."""

    def __init__(self, owner: Struct, thread_name: str, problems: Problems) -> None:
        self._problems, self._thread_name, self._memory = problems, thread_name, owner.types.memory
        self._by_depth: dict[int, list[MonitorEnterRecord]] = {}
        self.two_stacks = False  # The records not yet claimed are of a virtual thread and of its carrier.
        if owner.has("monitorEnterRecords"):
            with problems.guard(f"the monitor records of {thread_name}"):
                for record in owner.follow("monitorEnterRecords", as_type="J9MonitorEnterRecord").linked("next"):
                    count = bounded(record["dropEnterCount"], MAX_FRAMES, "the entry count", record.address)
                    entry = MonitorEnterRecord(record.address, record["object"], count)
                    self._by_depth.setdefault(record["arg0EA"], []).append(entry)

    def claim(self, frame: PhysicalFrame, depth: int) -> list[int]:
        """Take the objects that one frame has entered, once for each entry, the oldest first."""
        records = self._by_depth.pop(depth, [])
        if records and self.two_stacks:  # Both may have a frame this deep. A block keeps its object in a local.
            held = self._memory.words(frame.bp + WORD, (frame.arg0 - frame.bp) // WORD)
            self._by_depth[depth] = [record for record in records if record.object not in held]
            records = [record for record in records if record.object in held]
        return [record.object for record in reversed(records) for _ in range(record.entries)]

    def report_unclaimed(self) -> None:
        for records in self._by_depth.values():
            for address, locked, _ in records:
                self._problems.report(f"{self._thread_name} entered {locked:#x} in a frame that was not found", address)


def object_slot(layout: StackLayout, frame: PhysicalFrame, slot: int) -> int:
    """Return where a JNI argument is now: when a stack grows, C code's handles keep pointing into the old one."""
    word = layout.memory.u64(slot)
    return word & ~REDIRECTED if frame.flags & layout.redirected and word & REDIRECTED else slot


def interpreted_locks(
    layout: StackLayout, extent: range, frame: PhysicalFrame, method: JavaMethod, records: MonitorRecords
) -> list[FrameLock]:
    locks = [_lock(layout, extent, locked, "bytecode") for locked in records.claim(frame, extent.stop - frame.arg0)]
    if method.modifiers & SYNCHRONIZED:
        locks.insert(0, _lock(layout, extent, layout.memory.u64(frame.bp + WORD), "synchronized method"))
    return locks


def native_locks(layout: StackLayout, extent: range, frame: PhysicalFrame, method: JavaMethod) -> list[FrameLock]:
    """Return a synchronized native's lock, unless compiled code called out and so took it in its own frame."""
    if ~method.modifiers & (SYNCHRONIZED | NATIVE) or frame.kind == "call-out":
        return []
    if method.modifiers & STATIC:
        return [FrameLock(method.owner.mirror, "synchronized method")]
    return [_lock(layout, extent, layout.memory.u64(object_slot(layout, frame, frame.arg0)), "synchronized method")]


def compiled_locks(layout: StackLayout, extent: range, slots: list[int], method: JavaMethod) -> list[FrameLock]:
    """Return the locks in these slots. Only the object's class tells which is a synchronized method's own."""
    locked = [layout.objects().current(address) for address in map(layout.memory.u64, slots) if address]
    locks = [_lock(layout, extent, address, "bytecode") for address in locked]
    if locks and method.modifiers & SYNCHRONIZED:
        # After a loop transfer, the method's own monitor may not be in the map at all.
        own = next((index for index, address in enumerate(locked) if can_be_own(layout, method, address)), None)
        if own is not None:
            locks.insert(0, locks.pop(own)._replace(how="synchronized method"))
    return locks


def can_be_own(layout: StackLayout, method: JavaMethod, address: int) -> bool:
    """Return whether a synchronized method may have locked this. The versions of a redefined class share one mirror."""
    if method.modifiers & STATIC:
        return address == method.owner.mirror
    try:
        return any(each.mirror == method.owner.mirror for each in layout.objects().class_of(address).lineage)
    except Damaged:
        return False


def _lock(layout: StackLayout, extent: range, address: int, how: How) -> FrameLock:
    """Return an object's lock. No other thread can contend for one that the compiler put on the stack."""
    if address in extent:
        return FrameLock(0, how, eliminated=True)
    return FrameLock(layout.objects().current(address), how)
