"""The JVM in a dump: a few narrow services that each backend supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.dump.core import Core, NativeThread
from ddrshell.errors import Damaged, Unsupported
from ddrshell.jvm.blocks.model import NativeBlocks
from ddrshell.jvm.classes import Classes, JavaClass
from ddrshell.jvm.locks import Locks
from ddrshell.jvm.objects import JavaObject, Objects
from ddrshell.jvm.pairing import paired_threads
from ddrshell.jvm.threads import JavaThread, Threads
from ddrshell.layout.shapes import Shapes
from ddrshell.layout.table import Struct, Types
from ddrshell.problems import Problems

if TYPE_CHECKING:
    from ddrshell.jvm.code import Code
    from ddrshell.jvm.gc_cycle import GcCycle
    from ddrshell.jvm.heap_shape import HeapShape
    from ddrshell.jvm.incident import Incident
    from ddrshell.jvm.roots import Roots
    from ddrshell.jvm.zpointers.heap import ZHeap


class VmInfo(NamedTuple):
    """A part that cannot be read is None, and is reported as a problem."""

    name: str | None
    version: str | None
    java_version: str | None
    collector: str | None
    options: str | None  # as the VM got them, from the environment and from files too
    details: Mapping[str, str]  # how references are stored, how locks work, ...


class Flag(NamedTuple):
    name: str
    value: bool | int | float | str | None
    origin: str  # "default", "command line", "ergonomic", ...


class Vm(ABC):
    """Backends make each service, and import its module, on first use."""

    family: str  # "OpenJ9" or "HotSpot"; for messages, not for branching
    thread_type: str  # the C type at a platform thread's address
    class_type: str
    method_type: str
    reporting_functions: tuple[str, ...] = ()  # how the names start of the frames that only report a fatal error

    def __init__(self, core: Core, types: Types, problems: Problems) -> None:
        self.core = core
        self.memory = core.memory
        self.types = types
        self.problems = problems
        # The live objects of a class. The session supplies it, as walking the heap lies a layer up.
        self.search_heap: Callable[[JavaClass], Sequence[JavaObject]] | None = None

    @cached_property
    def lost(self) -> str | None:
        """Why only native state can be read; None if Java's can too."""
        with suppress(Damaged):
            return None if self.has_started() else "it had not yet started"
        return None

    @abstractmethod
    def has_started(self) -> bool:
        """False only if it has neither a heap nor a thread."""

    def known_threads(self) -> Sequence[JavaThread]:
        """The platform threads, for an answer about native state that does not depend on them."""
        return () if self.lost else self.threads.platform()

    def native_thread(self, native_id: int | None) -> NativeThread | None:
        """The core's record of the thread that the VM knows by this id, with its registers."""
        return self._native_threads.get(native_id or 0)

    @cached_property
    def _native_threads(self) -> Mapping[int, NativeThread]:
        with self.problems.held_back():  # Whoever lists the threads reports their damage.
            return paired_threads(self.core.threads, self.thread_stacks())

    @abstractmethod
    def thread_stacks(self) -> Iterable[tuple[int, range]]:
        """Each platform thread's id, as the VM recorded it, with each stack that the thread may be running on."""

    def opening_remarks(self) -> Iterable[str]:
        """What the user should know of this VM before any answer."""
        return ()

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.types, self.objects.reference_size)

    @property
    @abstractmethod
    def classes(self) -> Classes: ...

    @property
    @abstractmethod
    def objects(self) -> Objects: ...

    @property
    @abstractmethod
    def threads(self) -> Threads: ...

    @property
    @abstractmethod
    def locks(self) -> Locks: ...

    @property
    @abstractmethod
    def code(self) -> "Code": ...

    @property
    def heap_shape(self) -> "HeapShape":
        raise Unsupported(f"the heap of this {self.family} dump cannot be walked")

    @property
    def roots(self) -> "Roots":
        raise Unsupported(f"the roots of this {self.family} dump cannot be read")

    @property
    @abstractmethod
    def native_blocks(self) -> NativeBlocks: ...

    @property
    def z_heap(self) -> "ZHeap":
        raise Unsupported(
            f"this {self.family} dump does not use ZGC; to decode a ZGC value from elsewhere, add "
            "--layout generational or --layout legacy, or run ddrshell -c '!zaddr VALUE' with no dump"
        )

    def gc_cycle(self) -> "GcCycle | None":
        """The collection in progress; None if the backend sees none."""
        return None

    @abstractmethod
    def incident(self) -> "Incident | None":
        """The error or dump event that the VM was handling; None if it noted none."""

    @abstractmethod
    def info(self) -> VmInfo: ...

    @abstractmethod
    def anchors(self) -> Sequence[Struct]:
        """The VM's main structures."""

    @abstractmethod
    def flags(self) -> Sequence[Flag]: ...

    @abstractmethod
    def startup_properties(self) -> Mapping[str, str | None]:
        """The properties that the VM itself keeps. Java code may have changed System's since."""
