"""Who holds an object's lock, and what a thread is stuck on, under each of HotSpot's locking schemes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.locks.initialisation import Initialisations
from ddrshell.backends.hotspot.locks.monitors import ANONYMOUS_OWNER, MONITOR, Monitors
from ddrshell.backends.hotspot.locks.mutexes import VmMutexes
from ddrshell.backends.hotspot.locks.owners import LockOwners
from ddrshell.backends.hotspot.locks.safepoint import Safepoint
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.locks import Initialisation, Locks, LockState, Mutex, Wait, WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Problems, remembered

Holder = tuple[JavaThread | None, int | None]  # the owner, and its count if more than its frames can tell


@dataclass(eq=False, repr=False)
class HotSpotLocks(Locks):
    _types: VmStructs
    problems: Problems
    _flags: FlagTable
    _libjvm: Libjvm
    _native_thread: FindNativeThread
    _objects: HotSpotObjects
    _threads: Threads

    def __post_init__(self) -> None:
        types, problems, objects, threads = self._types, self.problems, self._objects, self._threads
        self._marks, self.monitors = objects.marks, Monitors(types, problems, objects)
        self.owners = LockOwners(types, problems, objects, threads, self.awaited)
        self._initialisations = Initialisations(types, problems, self._native_thread, objects, threads, self.owners)
        self._anonymous = types.constants(MONITOR).get("ANONYMOUS_OWNER", ANONYMOUS_OWNER)

    @cached_property
    def _owners_are_ids(self) -> bool:
        return self._types.has("JavaThread", "_monitor_owner_id")

    def state(self, address: int) -> LockState:
        state = self.recorded_state(address)
        owner, count = state.owner, state.entries
        if owner is None or state.kind == "biased":
            return state
        if not owner.virtual and not self._names_an_id(state.address):
            owner = self.owners.acting(owner, address)
        # A monitor never learns of the recursive entries that were made before it was inflated.
        if count is not None and self._marks.locking_mode == "stack":
            count = max(count, self.owners.entered_in_frames(owner)[address])
        return state._replace(owner=owner, entries=count)

    def recorded_state(self, address: int) -> LockState:
        """Return the state without reading a running thread's frames. A carrier may stand for its virtual thread."""
        mark = self._objects.memory.u64(address)
        kind = self._marks.kind(mark)
        if kind == "unlocked":
            return LockState(kind)
        if kind == "inflated":
            return self._inflated_state(address, self.monitors.of(address, mark))
        if kind == "biased":
            # A bias outlasts the lock, and even the thread.
            thread = self.owners.at(self._marks.bias_owner(mark))
            return LockState(kind, thread, None if thread else 0)
        if kind == "stack":
            owner, count = self.owners.with_stack_at(mark), None
        elif kind == "lightweight":
            owner, count = self._lightweight_holder(address)
        else:
            raise self._marks.unreadable(address, kind)
        return LockState(kind, owner, count, lost_owner=None if owner else mark)

    def awaited(self, thread: JavaThread) -> Wait | None:
        if thread.virtual:
            return self._awaited_natively(thread.carrier) if thread.carrier else self._awaited_unmounted(thread)
        wait = self._awaited_natively(thread)
        return None if wait and self._threads.mounted_on(thread) else wait

    def initialisation_awaited(self, thread: JavaThread) -> Initialisation | None:
        return self._initialisations.awaited(thread, self.awaited(thread))

    def entered_outside_frames(self, thread: JavaThread) -> Mapping[int, int]:
        """Return the entries that a monitor has counted and no frame accounts for. JNI always inflates."""
        owned = self._counted_entries().get(thread)
        if not owned:
            return {}
        with self.problems.watched() as damage:
            in_frames = self.owners.entered_in_frames(thread)
        if damage:
            return {}  # The entries may be in the frames that were lost.
        return {address: count - in_frames[address] for address, count in owned.items() if count > in_frames[address]}

    def inflated(self) -> Sequence[int]:
        if not self.monitors.are_listed:
            raise Unsupported("this release does not export its list of monitors")
        return list(self.monitors.in_use())

    @remembered
    def mutexes(self) -> Sequence[Mutex]:
        return VmMutexes(self._types, self.problems, self._libjvm, self._native_thread, self._threads).all()

    def world_stop(self) -> WorldStop | None:
        threads = self._native_thread, self._threads, self.owners
        return Safepoint(self._types, self.problems, self._flags, self._libjvm, *threads).current()

    def _inflated_state(self, address: int, monitor: int) -> LockState:
        word = self.monitors.owner_word(monitor)
        if not word:
            return LockState("inflated", address=monitor)
        if word == self._anonymous:
            owner, count = self._anonymous_holder(address, monitor)
        elif (owner := self._named_owner(word)) or self._owners_are_ids:
            count = self.monitors.entries(monitor)
        else:
            owner = self.owners.with_stack_at(word)
            count = None if owner else self.monitors.entries(monitor)
        return LockState("inflated", owner, count, monitor, None if owner else word)

    def _named_owner(self, word: int) -> JavaThread | None:
        return self.owners.with_id(word) if self._owners_are_ids else self.owners.at(word)

    def _names_an_id(self, monitor: int | None) -> bool:
        """Return whether a monitor names its owner by id. That is a virtual thread's own, and never its carrier's."""
        return self._owners_are_ids and monitor is not None and self.monitors.owner_word(monitor) != self._anonymous

    def _anonymous_holder(self, address: int, monitor: int) -> Holder:
        """Return the owner of a lock that another thread has inflated, which the owner has not noticed yet."""
        if self._marks.locking_mode == "stack" and self._types.has(MONITOR, "_stack_locker"):
            return self.owners.with_stack_at(self._types.view(MONITOR, monitor)["_stack_locker"]), None
        return self._lightweight_holder(address)

    def _lightweight_holder(self, address: int) -> Holder:
        holder = self.owners.with_lightweight_lock(address) if self._marks.locking_mode == "lightweight" else None
        return holder or (None, None)

    @remembered
    def _counted_entries(self) -> Mapping[JavaThread, Mapping[int, int]]:
        entries: dict[JavaThread, dict[int, int]] = {}
        for address, monitor in self.monitors.in_use().items():
            with self.problems.guard(f"the monitor at {monitor:#x}"):
                word = self.monitors.owner_word(monitor)
                if word not in (0, self._anonymous) and (owner := self._named_owner(word)):
                    owner = owner if self._owners_are_ids else self.owners.acting(owner, address)
                    entries.setdefault(owner, {})[address] = self.monitors.entries(monitor)
        return entries

    def _awaited_natively(self, thread: JavaThread) -> Wait | None:
        native = self._types.view("JavaThread", thread.address)
        entering = native["_current_pending_monitor"]
        monitor = entering or native["_current_waiting_monitor"]
        address = self.monitors.object_of(monitor) if monitor else 0
        own_word = native["_monitor_owner_id"] if self._owners_are_ids else thread.address
        # The fields are set a moment before a monitor is given up, and cleared a moment after it is won.
        if not address or self.monitors.owner_word(monitor) == own_word:
            return None
        # A notified thread stays in wait() until it has the monitor back; only its status changes.
        return Wait("blocked" if entering or thread.state == "BLOCKED" else "waiting", address)

    def _awaited_unmounted(self, thread: JavaThread) -> Wait | None:
        java = JavaObject(self._objects, thread.object)
        waiter = java.integer("objectWaiter") if java.has_field("objectWaiter") else 0
        if not waiter:
            return None
        address = self.monitors.object_of(self.monitors.of_waiter(waiter, thread.object))
        return Wait("waiting" if thread.state in ("WAITING", "TIMED_WAITING") else "blocked", address)
