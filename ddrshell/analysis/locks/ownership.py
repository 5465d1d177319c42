"""Who holds what and who waits for what, over monitors and java.util.concurrent locks, on any VM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ddrshell.javalib.executors import Executor
from ddrshell.javalib.synchronizers import (
    LOCKS,
    Synchronizer,
    is_lock,
    lock_of_condition,
    queued,
    read_count,
    read_counters,
    readers,
    synchronizer,
)
from ddrshell.javalib.values import simple_value
from ddrshell.model.locks import ListedLocks, Locks, LockState, Wait
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, How, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered

VIRTUAL = "java.lang.VirtualThread"
LOCK_CLASSES = (f"{LOCKS}.ReentrantLock$", f"{LOCKS}.ReentrantReadWriteLock$", f"{LOCKS}.StampedLock")
Synchronizers = Mapping[int, Sequence[Synchronizer]]  # held java.util.concurrent locks, by their owner's Thread object


class LockEntry(NamedTuple):
    how: How
    times: int = 1
    depth: int | None = None  # of the frame, from 0 at the innermost
    frame: Frame | None = None
    eliminated: bool = False
    shared: bool = False


@dataclass
class Hold:
    """Internal, and may change: entries, object."""

    lock: JavaObject
    entries: list[LockEntry] = field(default_factory=list)

    @property
    def object(self) -> int:
        return self.lock.address

    @property
    def count(self) -> int:
        return sum(entry.times for entry in self.entries)


class Ownership(NamedTuple):
    """Who holds a monitor or a java.util.concurrent lock."""

    owner: JavaThread | None = None
    lost_owner: str | None = None  # describes an owner that is no living thread
    readers: Sequence[JavaThread] = ()


class Awaited(NamedTuple):
    """What a thread waits for, and who holds that.

    Internal, and may change: is_inferred.
    """

    relation: str  # "blocked" on a monitor, "waiting" in Object.wait, or "parked"
    lock: JavaObject
    owner: JavaThread | None = None
    lost_owner: str | None = None  # describes an owner that is no living thread
    readers: Sequence[JavaThread] = ()
    # For a class, the owner initialises it; for a thread, it is that thread; for a future, it runs the task.
    what: Literal["lock", "turn", "class", "thread", "future", "carrier"] = "lock"
    executor: Executor | None = None  # that has the task or the virtual thread in its queue
    is_inferred: bool = False  # The dump does not name the owner or the executor, but no other could be meant.

    @property
    def holders(self) -> Sequence[JavaThread]:
        return [self.owner] if self.owner else self.readers


class Monitor(NamedTuple):
    state: LockState
    entries: int | None  # None if it is held and the count cannot be read
    blocked: Sequence[JavaThread]
    waiting: Sequence[JavaThread]
    parked: Sequence[JavaThread]


class Locking:
    """It reads java.util.concurrent's locks from their objects, and never scans the heap."""

    def __init__(self, vm: Vm) -> None:
        self.vm, self.problems = vm, vm.problems

    @cached_property
    def monitors(self) -> Locks | None:
        return self.vm.get(Service.MONITORS)

    def wrap(self, address: int) -> JavaObject:
        return JavaObject(self.vm.objects, address)

    @remembered
    def wait_of(self, thread: JavaThread) -> Wait | None:
        with self.problems.guard(f'what "{thread.name}" waits for'):
            wait = self.monitors.awaited(thread) if self.monitors else None
            return wait or self._parked_on(thread)
        return None

    def awaited(self, wait: Wait) -> Awaited:
        return Awaited(wait.relation, self.wrap(wait.object), *self.ownership(wait))

    @remembered
    def waiters(self) -> Mapping[int, Sequence[tuple[JavaThread, Wait]]]:
        """Return the waiting threads, by the object that they wait on."""
        waiters: dict[int, list[tuple[JavaThread, Wait]]] = {}
        for thread in self.vm.threads.all():
            if wait := self.wait_of(thread):
                waiters.setdefault(wait.object, []).append((thread, wait))
        return waiters

    def awaited_by(self, *relations: str) -> list[int]:
        """Return the objects that some thread is in one of these relations with."""
        return [at for at, waits in self.waiters().items() if any(wait.relation in relations for _, wait in waits)]

    @remembered
    def monitor_holds(self, thread: JavaThread) -> Sequence[Hold]:
        """Return the monitors that a thread's frames or JNI calls hold, the innermost first."""
        holds: dict[int, Hold] = {}
        for depth, frame in enumerate(self.vm.threads.frames(thread)):
            for lock in reversed(frame.locks):
                if lock.object:
                    entry = LockEntry(lock.how, 1, depth, frame, lock.eliminated)
                    holds.setdefault(lock.object, Hold(self.wrap(lock.object))).entries.append(entry)
        if self.monitors:
            with self.problems.guard(f'the JNI monitors of "{thread.name}"'):
                for address, count in self.monitors.entered_outside_frames(thread).items():
                    holds.setdefault(address, Hold(self.wrap(address))).entries.append(LockEntry("JNI", count))
        wait = self.wait_of(thread)
        if wait and wait.relation != "parked":
            holds.pop(wait.object, None)
        return [hold for hold in holds.values() if not self._is_still_entering(thread, hold)]

    def holds(self, thread: JavaThread, synchronizers: Synchronizers | None = None) -> list[Hold]:
        """Return all that a thread holds, of monitors and `synchronizers`: by default, those with a parked thread."""
        concurrent = self._concurrent_holds(thread, synchronizers)
        return [*self.monitor_holds(thread), *self._unexplained_holds(thread), *concurrent]

    @remembered
    def contended_synchronizers(self) -> Synchronizers:
        return self.held(self.awaited_by("parked"))

    def held(self, addresses: Iterable[int]) -> Synchronizers:
        """Return the holds on these locks, or on the locks of these conditions."""
        locks: dict[Synchronizer, None] = {}
        for address in addresses:
            with self.problems.guard(f"the lock at {address:#x}"):
                blocker = self.wrap(address)
                locks |= dict.fromkeys(self._holds_on(lock_of_condition(blocker) or blocker))
        by_owner: dict[int, list[Synchronizer]] = {}
        for lock in locks:
            by_owner.setdefault(lock.owner_object, []).append(lock)
        return by_owner

    @remembered
    def ownership(self, wait: Wait) -> Ownership:
        """Return who owns the thing that is waited for."""
        with self.problems.guard(f"the owner of {wait.object:#x}"):
            if wait.relation == "parked":
                return self._synchronizer_ownership(self.wrap(wait.object))
            state = self.vm.locks.state(wait.object)
            lost = None if state.lost_owner is None else f"{state.lost_owner:#x}, which is no living thread"
            return Ownership(state.owner, lost)
        return Ownership()

    def monitor(self, address: int) -> Monitor:
        state = self.vm.locks.state(address)
        count = state.entries
        if count is None and state.owner is not None:
            count = next((hold.count for hold in self.monitor_holds(state.owner) if hold.object == address), None)
            if count is None and state.kind == "biased":  # A bias outlasts the lock.
                state, count = LockState(state.kind), 0
        waits = self.waiters().get(address, ())
        blocked, waiting, parked = (
            [thread for thread, wait in waits if wait.relation == relation]
            for relation in ("blocked", "waiting", "parked")
        )
        return Monitor(state, count, blocked, waiting, parked)

    def is_lock(self, blocker: int) -> bool:
        """Return whether a thread that is parked on this wants a lock, and not a signal as on a Condition."""
        return is_lock(self.wrap(blocker))

    @remembered
    def threads_by_object(self) -> Mapping[int, JavaThread]:
        return {thread.object: thread for thread in self.vm.threads.all()}

    def _concurrent_holds(self, thread: JavaThread, synchronizers: Synchronizers | None) -> list[Hold]:
        holds: dict[int, Hold] = {}
        for lock in (self.contended_synchronizers() if synchronizers is None else synchronizers).get(thread.object, ()):
            entry = LockEntry("java.util.concurrent", lock.holds, shared=lock.shared)
            holds.setdefault(lock.object, Hold(self.wrap(lock.object))).entries.append(entry)
        return list(holds.values())

    def _unexplained_holds(self, thread: JavaThread) -> list[Hold]:
        """Return the monitors that name the thread as their owner, though none of its frames shows them."""
        if not self.monitors:
            return []
        wait, holds = self.wait_of(thread), []
        candidates = {*self._contended_monitors().get(thread, ()), *self.monitors.possibly_held(thread)}
        for address in sorted(candidates - {hold.object for hold in self.monitor_holds(thread)}):
            with self.problems.guard(f"the owner of {address:#x}"):
                state = self.monitors.state(address)
                if state.owner is not thread or (wait and wait.relation != "parked" and wait.object == address):
                    continue
                holds.append(Hold(self.wrap(address), [LockEntry("unknown code", state.entries or 1)]))
                # A running thread may be between the lock and its note of it, and text may leave frames out.
                if thread.state != "RUNNABLE" and self.vm.has(Service.OBJECTS):
                    message = f'"{thread.name}" owns the monitor of {address:#x}, but no frame shows it'
                    self.problems.report(message, address)
        return holds

    @remembered
    def _contended_monitors(self) -> Mapping[JavaThread, set[int]]:
        by_owner: dict[JavaThread, set[int]] = {}
        for address in self.awaited_by("blocked"):
            if owner := self.ownership(Wait("blocked", address)).owner:
                by_owner.setdefault(owner, set()).add(address)
        return by_owner

    def _synchronizer_ownership(self, blocker: JavaObject) -> Ownership:
        if lock := synchronizer(blocker):
            return self._owned_by(lock.owner_object)
        holders = [self._owned_by(lock.owner_object) for lock in self._holds_on(blocker)]
        lost = next((holder.lost_owner for holder in holders if holder.lost_owner), None)
        return Ownership(None, lost, [holder.owner for holder in holders if holder.owner])

    def _holds_on(self, lock: JavaObject) -> list[Synchronizer]:
        exclusive = synchronizer(lock)
        shared = readers(lock, self._read_counters()) if read_count(lock) else []
        return [exclusive, *shared] if exclusive else shared

    @remembered
    def _read_counters(self) -> Mapping[int, Sequence[tuple[int, int]]]:
        """Return each thread's object with its count of read holds, by the lock's ThreadLocal that keeps them."""
        counters: dict[int, list[tuple[int, int]]] = {}
        for address, thread in self.threads_by_object().items():
            if address:
                with self.problems.guard(f'the read locks of "{thread.name}"'):
                    for local, holds in read_counters(self.wrap(address)):
                        counters.setdefault(local, []).append((address, holds))
        return counters

    @remembered
    def _queued_for(self, lock: int) -> Mapping[int, bool]:
        return queued(self.wrap(lock))

    def _owned_by(self, thread_object: int) -> Ownership:
        if owner := self.threads_by_object().get(thread_object):
            return Ownership(owner)
        java, objects = self.wrap(thread_object), self.vm.objects
        name = simple_value(java.field_of("java.lang.Thread", "name"))
        if java.class_name == VIRTUAL and java.expect("state") != objects.static(java.java_class, "TERMINATED"):
            self.problems.report(f'the virtual thread "{name}" holds a lock, but the VM does not list it', java.address)
            return Ownership()
        return Ownership(None, f'"{name}" ({thread_object:#x}), which is no living thread')

    def _parked_on(self, thread: JavaThread) -> Wait | None:
        if not thread.object or thread.state not in ("WAITING", "TIMED_WAITING"):
            return None
        blocker = self.wrap(thread.object).field_of("java.lang.Thread", "parkBlocker")
        if not isinstance(blocker, JavaObject):
            return None
        # A signalled thread keeps the Condition as its blocker, but what it now waits for is the lock.
        lock = lock_of_condition(blocker)
        if lock and thread.object in self._queued_for(lock.address):
            return Wait("parked", lock.address)
        return Wait("parked", blocker.address)

    def _is_still_entering(self, thread: JavaThread, hold: Hold) -> bool:
        """Return whether a running thread has noted the monitor in its frame, but has yet to win it."""
        if thread.state != "RUNNABLE" or [(entry.depth, entry.eliminated) for entry in hold.entries] != [(0, False)]:
            return False
        with self.problems.guard(f"the owner of {hold.object:#x}"):
            return self.vm.locks.state(hold.object).owner is not thread
        return False


