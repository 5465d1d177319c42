"""What the fields of a java.util.concurrent lock say: its owner, its readers and its queue."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ddrshell.javalib.collections import linked
from ddrshell.javalib.collections.hash_maps import thread_local_entries
from ddrshell.model.objects import JavaObject

LOCKS = "java.util.concurrent.locks"
OWNABLE = f"{LOCKS}.AbstractOwnableSynchronizer"
READ_WRITE = f"{LOCKS}.ReentrantReadWriteLock$Sync"
HOLD_COUNTER = f"{READ_WRITE}$HoldCounter"
QUEUED = [f"{LOCKS}.AbstractQueued{width}Synchronizer" for width in ("", "Long")]
CONDITIONS = {f"{name}$ConditionObject" for name in QUEUED}


class Synchronizer(NamedTuple):
    """A java.util.concurrent lock that one thread holds."""

    object: int
    owner_object: int
    holds: int
    shared: bool = False  # held for reading


def is_lock(blocker: JavaObject) -> bool:
    return blocker.java_class.extends(OWNABLE) or blocker.java_class.extends(f"{LOCKS}.StampedLock")


def lock_of_condition(blocker: JavaObject) -> JavaObject | None:
    return blocker.required("this$0") if blocker.java_class.name in CONDITIONS else None


def synchronizer(found: JavaObject) -> Synchronizer | None:
    """None unless the object is a java.util.concurrent lock with an exclusive owner."""
    java_class = found.java_class
    owner = found.field_of(OWNABLE, "exclusiveOwnerThread")
    if not isinstance(owner, JavaObject):
        return None
    holds = 1
    if java_class.extends(f"{LOCKS}.ReentrantLock$Sync"):
        holds = found.integer("state")
    elif java_class.extends(READ_WRITE):
        holds = _reads_and_writes(found)[1]
    return Synchronizer(found.address, owner.address, holds)


def read_count(found: JavaObject) -> int:
    """How often it is held for reading; 0 unless it is a ReentrantReadWriteLock's."""
    return _reads_and_writes(found)[0] if found.java_class.extends(READ_WRITE) else 0


def _reads_and_writes(lock: JavaObject) -> tuple[int, int]:
    """They are the upper and the lower half of the state."""
    half = 32 if lock.field_slot("state").signature == "J" else 16
    state, mask = lock.integer("state"), (1 << half) - 1
    return (state >> half) & mask, state & mask


def readers(lock: JavaObject, counted: Mapping[int, Sequence[tuple[int, int]]]) -> list[Synchronizer]:
    """The lock notes its first reader. `counted` has the others, as (thread object, holds) by thread-local."""
    first = lock.reference("firstReader")
    found = [(first.address, lock.integer("firstReaderHoldCount"))] if first else []
    found += counted.get(lock.required("readHolds").address, ())
    return [Synchronizer(lock.address, thread, holds, shared=True) for thread, holds in found if holds > 0]


def read_counters(thread: JavaObject) -> Iterator[tuple[int, int]]:
    """Yield each thread-local in which the thread counts its holds of a read lock, with that count."""
    for key, value in thread_local_entries(thread.field_of("java.lang.Thread", "threadLocals")):
        if isinstance(key, JavaObject) and isinstance(value, JavaObject) and value.java_class.name == HOLD_COUNTER:
            yield key.address, value.integer("count")


def queued(lock: JavaObject) -> Mapping[int, bool]:
    """The objects of the threads in the lock's queue, front first, each with whether it wants to share the lock."""
    found = {}
    tail = next(filter(None, (lock.field_of(owner, "tail") for owner in QUEUED)), None)
    for node in reversed(list(linked(tail, "prev"))):  # Only the links from the tail are always whole.
        if node.has_field("waiter"):
            thread, shares = node.reference("waiter"), node.java_class.name.endswith("$SharedNode")
        else:
            thread, shares = node.reference("thread"), node.reference("nextWaiter") is not None
        if thread:
            found[thread.address] = shares
    return found
