"""OpenJ9's object monitors: lock words, the monitor tables, and each thread's records of what it entered."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from ddrshell.backends.openj9.locks.exclusive_access import world_stop
from ddrshell.backends.openj9.locks.lock_words import LockWord, decode_lock_word
from ddrshell.backends.openj9.locks.mutexes import mutexes
from ddrshell.backends.openj9.pools import hash_table_entries
from ddrshell.backends.openj9.threads.states import ThreadFlags
from ddrshell.layout.types import Struct
from ddrshell.model.locks import Initialisation, Locks, LockState, MonitorRecord, Mutex, Wait, WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain, remembered

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

ListName = Literal["ordinary", "JNI"]
RECORD_LISTS: dict[ListName, str] = {"ordinary": "monitorEnterRecords", "JNI": "jniMonitorEnterRecords"}
INITIALISATION_LOCK = "java.lang.J9VMInternals$ClassInitializationLock"
INITIALISATION_STATES = 0xFF  # J9ClassInitStatusMask in oti/j9consts.h; OpenJ9 0.46 to 0.59.
MAX_ENTRIES = (1 << 31) - 1

# In place of a monitor's owner while that is an unmounted virtual thread, which the monitor must then name.
# J9_OBJECT_MONITOR_OWNER_DETACHED, as util/thrinfo.c tests it; OpenJ9 0.59.
DETACHED_OWNER = 1


class OpenJ9Locks(Locks):
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm, self.types, self.problems = vm, vm.types, vm.problems

    def state(self, address: int) -> LockState:
        word = self._lock_word(address)
        if word.kind == "inflated":
            return self._inflated_state(address, self.types.view("J9ObjectMonitor", word.pointer))
        if not word.pointer:
            return LockState(word.kind)
        owner = self._holder(self._by_address().get(word.pointer), address)
        return LockState(word.kind, owner, word.entries, lost_owner=None if owner else word.pointer)

    def awaited(self, thread: JavaThread) -> Wait | None:
        running = self._running(thread)
        if running is None:
            return self._awaited_unmounted(thread) if thread.virtual else None
        flags = ThreadFlags(running)
        if not (flags.public("THREAD_BLOCKED") or flags.public("THREAD_WAITING")):
            return None
        target = self.vm.objects.current(running["blockingEnterObject"] or self._object_under(flags.os_thread))
        # The public flags are set before the monitor is given up, and cleared after it is taken.
        if not target or self._owns(thread, target):
            return None
        notified = flags.os("BLOCKED") or not flags.os("WAITING")
        return Wait("blocked" if flags.public("THREAD_BLOCKED") or notified else "waiting", target)

    def initialisation_awaited(self, thread: JavaThread) -> Initialisation | None:
        """A class's status is the thread that initialises it, with a state in the low bits."""
        wait, objects = self.awaited(thread), self.vm.objects
        if wait is None or wait.relation != "waiting" or objects.class_of(wait.object).name != INITIALISATION_LOCK:
            return None
        java_class = JavaObject(objects, wait.object).required("theClass").mirrored_class
        if java_class is None:
            return None
        status = self.types.view("J9Class", java_class.address)["initializeStatus"]
        running = self._by_address().get(status & ~INITIALISATION_STATES)
        return Initialisation(java_class, running and (self.vm.threads.mounted_on(running) or running))

    def entered_outside_frames(self, thread: JavaThread) -> Mapping[int, int]:
        counts: Counter[int] = Counter()
        for record in self._records(thread, "JNI"):
            counts[record.object] += record.count
        return counts

    def possibly_held(self, thread: JavaThread) -> Iterable[int]:
        """The interpreter records every entry, but the compiler's maps of monitors can be turned off."""
        in_frames = []
        with self.problems.guard(f"the objects in the compiled frames of {thread.name}"):
            for address in self.vm.threads.objects_in_compiled_frames(thread):
                in_frames.append(address)
        return [*self._inflated_by_owner().get(thread, ()), *filter(self._is_locked, in_frames)]

    def entries_by(self, vm_thread: Struct, address: int) -> int:
        """How often the code on this J9VMThread has entered the object, by its lock word."""
        word = self._lock_word(address)
        if word.kind != "inflated":
            return word.entries if word.pointer == vm_thread.address else 0
        monitor = self.types.view("J9ObjectMonitor", word.pointer).follow("monitor")
        is_own = self.vm.objects.current(monitor["userData"]) == address
        return monitor["count"] if is_own and monitor["owner"] == vm_thread["osThread"] else 0

    def entries_by_frames(self, vm_thread: Struct, address: int) -> int:
        """Without those that it made through JNI."""
        if entries := self.entries_by(vm_thread, address):
            entries -= sum(record.count for record in self._walk_records(vm_thread, "JNI") if record.object == address)
        return entries

    def records(self, thread: JavaThread) -> Sequence[MonitorRecord]:
        return [record for name in RECORD_LISTS for record in self._records(thread, name)]

    @remembered
    def inflated(self) -> Sequence[int]:
        """The tables also hold monitors that have deflated, and those of contended flat locks."""
        found = []
        for address, monitor in self._monitors().items():
            with self.problems.guard(f"the object of the monitor at {monitor.address:#x}"):
                if self._lock_word(address).kind == "inflated":
                    found.append(address)
        return found

    def mutexes(self) -> Sequence[Mutex]:
        return mutexes(self.vm, self._by_os_thread())

    def world_stop(self) -> WorldStop | None:
        return world_stop(self.vm)

    def _owns(self, thread: JavaThread, address: int) -> bool:
        with self.problems.guard(f"the lock of {address:#x}"):
            return self.state(address).owner is thread
        return False

    def _is_locked(self, address: int) -> bool:
        with suppress(Damaged):  # A frame with no map yields words that are no objects.
            return bool(self._lock_word(address).entries)
        return False

    @remembered
    def _inflated_by_owner(self) -> dict[JavaThread | None, list[int]]:
        found: dict[JavaThread | None, list[int]] = {}
        for address in self.inflated():
            with self.problems.guard(f"the monitor of {address:#x}"):
                found.setdefault(self.state(address).owner, []).append(address)
        return found

    def _lock_word(self, address: int) -> LockWord:
        offset = self.vm.objects.class_of(address).lock_offset
        if offset is not None:
            word = self.vm.objects.read_word(address + offset)
        elif monitor := self._monitors().get(address):
            word = self.vm.objects.read_word(monitor.address_of("alternateLockword"))
        else:
            word = 0
        return decode_lock_word(word, self.types.constants("J9Object"))

    def _inflated_state(self, address: int, object_monitor: Struct) -> LockState:
        monitor = object_monitor.follow("monitor")
        if self.vm.objects.current(monitor["userData"]) != address:
            message = f"the lock word of {address:#x} leads to {monitor.address:#x}, which is not its monitor"
            raise Damaged(message, monitor.address)
        holder = monitor["owner"]
        if not holder:
            return LockState("inflated", address=object_monitor.address)
        if holder == DETACHED_OWNER and object_monitor.has("ownerContinuation"):
            virtual = self.vm.objects.current(object_monitor.follow("ownerContinuation")["vthread"])
            owner = self._virtual_by_object().get(virtual)
        else:
            owner = self._holder(self._by_os_thread().get(holder), address)
        return LockState("inflated", owner, monitor["count"], object_monitor.address, None if owner else holder)

    def _holder(self, thread: JavaThread | None, address: int) -> JavaThread | None:
        """A lock names the carrier, whether that or the virtual thread on it made the entry."""
        mounted = thread and self.vm.threads.mounted_on(thread)
        if thread is None or mounted is None:
            return thread
        own = any(lock.object == address for frame in self.vm.threads.frames(thread) for lock in frame.locks)
        return thread if own else mounted

    def _running(self, thread: JavaThread) -> Struct | None:
        """The J9VMThread that runs the thread's code; None for an unmounted one, or a carrier that is lent out."""
        if thread.virtual:
            return self.types.view("J9VMThread", thread.carrier.address) if thread.carrier else None
        return None if self.vm.threads.mounted_on(thread) else self.types.view("J9VMThread", thread.address)

    def _suspended(self, thread: JavaThread) -> Struct:
        """The J9VMContinuation that holds the stack of a thread that is not running."""
        if not thread.virtual:
            return self.types.view("J9VMThread", thread.address).follow("currentContinuation")
        return self.vm.threads.continuation_of(thread)

    def _awaited_unmounted(self, thread: JavaThread) -> Wait | None:
        """From Java 24, a virtual thread leaves its carrier while it waits for a monitor."""
        if not self.types.has("J9VMContinuation", "objectWaitMonitor"):
            return None
        if thread.state != "BLOCKED" and thread.activity != "in Object.wait":
            return None
        blocker = JavaObject(self.vm.objects, thread.object).required("cont").reference("blocker")
        if blocker is None:
            message = f"{thread.name} is {thread.state}, but its continuation names no monitor"
            self.problems.report(message, thread.object)
            return None
        return Wait("blocked" if thread.state == "BLOCKED" else "waiting", blocker.address)

    def _object_under(self, os_thread: Struct) -> int:
        monitor = os_thread.follow("monitor", as_type="J9ThreadAbstractMonitor") if os_thread else None
        of_object = self.types.constant("J9ThreadAbstractMonitor", "J9THREAD_MONITOR_OBJECT")
        return monitor["userData"] if monitor and (monitor["flags"] & of_object) == of_object else 0

    def _records(self, thread: JavaThread, name: ListName) -> list[MonitorRecord]:
        found = []
        with self.problems.guard(f"the {name} monitor records of {thread.name}"):
            for record in self._walk_records(self._running(thread) or self._suspended(thread), name):
                found.append(record)
        return found

    def _walk_records(self, holder: Struct, name: ListName) -> Iterator[MonitorRecord]:
        if not (holder and holder.has(RECORD_LISTS[name])):
            return
        view = self.types.view
        for address in chain(holder[RECORD_LISTS[name]], lambda record: view("J9MonitorEnterRecord", record)["next"]):
            record = view("J9MonitorEnterRecord", address)
            target = self.vm.objects.current(record["object"])
            if not self.vm.objects.regions.contains(target):
                raise Damaged(f"the record at {address:#x} names {target:#x}, which is not on the heap", address)
            count = bounded(record["dropEnterCount"], MAX_ENTRIES, "the entry count of the record", address)
            # Stacks move when they grow, so the frame is kept as a distance from the stack's end.
            frame = holder.follow("stackObject")["end"] - record["arg0EA"] if record["arg0EA"] else None
            yield MonitorRecord(name, address, record.address_of("object"), target, count, frame)

    @remembered
    def _monitors(self) -> dict[int, Struct]:
        """The J9ObjectMonitor of each object that has one."""
        found = {}
        view, entry = self.types.view, "J9MonitorTableListEntry"
        with self.problems.guard("the list of monitor tables"):
            for link in chain(self.vm.java_vm["monitorTableList"], lambda address: view(entry, address)["next"]):
                table = view(entry, link).follow("monitorTable")
                with self.problems.guard(f"the monitor table at {table.address:#x}"):
                    for address in hash_table_entries(table):
                        with self.problems.guard(f"the monitor at {address:#x}"):
                            monitor = view("J9ObjectMonitor", address)
                            found[self.vm.objects.current(monitor.follow("monitor")["userData"])] = monitor
        return found

    @remembered
    def _by_address(self) -> dict[int, JavaThread]:
        return {thread.address: thread for thread in self.vm.threads.platform()}

    @remembered
    def _by_os_thread(self) -> dict[int, JavaThread]:
        found = {}
        for thread in self.vm.threads.platform():
            with self.problems.guard(f"the native thread of {thread.name}"):
                found[self.types.view("J9VMThread", thread.address)["osThread"]] = thread
        return found

    @remembered
    def _virtual_by_object(self) -> dict[int, JavaThread]:
        return {thread.object: thread for thread in self.vm.threads.virtual()}
