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


def synchronizer(lock: JavaObject) -> Synchronizer | None:
    """Return who holds a java.util.concurrent lock exclusively, or None for a free lock or any other object."""
    owner = lock.field_of(OWNABLE, "exclusiveOwnerThread")
    if not isinstance(owner, JavaObject):
        return None
    holds = 1
    if lock.java_class.extends(f"{LOCKS}.ReentrantLock$Sync"):
        holds = lock.integer("state")
    elif lock.java_class.extends(READ_WRITE):
        holds = _reads_and_writes(lock)[1]
    return Synchronizer(lock.address, owner.address, holds)


def read_count(lock: JavaObject) -> int:
    """Return how often a ReentrantReadWriteLock is held for reading; 0 for any other lock."""
    return _reads_and_writes(lock)[0] if lock.java_class.extends(READ_WRITE) else 0


def _reads_and_writes(lock: JavaObject) -> tuple[int, int]:
    """Return the counts of read and write holds, which are the upper and the lower half of the state."""
    half = 32 if lock.field_slot("state").signature == "J" else 16
    state, mask = lock.integer("state"), (1 << half) - 1
    return (state >> half) & mask, state & mask


def readers(lock: JavaObject, counted: Mapping[int, Sequence[tuple[int, int]]]) -> list[Synchronizer]:
    """Return who holds a read lock. It notes its first reader; `counted` has (thread, holds) by thread-local."""
    first = lock.reference("firstReader")
    holders = [(first.address, lock.integer("firstReaderHoldCount"))] if first else []
    holders += counted.get(lock.required("readHolds").address, ())
    return [Synchronizer(lock.address, thread, holds, shared=True) for thread, holds in holders if holds > 0]


def read_counters(thread: JavaObject) -> Iterator[tuple[int, int]]:
    """Yield each thread-local in which the thread counts its holds of a read lock, with that count."""
    for key, value in thread_local_entries(thread.field_of("java.lang.Thread", "threadLocals")):
        if isinstance(key, JavaObject) and isinstance(value, JavaObject) and value.java_class.name == HOLD_COUNTER:
            yield key.address, value.integer("count")


def queued(lock: JavaObject) -> Mapping[int, bool]:
    """Return the objects of the threads in the lock's queue, front first, with whether each wants to share it."""
    waiters = {}
    tail = next(filter(None, (lock.field_of(owner, "tail") for owner in QUEUED)), None)
    for node in reversed(list(linked(tail, "prev"))):  # Only the links from the tail are always whole.
        if node.has_field("waiter"):
            thread, shares = node.reference("waiter"), node.java_class.name.endswith("$SharedNode")
        else:
            thread, shares = node.reference("thread"), node.reference("nextWaiter") is not None
        if thread:
            waiters[thread.address] = shares
    return waiters
