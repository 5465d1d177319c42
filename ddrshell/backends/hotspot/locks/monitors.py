"""ObjectMonitors, which inflated locks have, and the VM's list of them."""

from collections.abc import Iterator, Mapping

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import thread_addresses
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, chain, remembered

MONITOR = "ObjectMonitor"
SYNCHRONIZER = "ObjectSynchronizer"
BLOCK_LISTS = ("gBlockList", "g_block_list")
MAX_ENTRIES = 1 << 40

# The owner of a monitor that is being deflated: -1 up to JDK 20, then 2. Neither is a thread, a stack or an id.
# runtime/objectMonitor.hpp, JDK 15 to 25.
DEFLATER_MARKERS = ((1 << 64) - 1, 2)
ANONYMOUS_OWNER = 1  # Later updates of JDK 21 export it.
# ObjectWaiter. Its handle must lead back to the virtual thread.
# Its fields _vthread and _monitor, in runtime/objectMonitor.hpp, JDK 24 and 25.
WAITER_THREAD_HANDLE, WAITER_MONITOR = 24, 32


class Monitors:
    def __init__(self, types: VmStructs, problems: Problems, objects: HotSpotObjects) -> None:
        self._memory, self._types, self.problems, self._objects = types.memory, types, problems, objects
        # Up to JDK 15 monitors come in blocks and hold their object directly.
        self._in_blocks = any(types.has(SYNCHRONIZER, name) for name in BLOCK_LISTS)

    @property
    def are_listed(self) -> bool:
        return self._in_blocks or self._types.has(SYNCHRONIZER, "_in_use_list")

    def owner_word(self, monitor: int) -> int:
        """Return the thread, stack address or id that a monitor names as its owner, or 0 if it has none."""
        word = self._memory.u64(monitor + self._types.offset(MONITOR, "_owner"))
        return 0 if word in DEFLATER_MARKERS else word

    def entries(self, monitor: int) -> int:
        """Return how often the owner has entered, as far as the monitor has counted."""
        recursions = self._types.view(MONITOR, monitor)["_recursions"]
        return bounded(recursions, MAX_ENTRIES, "the recursion count of the monitor", monitor) + 1

    def object_of(self, monitor: int) -> int:
        """Return a monitor's object, or 0 for a free monitor, a JVMTI raw monitor, or one whose object has died."""
        objects, field = self._objects, monitor + self._types.offset(MONITOR, "_object")
        return objects.from_word(self._memory.u64(field)) if self._in_blocks else objects.from_handle(field)

    def of(self, address: int, mark: int) -> int:
        """Return the monitor of an object whose mark says that it has one."""
        marks = self._objects.marks
        monitor = self.in_use().get(address) if marks.has_monitor_table else marks.pointer(mark)
        if not monitor:
            raise Damaged(f"the lock of the object at {address:#x} is inflated, but no monitor is listed", address)
        if self.object_of(monitor) != address:
            raise Damaged(f"the monitor at {monitor:#x} is not that of the object at {address:#x}", monitor)
        return monitor

    def of_waiter(self, waiter: int, virtual_thread: int) -> int:
        """Return the monitor that an unmounted virtual thread's ObjectWaiter belongs to."""
        if self._objects.from_handle(waiter + WAITER_THREAD_HANDLE) != virtual_thread:
            raise Damaged(f"the waiter at {waiter:#x} is not that of the virtual thread at {virtual_thread:#x}", waiter)
        return self._memory.u64(waiter + WAITER_MONITOR)

    @remembered
    def in_use(self) -> Mapping[int, int]:
        """Return each object's monitor, by the object's address."""
        monitors: dict[int, int] = {}
        with self.problems.guard("the list of monitors"):
            for monitor in self._listed_monitors():
                try:
                    if (address := self.object_of(monitor)) and self._is_attached(monitor, address):
                        monitors.setdefault(address, monitor)  # The newest is first, if an old one is still listed.
                except Damaged as damage:
                    # An idle monitor's object may have died in the collection that is under way.
                    if self.owner_word(monitor) or self._types.view(MONITOR, monitor)["_waiters"]:
                        self.problems.report(f"the monitor at {monitor:#x}: {damage}", damage.address)
        return monitors

    def _is_attached(self, monitor: int, address: int) -> bool:
        marks, mark = self._objects.marks, self._memory.u64(address)
        kind = marks.kind(mark)
        return kind == "marked" or (kind == "inflated" and (marks.has_monitor_table or marks.pointer(mark) == monitor))

    def _listed_monitors(self) -> Iterator[int]:
        if not self.are_listed:
            return
        types = self._types
        synchronizer = types.view(SYNCHRONIZER)
        if not self._in_blocks:
            wanted = self._wanted_by_threads()
            for monitor in chain(synchronizer.follow("_in_use_list")["_head"], self._following):
                wanted.discard(monitor)
                yield monitor
            if wanted:
                raise Damaged(f"it ends without the monitor at {min(wanted):#x}, which a thread waits for", min(wanted))
            return
        size = types.size("PaddedObjectMonitor" if types.has("PaddedObjectMonitor") else MONITOR)
        for block in chain(synchronizer[BLOCK_LISTS], self._following):
            # A block's first monitor is only its link.
            yield from range(block + size, block + size * types.constant(SYNCHRONIZER, "_BLOCKSIZE"), size)

    def _wanted_by_threads(self) -> set[int]:
        wanted = set()
        with self.problems.held_back(), self.problems.guard("the threads"):  # Their own readers report them.
            for address in thread_addresses(self._types):
                thread = self._types.view("JavaThread", address)
                wanted |= {thread["_current_pending_monitor"], thread["_current_waiting_monitor"]}
        return wanted - {0}

    def _following(self, monitor: int) -> int:
        link = self._types.offset(MONITOR, "_next_om", "FreeNext")
        return self._memory.u64(monitor + link) & ~1  # JDK 15 locks a link with its lowest bit.
