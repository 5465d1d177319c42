"""The monitors that a frame has entered."""

from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import PhysicalFrame
from ddrshell.layout.types import Struct
from ddrshell.model.classes import NATIVE, STATIC, SYNCHRONIZED, JavaMethod
from ddrshell.model.threads import MAX_FRAMES, FrameLock, How
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

# J9_REDIRECTED_REFERENCE in oti/j9.h, OpenJ9 0.46 to 0.59.
REDIRECTED = 1


class Record(NamedTuple):
    address: int
    object: int
    entries: int


class MonitorRecords:
    """The interpreter's records of `monitorenter`, each of which names its frame by its depth in the stack."""

    def __init__(self, vm: "OpenJ9", owner: Struct, thread_name: str) -> None:
        self._problems, self._thread_name = vm.problems, thread_name
        self._memory = vm.memory
        self._by_depth: dict[int, list[Record]] = {}
        self.two_stacks = False  # The records not yet claimed are of a virtual thread and of its carrier.
        if not owner.has("monitorEnterRecords"):
            return

        def view(address: int) -> Struct:
            return vm.types.view("J9MonitorEnterRecord", address)

        with vm.problems.guard(f"the monitor records of {thread_name}"):
            for address in chain(owner["monitorEnterRecords"], lambda node: view(node)["next"]):
                record = view(address)
                count = bounded(record["dropEnterCount"], MAX_FRAMES, "the entry count", address)
                self._by_depth.setdefault(record["arg0EA"], []).append(Record(address, record["object"], count))

    def claim(self, frame: PhysicalFrame, depth: int) -> list[int]:
        """The objects that one frame has entered, once for each entry, the oldest first."""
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
    """Where a JNI argument is now: when a stack grows, C code's handles keep pointing into the old one."""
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
    """Compiled code that calls out to a synchronized native has taken the lock in its own frame."""
    if ~method.modifiers & (SYNCHRONIZED | NATIVE) or frame.kind == "call-out":
        return []
    if method.modifiers & STATIC:
        return [FrameLock(method.owner.mirror, "synchronized method")]
    return [_lock(layout, extent, layout.memory.u64(object_slot(layout, frame, frame.arg0)), "synchronized method")]


def compiled_locks(layout: StackLayout, extent: range, slots: list[int], method: JavaMethod) -> list[FrameLock]:
    """A map does not say which of a method's monitors is the method's own, so the object's class tells."""
    locked = [layout.vm.objects.current(address) for address in map(layout.memory.u64, slots) if address]
    locks = [_lock(layout, extent, address, "bytecode") for address in locked]
    if locks and method.modifiers & SYNCHRONIZED:
        # After a loop transfer, the method's own monitor may not be in the map at all.
        own = next((index for index, address in enumerate(locked) if can_be_own(layout, method, address)), None)
        if own is not None:
            locks.insert(0, locks.pop(own)._replace(how="synchronized method"))
    return locks


def can_be_own(layout: StackLayout, method: JavaMethod, address: int) -> bool:
    """Whether a synchronized method may have locked this. The versions of a redefined class share one mirror."""
    if method.modifiers & STATIC:
        return address == method.owner.mirror
    try:
        return any(each.mirror == method.owner.mirror for each in layout.vm.objects.class_of(address).lineage)
    except Damaged:
        return False


def _lock(layout: StackLayout, extent: range, address: int, how: How) -> FrameLock:
    """An object that the compiler put on the stack is one that no other thread can contend for."""
    if address in extent:
        return FrameLock(0, how, eliminated=True)
    return FrameLock(layout.vm.objects.current(address), how)
