"""What OpenJ9's trace engine recorded: each thread's latest tracepoints."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

TYPES = ("Event", "Exception", "Entry", "Exit", "Mem", "Debug", "Perf", "Assert", "AppTrace")


class TracedThread(NamedTuple):
    address: int  # of its J9VMThread; 0 for the buffer that all threads share, with the collector's history
    os_thread: int  # its J9Thread
    name: str
    has_ended: bool | None = None  # If it has, another thread may have its address. A Snap file does not tell.


class Tracepoint(NamedTuple):
    ticks: int  # of the VM's finest clock
    thread: TracedThread
    component: str
    number: int
    container: str | None  # the component that a library was linked into
    arguments: bytes
    address: int  # in a Snap file, the offset

    @property
    def name(self) -> str:
        return f"{self.component}{f'({self.container})' if self.container else ''}.{self.number}"


class Message(NamedTuple):
    """A tracepoint in words. One with no format that fits has no type and no template, and its raw arguments."""

    text: str
    type: str | None = None
    template: str | None = None
    values: Sequence[int | str] | None = None


class Formats(ABC):
    """The messages of tracepoints, from a JDK's .dat files."""

    files: Sequence[Path]

    @abstractmethod
    def message(self, tracepoint: Tracepoint) -> Message: ...

    @abstractmethod
    def template(self, component: str, number: int) -> str | None: ...


class TraceComponent(NamedTuple):
    name: str
    container: str | None
    address: int  # of its UtModuleInfo
    size: int  # in tracepoints
    active: dict[int, list[str]]  # by tracepoint, where it is sent: "MAXIMAL", "PRINT", ...


class Trace(ABC):
    started: datetime
    service_level: str
    options: Sequence[str]  # those of -Xtrace that took effect, the defaults included

    @abstractmethod
    def threads(self) -> Sequence[TracedThread]:
        """Return the threads that have a buffer."""

    @abstractmethod
    def tracepoints(self, wanted: Callable[[TracedThread], bool] | None = None) -> Iterator[Tracepoint]:
        """Yield the tracepoints of all threads or of some, the oldest first."""

    @abstractmethod
    def nanoseconds(self, tracepoint: Tracepoint) -> int | None:
        """Return how long after `started` it was, or None if the buffers do not tell how fast the clock runs."""

    @abstractmethod
    def formats(self, folder: Path | None = None) -> Formats:
        """Return the formats in a folder, or else those that came with the dump or are in its JDK."""

    @abstractmethod
    def components(self) -> Sequence[TraceComponent]: ...

    @abstractmethod
    def write(self, file: BinaryIO) -> int:
        """Write a Snap file, and return how many buffers it has."""

    def last_thread(self) -> TracedThread | None:
        """Return the thread that the dump was taken for, if nothing but the trace tells that."""
        return None