class ListedLocking(Locking):
    """It takes from the dump's text what `Locking` reads from objects."""

    def __init__(self, vm: Vm, listed: ListedLocks) -> None:
        super().__init__(vm)
        self._listed = listed
        self._owned: dict[JavaThread, list[int]] = {}
        for address, owner in listed.synchronizers.items():
            self._owned.setdefault(owner, []).append(address)

    def wrap(self, address: int) -> JavaObject:
        return NamedObject(self.vm, address, self._listed.class_names[address])

    def is_lock(self, blocker: int) -> bool:
        return blocker in self._listed.synchronizers or self.wrap(blocker).class_name.startswith(LOCK_CLASSES)

    def _concurrent_holds(self, thread: JavaThread, synchronizers: Synchronizers | None) -> list[Hold]:
        return [Hold(self.wrap(lock), [LockEntry("java.util.concurrent")]) for lock in self._owned.get(thread, ())]

    def _synchronizer_ownership(self, blocker: JavaObject) -> Ownership:
        return Ownership(self._listed.synchronizers.get(blocker.address), self._listed.lost_owners.get(blocker.address))

    def _parked_on(self, thread: JavaThread) -> None:
        return None


def locking_of(vm: Vm) -> Locking:
    locks = vm.get(Service.MONITORS)
    return ListedLocking(vm, locks) if isinstance(locks, ListedLocks) else Locking(vm)
