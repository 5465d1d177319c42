"""Whether a thread could take a lock without waiting, and if not, who is in its way."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.analysis.locks.ownership import Locking
from ddrshell.javalib.synchronizers import LOCKS, OWNABLE, READ_WRITE, queued, read_count
from ddrshell.model.locks import Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged

REENTRANT = f"{LOCKS}.ReentrantLock"
STAMPED = f"{LOCKS}.StampedLock"
READ, WRITE = "read lock", "write lock"
# By class: the field that leads to the lock's state, if another object has it, and the ways to take it.
FACADES: dict[str, tuple[str | None, tuple[str, ...]]] = {
    REENTRANT: ("sync", ("lock",)),
    f"{REENTRANT}$Sync": (None, ("lock",)),
    f"{LOCKS}.ReentrantReadWriteLock": ("sync", (WRITE, READ)),
    f"{LOCKS}.ReentrantReadWriteLock$WriteLock": ("sync", (WRITE,)),
    f"{LOCKS}.ReentrantReadWriteLock$ReadLock": ("sync", (READ,)),
    READ_WRITE: (None, (WRITE, READ)),
    STAMPED: (None, (WRITE, READ)),
    f"{STAMPED}$ReadWriteLockView": ("this$0", (WRITE, READ)),
    f"{STAMPED}$WriteLockView": ("this$0", (WRITE,)),
    f"{STAMPED}$ReadLockView": ("this$0", (READ,)),
    OWNABLE: (None, ("synchronizer",)),
}


class Admission(NamedTuple):
    lock: str
    admitted: bool | None
    reason: str  # The obstacles' names complete it.
    obstacles: Sequence[JavaThread] = ()


def admissions(locking: Locking, lock: JavaObject, thread: JavaThread) -> Iterator[Admission]:
    """Yield an answer for each way to take a java.util.concurrent lock, or for any other object's monitor."""
    owner = next((owner for owner in lock.java_class.lineage if owner.name in FACADES), None)
    if owner is None:
        yield _monitor(locking, lock, thread)
        return
    link, modes = FACADES[owner.name]
    state = lock.field_of(owner.name, link) if link else lock
    if not isinstance(state, JavaObject):
        raise Damaged(f"{link} of the {owner.name} at {lock.address:#x} is null", lock.address)
    for mode in modes:
        yield _stamped(state, mode) if state.java_class.extends(STAMPED) else _queued(locking, state, mode, thread)


def _monitor(locking: Locking, lock: JavaObject, thread: JavaThread) -> Admission:
    state = locking.monitor(lock.address).state
    if state.lost_owner is not None:
        return Admission("monitor", False, f"it is held by {state.lost_owner:#x}, which is no living thread")
    if state.owner not in (None, thread):
        return Admission("monitor", False, "it is held by", [state.owner])
    return Admission("monitor", True, "it holds it already" if state.owner else "it is free")


def _queued(locking: Locking, sync: JavaObject, mode: str, thread: JavaThread) -> Admission:
    """Decide as `lock()` does, which unlike `tryLock()` respects the queue."""
    owner, lost, readers = locking.ownership(Wait("parked", sync.address))
    has_owner = sync.reference("exclusiveOwnerThread") is not None
    if mode == "synchronizer" and (not has_owner or owner is thread):
        return Admission(mode, None, f"the code of {sync.java_class.name} decides")
    if owner is thread:
        return Admission(mode, True, "it holds the write lock" if mode == READ else "it holds it already")
    if has_owner:
        held = "it is held by" if mode in ("lock", "synchronizer") else "it is held for writing by"
        if owner:
            return Admission(mode, False, held, [owner])
        return Admission(mode, False, f"{held} {lost or 'a thread'}")
    if mode == WRITE and read_count(sync):
        if list(readers) == [thread]:
            return Admission(mode, False, "a read lock cannot be upgraded, and it is held for reading by", readers)
        unnamed = "" if readers else f" {lost or 'a thread that was not found'}"
        return Admission(mode, False, f"it is held for reading by{unnamed}", readers)
    if mode == READ and thread in readers:
        return Admission(mode, True, "it holds it already")
    if sync.integer("state") and not read_count(sync):
        return Admission(mode, False, "another thread is just taking or leaving it")
    front, shares = next(iter(queued(sync).items()), (thread.object, False))
    is_fair = sync.java_class.name.endswith("$FairSync")
    if front != thread.object and (is_fair or (mode == READ and not shares)):
        ahead = [other for other in locking.vm.threads.all() if other.object == front]
        return Admission(mode, False, f"it must queue behind{'' if is_fair else ' the writer'}", ahead)
    return Admission(mode, True, "only readers hold it" if read_count(sync) else "it is free")


def _stamped(lock: JavaObject, mode: str) -> Admission:
    """Decide for a StampedLock, which notes no owner and is not reentrant."""
    objects, state = lock.object_model, lock.integer("state")
    writer, readers = (objects.static(lock.java_class, name) for name in ("WBIT", "RBITS"))
    if not (isinstance(writer, int) and isinstance(readers, int)):
        return Admission(mode, None, "this StampedLock keeps its state in an unknown way")
    if state & writer or (mode == WRITE and state & readers):
        purpose = "writing" if state & writer else "reading"
        return Admission(mode, False, f"it is held for {purpose}, and names no owner")
    if state & readers and any(lock.expect(name) for name in ("tail", "wtail") if lock.has_field(name)):
        return Admission(mode, None, "readers hold it, and a writer may be queued")
    return Admission(mode, True, "only readers hold it" if state & readers else "it is free")
