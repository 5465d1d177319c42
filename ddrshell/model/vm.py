"""The JVM in a dump: a few narrow services, of which each backend supplies those that its dumps have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from ddrshell.arch.cpu import Registers
from ddrshell.layout.shapes import Shapes
from ddrshell.layout.types import Struct, Types
from ddrshell.model.classes import Classes, JavaClass, JavaMethod
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.services import HPROF, Provider, Service
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems
from ddrshell.target.dump import Dump
from ddrshell.target.memory import Memory
from ddrshell.target.process import NativeThread, Region, Target
from ddrshell.target.thread_pairing import paired_threads

if TYPE_CHECKING:
    from ddrshell.model.class_files import ClassFiles
    from ddrshell.model.code import Code
    from ddrshell.model.crash_report import CrashReport, Resources
    from ddrshell.model.gc_cycle import GcCycle
    from ddrshell.model.heap_shape import HeapShape
    from ddrshell.model.incident import Incident
    from ddrshell.model.java_modules import JavaModules
    from ddrshell.model.listings import Library, ListedFrame, ListedLoader
    from ddrshell.model.locks import Locks
    from ddrshell.model.native_blocks import Category, NativeBlocks
    from ddrshell.model.roots import Roots
    from ddrshell.model.settings import Settings, ThreadWord
    from ddrshell.model.shared_cache import SharedCache
    from ddrshell.model.trace import Trace
    from ddrshell.model.vitals import Vitals
    from ddrshell.model.vm_tables import VmTables
    from ddrshell.model.zgc.heap import ZHeap

# A VM that had not yet started has none of these.
JAVA_STATE = {*HPROF.services, Service.DECLARATIONS, Service.MONITORS, Service.CODE, Service.HEAP_SPACES}


class VmInfo(NamedTuple):
    """A part that cannot be read is None, and is reported as a problem."""

    name: str | None
    version: str | None
    java_version: str | None
    collector: str | None
    options: str | None  # as the VM got them, from the environment and from files too
    details: Mapping[str, str]  # how references are stored, how locks work, ...
    command_line: str | None = None  # as a text gives it; a core's is in its process


class Flag(NamedTuple):
    name: str
    value: bool | int | float | str | None
    origin: str  # "default", "command line", "ergonomic", ...


class Vm(Provider, ABC):
    """A backend names its `kind`, and overrides the attribute of each service that this kind of dump has.

    It makes each service, and imports its module, on first use. `vm.threads` is short for
    `vm.require(Service.THREADS)`, and likewise for the others.
    """

    family: str  # "OpenJ9" or "HotSpot"; for messages, not for branching
    thread_type = ""  # the C type at a platform thread's address; like the next two, only with Service.TYPES
    class_type = ""
    method_type = ""
    reporting_functions: tuple[str, ...] = ()  # how the names start of the frames that only report a fatal error
    reporting_libraries: tuple[str, ...] = ()  # how the names start of the libraries that only trace and dump
    own_libraries: tuple[str, ...] = ("libjvm.so", "libjli.so", "libjsig.so")  # how the names start of the VM's own
    crash_report: "CrashReport | None" = None  # if the dump is one

    def __init__(self, dump: Dump, types: Types | None, problems: Problems) -> None:
        self.dump, self.problems = dump, problems
        if types is not None:
            self.types = types
        # It returns the live objects of a class. The session supplies it, as walking the heap lies a layer up.
        self.search_heap: Callable[[JavaClass], Sequence[JavaObject]] | None = None

    def missing(self, service: Service) -> str | None:
        if service in JAVA_STATE and self._is_unstarted:
            return "no VM can be read in this core: it had not yet started"
        return super().missing(service)

    def require(self, service: Service) -> Any:
        """Return a service, or raise Unsupported, which says what kind of dump has it."""
        if not self.has(service):
            raise self.unsupported(service)
        return getattr(self, service.attribute)

    @overload
    def get(self, service: Literal[Service.PROCESS]) -> Target | None: ...
    @overload
    def get(self, service: Literal[Service.MONITORS]) -> "Locks | None": ...
    @overload
    def get(self, service: Literal[Service.CODE]) -> "Code | None": ...
    @overload
    def get(self, service: Service) -> Any: ...
    def get(self, service: Service) -> Any:
        """Return a service, or None if the dump lacks it."""
        return getattr(self, service.attribute) if self.has(service) else None

    @cached_property
    def target(self) -> Target:
        if not isinstance(self.dump, Target):
            raise self.unsupported(Service.PROCESS)
        return self.dump

    @cached_property
    def memory(self) -> Memory:
        """Return the memory that objects lie in. Only that of `target` may be shown as the process's."""
        return self.dump.memory if Service.OBJECTS in self.kind.services else self.target.memory

    @cached_property
    def types(self) -> Types:
        raise self.unsupported(Service.TYPES)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.types, self.objects.reference_size)

    @property
    def native_threads(self) -> Mapping[int, NativeThread]:
        """Return the threads that have registers, by kernel id. The first is the one that took the signal."""
        if not isinstance(self.dump, Target):
            raise self.unsupported(Service.REGISTERS)
        return self.target.threads

    @property
    def regions(self) -> Sequence[Region]:
        if not isinstance(self.dump, Target):
            raise self.unsupported(Service.MAPPINGS)
        return self.target.regions

    @property
    def classes(self) -> Classes:
        raise self.unsupported(Service.CLASSES)

    @property
    def objects(self) -> Objects:
        raise self.unsupported(Service.OBJECTS)

    @property
    def threads(self) -> Threads:
        raise self.unsupported(Service.THREADS)

    @property
    def locks(self) -> "Locks":
        raise self.unsupported(Service.MONITORS)

    @property
    def code(self) -> "Code":
        raise self.unsupported(Service.CODE)

    @property
    def class_files(self) -> "ClassFiles":
        raise self.unsupported(Service.CODE)

    @property
    def java_modules(self) -> "JavaModules":
        raise self.unsupported(Service.DECLARATIONS)

    @property
    def tables(self) -> "VmTables":
        raise Unsupported(
            self.missing(Service.TYPES)
            or "only OpenJ9 has segments, J9Pools and J9HashTables; '!mappings' and '!memory' show this VM's memory"
        )

    @property
    def heap_shape(self) -> "HeapShape":
        raise self.unsupported(Service.HEAP)

    @property
    def roots(self) -> "Roots":
        raise self.unsupported(Service.ROOTS)

    @property
    def native_blocks(self) -> "NativeBlocks":
        raise self.unsupported(Service.NATIVE_MEMORY)

    @property
    def vitals(self) -> "Vitals":
        from ddrshell.model.vitals import Vitals

        vitals = Vitals()
        vitals.kind = self.kind
        return vitals

    @property
    def trace(self) -> "Trace":
        raise self.unsupported(Service.TRACE)

    @property
    def settings(self) -> "Settings":
        raise self.unsupported(Service.SETTINGS)

    @property
    def shared_cache(self) -> "SharedCache":
        raise self.unsupported(Service.SHARED_CACHE)

    @property
    def z_heap(self) -> "ZHeap":
        reason = self.missing(Service.HEAP_SPACES) or f"this {self.family} dump does not use ZGC"
        raise Unsupported(
            f"{reason}; to decode a ZGC value from elsewhere, add "
            "--layout generational or --layout legacy, or run ddrshell -c '!zaddr VALUE' with no dump"
        )

    def anchors(self) -> Sequence[Struct]:
        """Return the VM's main C structures."""
        raise self.unsupported(Service.TYPES)

    def thread_words(self, thread: JavaThread) -> "Sequence[ThreadWord]":
        """Return the fields in which the VM keeps a platform thread's flags."""
        raise self.unsupported(Service.TYPES)

    def libraries(self) -> "Sequence[Library]":
        """Return the libraries that a text lists. A core's are `target.modules`."""
        raise self.unsupported(Service.LIBRARIES)

    def listed_stack(self, thread: JavaThread | int) -> "Sequence[ListedFrame]":
        """Return the native frames that a text lists for a thread, innermost first. A core's are unwound."""
        raise self.unsupported(Service.NATIVE_STACKS)

    def listed_loaders(self) -> "Sequence[ListedLoader]":
        """Return the class loaders that a text lists, with their classes' names. Other dumps have `classes`."""
        raise self.unsupported(Service.CLASSES)

    def native_ids(self) -> Sequence[int]:
        """Return the ids of the threads that are not Java's and whose frames a text lists."""
        return ()

    def exclusion(self, method: JavaMethod) -> str | None:
        """Return the JVM option that keeps a method from being compiled."""
        return self.code.exclusion(method) if self.has(Service.CODE) else None

    def resources(self) -> "Resources | None":
        """Return what the VM wrote down of the system's memory and limits, or None if it wrote none."""
        return None

    def flags(self) -> Sequence[Flag]:
        raise self.unsupported(Service.FLAGS)

    def startup_properties(self) -> Mapping[str, str | None]:
        """Return the properties that the VM itself keeps. Java code may have changed System's since."""
        raise self.unsupported(Service.PROPERTIES)

    def backtrace(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        """Yield the methods and lines in the VM's own record of where a Throwable was made, innermost first."""
        raise self.unsupported(Service.BACKTRACES)

    def native_categories(self) -> "Category":
        """Return native memory by category. A VM may count it although its blocks cannot be read."""
        return self.native_blocks.categories()

    @abstractmethod
    def info(self) -> VmInfo: ...

    def gc_cycle(self) -> "GcCycle | None":
        """Return the collection in progress, or None if the backend sees none."""
        return None

    def incident(self) -> "Incident | None":
        """Return the error or dump event that the VM was handling, or None if it noted none."""
        return None

    def opening_remarks(self) -> Iterable[str]:
        """Return what the user should know of this VM before any answer."""
        return ()

    @cached_property
    def is_fork(self) -> bool:
        """Return whether the core is of a child that the VM forked, and then killed, to dump itself."""
        return False

    @property
    def pid(self) -> int | None:
        """Return the JVM's process id, which in the core of a fork is not the core's own."""
        return self.target.pid if self.has(Service.PROCESS) else None

    def has_started(self) -> bool:
        """Return False only if the VM has neither a heap nor a thread yet."""
        return True

    def known_threads(self) -> Sequence[JavaThread]:
        """Return the platform threads, or none if they cannot be read, for an answer that can do without them."""
        return self.threads.platform() if self.has(Service.THREADS) else ()

    def native_thread(self, native_id: int | None) -> NativeThread | None:
        """Return the dump's record of the thread that the VM knows by this id, with its registers."""
        return self._paired_threads.get(native_id or 0)

    def registers_of(self, thread: JavaThread) -> Registers | None:
        """Return a platform thread's registers, or None if the dump lacks them."""
        native = self.native_thread(thread.native_id) if self.has(Service.REGISTERS) else None
        return native.registers if native else None

    def thread_stacks(self) -> Iterable[tuple[int, range]]:
        """Yield each platform thread's id, as the VM recorded it, with each stack that it may be running on."""
        return ()

    @cached_property
    def _paired_threads(self) -> Mapping[int, NativeThread]:
        with self.problems.held_back():  # Whoever lists the threads reports their damage.
            return paired_threads(self.get(Service.REGISTERS) or {}, self.thread_stacks())

    @cached_property
    def _is_unstarted(self) -> bool:
        with suppress(Damaged):
            return not self.has_started()
        return False
