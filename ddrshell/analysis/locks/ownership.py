"""Who holds what and who waits for what, over monitors and java.util.concurrent locks, on any VM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ddrshell.javalib.executors import Executor
from ddrshell.javalib.synchronizers import (
    Synchronizer,
    lock_of_condition,
    queued,
    read_count,
    read_counters,
    readers,
    synchronizer,
)
from ddrshell.javalib.values import simple_value
from ddrshell.model.locks import LockState, Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, How, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered

VIRTUAL = "java.lang.VirtualThread"


class Entry(NamedTuple):
    how: How
    times: int = 1
    depth: int | None = None  # of the frame, from 0 at the innermost
    frame: Frame | None = None
    eliminated: bool = False
    shared: bool = False


@dataclass
class Hold:
    lock: JavaObject
    entries: list[Entry] = field(default_factory=list)

    @property
    def object(self) -> int:
        return self.lock.address

    @property
    def count(self) -> int:
        return sum(entry.times for entry in self.entries)


class Ownership(NamedTuple):
    """Of a monitor or of a java.util.concurrent lock."""

    owner: JavaThread | None = None
    lost_owner: str | None = None  # describes an owner that is no living thread
    readers: Sequence[JavaThread] = ()


class Awaited(NamedTuple):
    """What a thread waits for, and who holds that."""

    relation: str  # "blocked" on a monitor, "waiting" in Object.wait, or "parked"
    lock: JavaObject
    owner: JavaThread | None = None
    lost_owner: str | None = None  # describes an owner that is no living thread
    readers: Sequence[JavaThread] = ()
    # For a class, the owner initialises it; for a thread, it is that thread; for a future, it runs the task.
    what: Literal["lock", "turn", "class", "thread", "future", "carrier"] = "lock"
    executor: Executor | None = None  # that has the task or the virtual thread in its queue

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
    """Nothing here scans the heap."""

    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.problems = vm.problems

    @remembered
    def wait_of(self, thread: JavaThread) -> Wait | None:
        with self.problems.guard(f'what "{thread.name}" waits for'):
            return self.vm.locks.awaited(thread) or self._parked_on(thread)
        return None

    def awaited(self, wait: Wait) -> Awaited:
        return Awaited(wait.relation, self._wrap(wait.object), *self.ownership(wait))

    @remembered
    def waiters(self) -> Mapping[int, Sequence[tuple[JavaThread, Wait]]]:
        found: dict[int, list[tuple[JavaThread, Wait]]] = {}
        for thread in self.vm.threads.all():
            if wait := self.wait_of(thread):
                found.setdefault(wait.object, []).append((thread, wait))
        return found

    @remembered
    def monitor_holds(self, thread: JavaThread) -> Sequence[Hold]:
        """The innermost first."""
        holds: dict[int, Hold] = {}
        for depth, frame in enumerate(self.vm.threads.frames(thread)):
            for lock in reversed(frame.locks):
                if lock.object:
                    entry = Entry(lock.how, 1, depth, frame, lock.eliminated)
                    holds.setdefault(lock.object, Hold(self._wrap(lock.object))).entries.append(entry)
        with self.problems.guard(f'the JNI monitors of "{thread.name}"'):
            for address, count in self.vm.locks.entered_outside_frames(thread).items():
                holds.setdefault(address, Hold(self._wrap(address))).entries.append(Entry("JNI", count))
        wait = self.wait_of(thread)
        if wait and wait.relation != "parked":
            holds.pop(wait.object, None)
        return [hold for hold in holds.values() if not self._still_entering(thread, hold)]

    def holds(
        self, thread: JavaThread, synchronizers: Mapping[int, Sequence[Synchronizer]] | None = None
    ) -> list[Hold]:
        """`synchronizers` are by their owner's object; by default, those that some thread is parked on."""
        owned = (self.contended_synchronizers() if synchronizers is None else synchronizers).get(thread.object, ())
        concurrent: dict[int, Hold] = {}
        for lock in owned:
            entry = Entry("java.util.concurrent", lock.holds, shared=lock.shared)
            concurrent.setdefault(lock.object, Hold(self._wrap(lock.object))).entries.append(entry)
        return [*self.monitor_holds(thread), *self._unexplained(thread), *concurrent.values()]

    @remembered
    def contended_synchronizers(self) -> Mapping[int, Sequence[Synchronizer]]:
        waiters = self.waiters().items()
        return self.held(address for address, waits in waiters if any(wait.relation == "parked" for _, wait in waits))

    def held(self, addresses: Iterable[int]) -> Mapping[int, Sequence[Synchronizer]]:
        """The holds on these locks, or on the locks of these conditions, by their owner's object."""
        locks: dict[Synchronizer, None] = {}
        for address in addresses:
            with self.problems.guard(f"the lock at {address:#x}"):
                blocker = JavaObject(self.vm.objects, address)
                locks |= dict.fromkeys(self._holds_of(lock_of_condition(blocker) or blocker))
        found: dict[int, list[Synchronizer]] = {}
        for lock in locks:
            found.setdefault(lock.owner_object, []).append(lock)
        return found

    @remembered
    def ownership(self, wait: Wait) -> Ownership:
        """Who owns the thing that is waited for."""
        with self.problems.guard(f"the owner of {wait.object:#x}"):
            if wait.relation != "parked":
                state = self.vm.locks.state(wait.object)
                lost = None if state.lost_owner is None else f"{state.lost_owner:#x}, which is no living thread"
                return Ownership(state.owner, lost)
            blocker = JavaObject(self.vm.objects, wait.object)
            if lock := synchronizer(blocker):
                return self._thread_with(lock.owner_object)
            holders = [self._thread_with(lock.owner_object) for lock in self._holds_of(blocker)]
            lost = next((holder.lost_owner for holder in holders if holder.lost_owner), None)
            return Ownership(None, lost, [holder.owner for holder in holders if holder.owner])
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

    def _wrap(self, address: int) -> JavaObject:
        return JavaObject(self.vm.objects, address)

    def _unexplained(self, thread: JavaThread) -> list[Hold]:
        """The monitors that name the thread as their owner, though none of its frames shows them."""
        wait, holds = self.wait_of(thread), []
        candidates = {*self._contended_monitors().get(thread, ()), *self.vm.locks.possibly_held(thread)}
        for address in sorted(candidates - {hold.object for hold in self.monitor_holds(thread)}):
            with self.problems.guard(f"the owner of {address:#x}"):
                state = self.vm.locks.state(address)
                if state.owner is not thread or (wait and wait.relation != "parked" and wait.object == address):
                    continue
                holds.append(Hold(self._wrap(address), [Entry("unknown code", state.entries or 1)]))
                if thread.state != "RUNNABLE":  # A running thread may be between the lock and its note of it.
                    message = f'"{thread.name}" owns the monitor of {address:#x}, but no frame shows it'
                    self.problems.report(message, address)
        return holds

    @remembered
    def _contended_monitors(self) -> Mapping[JavaThread, set[int]]:
        found: dict[JavaThread, set[int]] = {}
        for address, waits in self.waiters().items():
            contended = any(wait.relation == "blocked" for _, wait in waits)
            if contended and (owner := self.ownership(Wait("blocked", address)).owner):
                found.setdefault(owner, set()).add(address)
        return found

    def _holds_of(self, lock: JavaObject) -> list[Synchronizer]:
        exclusive = synchronizer(lock)
        shared = readers(lock, self._read_counters()) if read_count(lock) else []
        return [exclusive, *shared] if exclusive else shared

    @remembered
    def _read_counters(self) -> Mapping[int, Sequence[tuple[int, int]]]:
        found: dict[int, list[tuple[int, int]]] = {}
        for address, thread in self.threads_by_object().items():
            with self.problems.guard(f'the read locks of "{thread.name}"'):
                for local, holds in read_counters(JavaObject(self.vm.objects, address)) if address else ():
                    found.setdefault(local, []).append((address, holds))
        return found

    @remembered
    def _queued_for(self, lock: int) -> Mapping[int, bool]:
        return queued(JavaObject(self.vm.objects, lock))

    @remembered
    def threads_by_object(self) -> Mapping[int, JavaThread]:
        return {thread.object: thread for thread in self.vm.threads.all()}

    def _thread_with(self, address: int) -> Ownership:
        if owner := self.threads_by_object().get(address):
            return Ownership(owner)
        java = JavaObject(self.vm.objects, address)
        name = simple_value(java.field_of("java.lang.Thread", "name"))
        if java.java_class.name == VIRTUAL and java.expect("state") != self.vm.objects.static(
            java.java_class, "TERMINATED"
        ):
            self.problems.report(f'the virtual thread "{name}" holds a lock, but the VM does not list it', address)
            return Ownership()
        return Ownership(None, f'"{name}" ({address:#x}), which is no living thread')

    def _parked_on(self, thread: JavaThread) -> Wait | None:
        if not thread.object or thread.state not in ("WAITING", "TIMED_WAITING"):
            return None
        blocker = JavaObject(self.vm.objects, thread.object).field_of("java.lang.Thread", "parkBlocker")
        if not isinstance(blocker, JavaObject):
            return None
        # A signalled thread keeps the Condition as its blocker, but what it now waits for is the lock.
        lock = lock_of_condition(blocker)
        signalled = lock is not None and thread.object in self._queued_for(lock.address)
        return Wait("parked", lock.address if lock and signalled else blocker.address)

    def _still_entering(self, thread: JavaThread, hold: Hold) -> bool:
        """A running thread notes a monitor in its frame a moment before it wins it."""
        if thread.state != "RUNNABLE" or [(entry.depth, entry.eliminated) for entry in hold.entries] != [(0, False)]:
            return False
        with self.problems.guard(f"the owner of {hold.object:#x}"):
            return self.vm.locks.state(hold.object).owner is not thread
        return False
