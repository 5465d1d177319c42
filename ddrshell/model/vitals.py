"""What a VM can say of its own health: its memory outside the heap, its clock and its recent events."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ddrshell.model.gc_history import GcHistory
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Provider, Service
from ddrshell.model.threads import JavaThread

MAX_MILLISECONDS = 1 << 43  # No date or uptime exceeds some centuries.


class Usage(NamedTuple):
    used: int = 0
    committed: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(self.used + other.used, self.committed + other.committed)


class MemoryArea(NamedTuple):
    """Sizes are in bytes. None is what the dump does not tell, or for `limit`, that there is none.

    Internal, and may change: dump_line.
    """

    name: str
    used: int | None = None
    committed: int | None = None
    limit: int | None = None
    members: int | None = None  # buffers, threads, or queued objects
    option: str | None = None  # that sets the limit
    exhausted: bool = False  # The VM can put no more in it.
    limits_committed: bool = False  # The limit applies to what is committed, however little of that is used.
    dump_line: int | None = None  # where a text gives its size

    @property
    def fill(self) -> float | None:
        """Return the share of its limit that is taken, from 0 to 1."""
        size = self.committed if self.used is None or self.limits_committed else self.used
        return size / self.limit if size is not None and self.limit else None


class OutOfMemory(NamedTuple):
    area: str  # a MemoryArea's name, or "native memory"
    message: str | None
    thread: JavaThread | None
    requested: int | None  # bytes


class Backlog(NamedTuple):
    length: int
    objects: Iterator[JavaObject]


class Clock(NamedTuple):
    started: datetime | None
    uptime: float | None  # in seconds
    is_lower_bound: bool = False  # The uptime is that of the last thing that the VM noted.
    dumped: datetime | None = None  # where it does not follow from the others


class Event(NamedTuple):
    log: str
    time: float | None  # in seconds of uptime; None if the dump does not tell when the VM started
    text: str


class Vitals(Provider):
    """A backend overrides what its dumps tell."""

    def heap_area(self) -> MemoryArea:
        """Return the heap's figures, in a dump that has no objects."""
        raise self.unsupported(Service.HEAP)

    def direct_area(self) -> MemoryArea:
        """Return the direct buffers' figures, in a dump that has no objects."""
        raise self.unsupported(Service.OBJECTS)

    def stack_area(self) -> MemoryArea | None:
        """Return what is reserved for threads' stacks, in a dump that has no process; None if it does not tell."""
        return None

    def other_areas(self) -> Sequence[MemoryArea]:
        """Return the areas that only this kind of dump sums up."""
        return ()

    def class_memory(self) -> Mapping[int, Usage]:
        """Return what classes take outside the heap, by the address of their loader's object; 0 is the boot loader."""
        raise self.unsupported(Service.VM_MEMORY)

    def class_areas(self) -> Sequence[MemoryArea]:
        """Return the sum of `class_memory` as "metaspace", and then any part of it that has a limit of its own."""
        raise self.unsupported(Service.VM_MEMORY)

    def code_cache(self) -> MemoryArea:
        raise self.unsupported(Service.VM_MEMORY)

    def shared_cache_areas(self) -> Sequence[MemoryArea]:
        """Return a shared class cache that the VM adds to, and then its parts that have limits of their own."""
        return ()

    def finalizer_queue(self) -> Backlog:
        """Return the dead objects whose finalizers have yet to run."""
        raise self.unsupported(Service.FIELDS if self.has(Service.OBJECTS) else Service.OBJECTS)

    def clock(self) -> Clock:
        return Clock(None, None)

    def events(self) -> Sequence[Event]:
        raise self.unsupported(Service.EVENTS)

    def gc_history(self) -> GcHistory:
        """Return the VM's totals of its collections, and the last few."""
        raise self.unsupported(Service.EVENTS)

    def refused_allocation(self, thread: JavaThread) -> int | None:
        """Return the bytes of the object that the thread is failing to allocate, if the VM has a record of them."""
        return None
