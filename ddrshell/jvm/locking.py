"""Who holds what and who waits for what, over monitors and java.util.concurrent locks, on any VM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ddrshell.jvm.locks import LockState, Wait
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame, How, JavaThread
from ddrshell.jvm.values import simple_value
from ddrshell.jvm.vm import Vm
from ddrshell.problems import remembered

LOCKS = "java.util.concurrent.locks"
OWNABLE = f"{LOCKS}.AbstractOwnableSynchronizer"


class Entry(NamedTuple):
    how: How
    times: int = 1
    depth: int | None = None  # of the frame, from 0 at the innermost
    frame: Frame | None = None
    eliminated: bool = False


@dataclass
class Hold:
    object: int
    entries: list[Entry] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(entry.times for entry in self.entries)


class Ownership(NamedTuple):
    """Of a monitor or of a java.util.concurrent lock."""

    owner: JavaThread | None = None
    lost_owner: str | None = None  # describes an owner that is no living thread


class Synchronizer(NamedTuple):
    """A java.util.concurrent lock that one thread holds."""

    object: int
    owner_object: int
    holds: int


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
                    holds.setdefault(lock.object, Hold(lock.object)).entries.append(entry)
        with self.problems.guard(f'the JNI monitors of "{thread.name}"'):
            for address, count in self.vm.locks.entered_outside_frames(thread).items():
                holds.setdefault(address, Hold(address)).entries.append(Entry("JNI", count))
        wait = self.wait_of(thread)
        if wait and wait.relation != "parked":
            holds.pop(wait.object, None)
        return [hold for hold in holds.values() if not self._still_entering(thread, hold)]

    def holds(
        self, thread: JavaThread, synchronizers: Mapping[int, Sequence[Synchronizer]] | None = None
    ) -> list[Hold]:
        """`synchronizers` are by their owner's object; by default, those that some thread is parked on."""
        owned = (self.contended_synchronizers() if synchronizers is None else synchronizers).get(thread.object, ())
        concurrent = [Hold(lock.object, [Entry("java.util.concurrent", lock.holds)]) for lock in owned]
        return [*self.monitor_holds(thread), *concurrent]

    @remembered
    def contended_synchronizers(self) -> Mapping[int, Sequence[Synchronizer]]:
        found: dict[int, dict[int, Synchronizer]] = {}
        for address, waits in self.waiters().items():
            if any(wait.relation == "parked" for _, wait in waits):
                with self.problems.guard(f"the lock at {address:#x}"):
                    blocker = JavaObject(self.vm.objects, address)
                    if blocker.java_class.name.startswith(LOCKS) and blocker.has_field("this$0"):
                        blocker = blocker.required("this$0")  # a Condition, which belongs to a lock
                    if lock := synchronizer(blocker):
                        found.setdefault(lock.owner_object, {})[lock.object] = lock
        return {owner: list(locks.values()) for owner, locks in found.items()}

    @remembered
    def ownership(self, wait: Wait) -> Ownership:
        """Who owns the thing that is waited for."""
        with self.problems.guard(f"the owner of {wait.object:#x}"):
            if wait.relation != "parked":
                state = self.vm.locks.state(wait.object)
                lost = None if state.lost_owner is None else f"{state.lost_owner:#x}, which is no living thread"
                return Ownership(state.owner, lost)
            if lock := synchronizer(JavaObject(self.vm.objects, wait.object)):
                return self._thread_with(lock.owner_object)
        return Ownership()

    def monitor(self, address: int) -> Monitor:
        state = self.vm.locks.state(address)
        count = state.count
        if count is None and state.owner is not None:
            count = next((hold.count for hold in self.monitor_holds(state.owner) if hold.object == address), None)
        waits = self.waiters().get(address, ())
        blocked, waiting, parked = (
            [thread for thread, wait in waits if wait.relation == relation]
            for relation in ("blocked", "waiting", "parked")
        )
        return Monitor(state, count, blocked, waiting, parked)

    @remembered
    def _threads_by_object(self) -> Mapping[int, JavaThread]:
        return {thread.object: thread for thread in self.vm.threads.all()}

    def _thread_with(self, address: int) -> Ownership:
        if owner := self._threads_by_object().get(address):
            return Ownership(owner)
        name = simple_value(JavaObject(self.vm.objects, address).field_of("java.lang.Thread", "name"))
        return Ownership(None, f'"{name}" ({address:#x}), which is no living thread')

    def _parked_on(self, thread: JavaThread) -> Wait | None:
        if not thread.object or thread.state not in ("WAITING", "TIMED_WAITING"):
            return None
        blocker = JavaObject(self.vm.objects, thread.object).reference("parkBlocker")
        return Wait("parked", blocker.address) if blocker else None

    def _still_entering(self, thread: JavaThread, hold: Hold) -> bool:
        """A running thread notes a monitor in its frame a moment before it wins it."""
        if thread.state != "RUNNABLE" or [(entry.depth, entry.eliminated) for entry in hold.entries] != [(0, False)]:
            return False
        with self.problems.guard(f"the owner of {hold.object:#x}"):
            return self.vm.locks.state(hold.object).owner is not thread
        return False


def synchronizer(found: JavaObject) -> Synchronizer | None:
    """None unless the object is a java.util.concurrent lock with an exclusive owner."""
    java_class = found.java_class
    owner = found.reference("exclusiveOwnerThread") if java_class.extends(OWNABLE) else None
    if owner is None:
        return None
    holds = 1
    if java_class.extends(f"{LOCKS}.ReentrantLock$Sync"):
        holds = found.integer("state")
    elif java_class.extends(f"{LOCKS}.ReentrantReadWriteLock$Sync"):
        # The lower half of the state counts the writer's entries, and the upper half the readers'.
        holds = found.integer("state") & (0xFFFFFFFF if found.field_slot("state").signature == "J" else 0xFFFF)
    return Synchronizer(found.address, owner.address, holds)
