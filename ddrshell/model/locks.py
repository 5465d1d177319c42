"""What a backend must know of monitors. `analysis.locks` builds the whole picture from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ddrshell.model.classes import JavaClass
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.errors import Unsupported


class LockState(NamedTuple):
    """What an object's header, and the monitor behind it, say."""

    kind: str  # "unlocked", "inflated", "flat", "stack", "lightweight", "biased", "unknown", ...
    owner: JavaThread | None = None
    entries: int | None = 0  # None if only the owner's frames can tell, as for a biased or stack lock
    address: int | None = None  # of the inflated monitor
    lost_owner: int | None = None  # the owner word, if it names no living thread


class Wait(NamedTuple):
    relation: Literal["blocked", "waiting", "parked"]
    object: int


@dataclass(frozen=True)
class MonitorRecord:
    list_name: Literal["ordinary", "JNI"]
    address: int
    slot: int  # where the record holds its object
    object: int
    count: int
    frame: int | None  # the address of the frame's first argument


class Mutex(NamedTuple):
    """A lock of the VM itself."""

    name: str
    address: int
    owner: str | None  # a Java thread's name, or a description of another thread
    blocked: Sequence[str] = ()
    waiting: Sequence[str] = ()


class WorldStop(NamedTuple):
    """A safepoint, or exclusive VM access, that is requested or held."""

    name: str  # "safepoint" or "exclusive VM access"
    reached: bool
    requester: str | None
    reason: str | None
    unanswered: Sequence[JavaThread]
    seconds: float | None = None  # that it has waited at least, if the dump tells
    spinning: Sequence[JavaThread] = ()  # those of the unanswered that are in a loop which never checks for it


class Initialisation(NamedTuple):
    java_class: JavaClass
    thread: JavaThread | None  # that runs its static initialiser


class Locks(ABC):
    @abstractmethod
    def state(self, address: int) -> LockState: ...

    @abstractmethod
    def awaited(self, thread: JavaThread) -> Wait | None:
        """Return the monitor that the thread is blocked on or waits in. Only a dump without objects gives parking."""

    def entered_outside_frames(self, thread: JavaThread) -> Mapping[int, int]:
        """Return the count, by object, of the entries that no frame's `locks` list: those made through JNI."""
        return {}

    def inflated(self) -> Sequence[int]:
        """Return the objects that have an inflated monitor."""
        raise Unsupported("the dump does not say which monitors are inflated")

    def mutexes(self) -> Sequence[Mutex]:
        return ()

    def world_stop(self) -> WorldStop | None:
        return None

    def initialisation_awaited(self, thread: JavaThread) -> Initialisation | None:
        """Return the class that the thread needs, if another thread is initialising it."""
        return None

    def possibly_held(self, thread: JavaThread) -> Iterable[int]:
        """Return, with no heap scan, objects whose lock may name the thread though its frames do not show them."""
        return ()

    def records(self, thread: JavaThread) -> Sequence[MonitorRecord]:
        raise Unsupported("only OpenJ9 keeps monitor records, and only a core has them; leave out --records")


@dataclass
class ListedLocks(Locks):
    """The locks of a dump without objects, as its text lists them. A lock is the number that the text gives it."""

    threads: Threads  # whose frames list the monitors that they entered
    class_names: dict[int, str] = field(default_factory=dict)  # of every lock
    waits: dict[JavaThread, Wait] = field(default_factory=dict)
    synchronizers: dict[int, JavaThread] = field(default_factory=dict)  # the owners of java.util.concurrent locks
    owners: dict[int, JavaThread] = field(default_factory=dict)  # of monitors, where the text names them outright
    lost_owners: dict[int, str] = field(default_factory=dict)  # of java.util.concurrent locks, described
    initialisations: dict[JavaThread, str | None] = field(default_factory=dict)  # the class that a thread waits for
    initialisers: dict[JavaThread, JavaThread] = field(default_factory=dict)  # of that class, where the text says
    lists_all_threads: bool = True  # If not, a wait may be for a thread that the text lacks.
    gaps: list[str] = field(default_factory=list)  # the kinds of wait that this text cannot show, in words

    def state(self, address: int) -> LockState:
        owner = self.owners.get(address) or self._owners.get(address)
        return LockState("unknown", owner, None if owner else 0)

    def awaited(self, thread: JavaThread) -> Wait | None:
        return self.waits.get(thread)

    def possibly_held(self, thread: JavaThread) -> Iterable[int]:
        return self._named_holds.get(thread, ())

    @cached_property
    def _named_holds(self) -> Mapping[JavaThread, Sequence[int]]:
        holds: dict[JavaThread, list[int]] = {}
        for lock, owner in self.owners.items():
            holds.setdefault(owner, []).append(lock)
        return holds

    @cached_property
    def _owners(self) -> Mapping[int, JavaThread]:
        """Return the owner of each monitor. A thread in wait() has given up a monitor that its frames still list."""
        return {
            lock.object: thread
            for thread in self.threads.all()
            for frame in self.threads.frames(thread)
            for lock in frame.locks
            if self.waits.get(thread) not in (Wait("blocked", lock.object), Wait("waiting", lock.object))
        }
