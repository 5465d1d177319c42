"""OpenJ9's object monitors, and the Java threads that own them or wait for them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from ddrshell.backends.openj9.locks.exclusive_access import world_stop
from ddrshell.backends.openj9.locks.monitors import RECORD_LISTS, ListName, Monitors
from ddrshell.backends.openj9.locks.mutexes import mutexes
from ddrshell.backends.openj9.structures import vm_thread_of
from ddrshell.backends.openj9.threads.service import OpenJ9Threads
from ddrshell.backends.openj9.threads.states import ThreadFlags
from ddrshell.layout.types import Struct
from ddrshell.model.locks import Initialisation, Locks, LockState, MonitorRecord, Mutex, Wait, WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import remembered
from ddrshell.target.process import Target

INITIALISATION_LOCK = "java.lang.J9VMInternals$ClassInitializationLock"
INITIALISATION_STATES = 0xFF  # J9ClassInitStatusMask in oti/j9consts.h; OpenJ9 0.46 to 0.59.

# In place of a monitor's owner while that is an unmounted virtual thread, which the monitor must then name.
# J9_OBJECT_MONITOR_OWNER_DETACHED, as util/thrinfo.c tests it; OpenJ9 0.59.
DETACHED_OWNER = 1


class OpenJ9Locks(Locks):
    def __init__(self, monitors: Monitors, threads: OpenJ9Threads, target: Target) -> None:
        self._monitors, self._threads, self._objects, self._target = monitors, threads, monitors.objects, target
        self._java_vm, self.types, self.problems = monitors.java_vm, monitors.java_vm.types, threads.problems

    def state(self, address: int) -> LockState:
        word = self._monitors.lock_word(address)
        if word.kind == "inflated":
            return self._inflated_state(address, self.types.view("J9ObjectMonitor", word.pointer))
        if not word.pointer:
            return LockState(word.kind)
        owner = self._holder(self._threads.by_address().get(word.pointer), address)
        return LockState(word.kind, owner, word.entries, lost_owner=None if owner else word.pointer)

    def awaited(self, thread: JavaThread) -> Wait | None:
        running = self._running(thread)
        if running is None:
            return self._awaited_unmounted(thread) if thread.virtual else None
        flags = ThreadFlags(running)
        if not (flags.public("THREAD_BLOCKED") or flags.public("THREAD_WAITING")):
            return None
        target = self._objects().current(running["blockingEnterObject"] or self._object_under(flags.os_thread))
        # The public flags are set before the monitor is given up, and cleared after it is taken.
        if not target or self._owns(thread, target):
            return None
        notified = flags.os("BLOCKED") or not flags.os("WAITING")
        return Wait("blocked" if flags.public("THREAD_BLOCKED") or notified else "waiting", target)

    def initialisation_awaited(self, thread: JavaThread) -> Initialisation | None:
        # A class's status is the thread that initialises it, with a state in the low bits.
        wait, objects = self.awaited(thread), self._objects()
        if wait is None or wait.relation != "waiting" or objects.class_of(wait.object).name != INITIALISATION_LOCK:
            return None
        java_class = JavaObject(objects, wait.object).required("theClass").mirrored_class
        if java_class is None:
            return None
        status = self.types.view("J9Class", java_class.address)["initializeStatus"]
        running = self._threads.by_address().get(status & ~INITIALISATION_STATES)
        return Initialisation(java_class, running and (self._threads.mounted_on(running) or running))

    def entered_outside_frames(self, thread: JavaThread) -> Mapping[int, int]:
        counts: Counter[int] = Counter()
        for record in self._records(thread, "JNI"):
            counts[record.object] += record.count
        return counts

    def possibly_held(self, thread: JavaThread) -> Iterable[int]:
        # The interpreter records every entry, but the compiler's maps of monitors can be turned off.
        what = f"the objects in the compiled frames of {thread.name}"
        in_frames = self.problems.readable(what, self._threads.objects_in_compiled_frames(thread))
        return [*self._inflated_by_owner().get(thread, ()), *filter(self._is_locked, in_frames)]

    def records(self, thread: JavaThread) -> Sequence[MonitorRecord]:
        return [record for name in RECORD_LISTS for record in self._records(thread, name)]

    @remembered
    def inflated(self) -> Sequence[int]:
        # The tables also hold monitors that have deflated, and those of contended flat locks.
        inflated = []
        for address, monitor in self._monitors.by_object().items():
            with self.problems.guard(f"the object of the monitor at {monitor.address:#x}"):
                if self._monitors.lock_word(address).kind == "inflated":
                    inflated.append(address)
        return inflated

    def mutexes(self) -> Sequence[Mutex]:
        return mutexes(self._java_vm, self.problems, self._by_os_thread())

    def world_stop(self) -> WorldStop | None:
        return world_stop(self._java_vm, self._target, self._threads, self.problems)

    def _owns(self, thread: JavaThread, address: int) -> bool:
        return self.problems.attempt(f"the lock of {address:#x}", lambda: self.state(address).owner) is thread

    def _is_locked(self, address: int) -> bool:
        with suppress(Damaged):  # A frame with no map yields words that are no objects.
            return bool(self._monitors.lock_word(address).entries)
        return False

    @remembered
    def _inflated_by_owner(self) -> dict[JavaThread | None, list[int]]:
        by_owner: dict[JavaThread | None, list[int]] = {}
        for address in self.inflated():
            with self.problems.guard(f"the monitor of {address:#x}"):
                by_owner.setdefault(self.state(address).owner, []).append(address)
        return by_owner

    def _inflated_state(self, address: int, object_monitor: Struct) -> LockState:
        monitor = object_monitor.follow("monitor")
        if self._monitors.object_of(object_monitor) != address:
            message = f"the lock word of {address:#x} leads to {monitor.address:#x}, which is not its monitor"
            raise Damaged(message, monitor.address)
        holder = monitor["owner"]
        if not holder:
            return LockState("inflated", address=object_monitor.address)
        if holder == DETACHED_OWNER and object_monitor.has("ownerContinuation"):
            virtual = self._objects().current(object_monitor.follow("ownerContinuation")["vthread"])
            owner = self._virtual_by_object().get(virtual)
        else:
            owner = self._holder(self._by_os_thread().get(holder), address)
        return LockState("inflated", owner, monitor["count"], object_monitor.address, None if owner else holder)

    def _holder(self, thread: JavaThread | None, address: int) -> JavaThread | None:
        """Return who holds a lock that names this thread: itself, or the virtual thread that it carries."""
        mounted = thread and self._threads.mounted_on(thread)
        if thread is None or mounted is None:
            return thread
        own = any(lock.object == address for frame in self._threads.frames(thread) for lock in frame.locks)
        return thread if own else mounted

    def _running(self, thread: JavaThread) -> Struct | None:
        """Return the J9VMThread that runs a thread's code, or None if it is unmounted or carries another."""
        if thread.virtual:
            return vm_thread_of(self.types, thread.carrier) if thread.carrier else None
        return None if self._threads.mounted_on(thread) else vm_thread_of(self.types, thread)

    def _awaited_unmounted(self, thread: JavaThread) -> Wait | None:
        """Return the monitor that an unmounted virtual thread waits for, as it can from Java 24."""
        if not self.types.has("J9VMContinuation", "objectWaitMonitor"):
            return None
        if thread.state != "BLOCKED" and thread.activity != "in Object.wait":
            return None
        blocker = JavaObject(self._objects(), thread.object).required("cont").reference("blocker")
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
        records: list[MonitorRecord] = []
        with self.problems.guard(f"the {name} monitor records of {thread.name}"):
            holder = self._running(thread) or self._threads.continuation_of(thread)
            records.extend(self._monitors.records(holder, name))
        return records

    @remembered
    def _by_os_thread(self) -> dict[int, JavaThread]:
        threads = {}
        for thread in self._threads.platform():
            with self.problems.guard(f"the native thread of {thread.name}"):
                threads[vm_thread_of(self.types, thread)["osThread"]] = thread
        return threads

    @remembered
    def _virtual_by_object(self) -> dict[int, JavaThread]:
        return {thread.object: thread for thread in self._threads.virtual()}
