"""The JVM in a dump: a few narrow services that each backend supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.layout.shapes import Shapes
from ddrshell.layout.types import Struct, Types
from ddrshell.model.classes import Classes, JavaClass, JavaMethod
from ddrshell.model.locks import Locks
from ddrshell.model.native_blocks import Category, NativeBlocks
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems
from ddrshell.target.process import NativeThread, Target
from ddrshell.target.thread_pairing import paired_threads

if TYPE_CHECKING:
    from ddrshell.model.code import Code
    from ddrshell.model.gc_cycle import GcCycle
    from ddrshell.model.heap_shape import HeapShape
    from ddrshell.model.incident import Incident
    from ddrshell.model.roots import Roots
    from ddrshell.model.vitals import Vitals
    from ddrshell.model.zgc.heap import ZHeap

TAKE_A_CORE = "a core has: 'ddrshell --pid PID' takes one, as does -XX:+CrashOnOutOfMemoryError"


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
    """A backend must supply `classes`, `objects` and `info`. Any other service that it lacks raises Unsupported.

    Backends make each service, and import its module, on first use.
    """

    family: str  # "OpenJ9" or "HotSpot"; for messages, not for branching
    thread_type: str  # the C type at a platform thread's address
    class_type: str
    method_type: str
    reporting_functions: tuple[str, ...] = ()  # how the names start of the frames that only report a fatal error
    reporting_libraries: tuple[str, ...] = ()  # how the names start of the libraries that only trace and dump
    own_libraries: tuple[str, ...] = ("libjvm.so", "libjli.so", "libjsig.so")  # how the names start of the VM's own

    def __init__(self, target: Target, types: Types, problems: Problems) -> None:
        self.target = target
        self.memory = target.memory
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

    @property
    def process(self) -> Target:
        """The target, for an answer that shows its raw memory, its libraries or its registers."""
        if not self.target.has_process:
            raise self.lacks("the process's memory, libraries or registers")
        return self.target

    @cached_property
    def is_fork(self) -> bool:
        """Return whether the core is of a child that the VM forked, and then killed, to dump itself."""
        return False

    @property
    def pid(self) -> int | None:
        """Return the JVM's process id, which in the core of a fork is not the core's own."""
        return self.target.pid

    def has_started(self) -> bool:
        """False only if it has neither a heap nor a thread."""
        return True

    def known_threads(self) -> Sequence[JavaThread]:
        """The platform threads, for an answer about native state that does not depend on them."""
        return () if self.lost else self.threads.platform()

    def native_thread(self, native_id: int | None) -> NativeThread | None:
        """The core's record of the thread that the VM knows by this id, with its registers."""
        return self._native_threads.get(native_id or 0)

    @cached_property
    def _native_threads(self) -> Mapping[int, NativeThread]:
        with self.problems.held_back():  # Whoever lists the threads reports their damage.
            return paired_threads(self.target.threads, self.thread_stacks())

    def thread_stacks(self) -> Iterable[tuple[int, range]]:
        """Each platform thread's id, as the VM recorded it, with each stack that the thread may be running on."""
        return ()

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
    def threads(self) -> Threads:
        raise self.lacks("threads")

    @property
    def locks(self) -> Locks:
        raise self.lacks("monitors")

    @property
    def code(self) -> "Code":
        raise self.lacks("code")

    @property
    def heap_shape(self) -> "HeapShape":
        raise Unsupported(f"the heap of this {self.family} dump cannot be walked")

    @property
    def roots(self) -> "Roots":
        raise Unsupported(f"the roots of this {self.family} dump cannot be read")

    @property
    def native_blocks(self) -> NativeBlocks:
        raise self.lacks("native memory")

    def native_categories(self) -> Category:
        """A VM may count its native memory although its blocks cannot be read."""
        return self.native_blocks.categories()

    @property
    def vitals(self) -> "Vitals":
        raise self.lacks("the VM's own memory")

    @property
    def z_heap(self) -> "ZHeap":
        raise Unsupported(
            f"this {self.family} dump does not use ZGC; to decode a ZGC value from elsewhere, add "
            "--layout generational or --layout legacy, or run ddrshell -c '!zaddr VALUE' with no dump"
        )

    def gc_cycle(self) -> "GcCycle | None":
        """The collection in progress; None if the backend sees none."""
        return None

    def incident(self) -> "Incident | None":
        """The error or dump event that the VM was handling; None if it noted none."""
        return None

    @abstractmethod
    def info(self) -> VmInfo: ...

    def anchors(self) -> Sequence[Struct]:
        """The VM's main structures."""
        raise self.lacks("C structures")

    def flags(self) -> Sequence[Flag]:
        raise self.lacks("flags")

    def startup_properties(self) -> Mapping[str, str | None]:
        """The properties that the VM itself keeps. Java code may have changed System's since."""
        raise self.lacks("properties of the VM")

    def backtrace(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        """The methods and lines in the VM's own record of where a Throwable was made, innermost first."""
        raise self.lacks("where a Throwable was made")

    def lacks(self, what: str) -> Unsupported:
        return Unsupported(f"this {self.family} dump has no record of {what}; {TAKE_A_CORE}")
