"""What a VM wrote down as it died, where a core would have the process itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.arch.cpu import Arch
from ddrshell.model.code import Area
from ddrshell.model.listings import ListedFrame, ListedMapping
from ddrshell.target.memory import Memory


class Figure(NamedTuple):
    value: int
    dump_line: int | None


class Resources(NamedTuple):
    """What the process asked for, had and might have. Sizes are in bytes. None is not told, or is no limit."""

    system: str | None = None  # "linux", "windows", "bsd", "solaris" or "aix"
    bits: Figure | None = None  # of an address
    requested: Figure | None = None
    physical: Figure | None = None
    available: Figure | None = None  # of the physical memory, with what the kernel could reclaim
    free_swap: Figure | None = None
    commit_limit: Figure | None = None
    committed: Figure | None = None  # by all processes
    container_limit: Figure | None = None
    container_used: Figure | None = None
    footprint: Figure | None = None  # of this process: resident, or on Windows committed
    address_limit: Figure | None = None
    virtual: Figure | None = None  # the size of this process's mappings
    low_heap: Figure | None = None  # where the Java heap starts, if compressed oops keep it low
    break_end: Figure | None = None  # where the memory ends that malloc took with brk
    mapping_limit: Figure | None = None
    mappings: Figure | None = None
    task_limit: Figure | None = None  # of the container
    tasks: Figure | None = None
    user_thread_limit: Figure | None = None
    system_thread_limit: Figure | None = None
    threads: Figure | None = None  # of this process
    has_no_user_thread_limit: bool = False  # It is told to be unlimited.
    malloc_limit_line: int | None = None  # where -XX:MallocLimit is set


class ZgcFigures(NamedTuple):
    """What is told of ZGC's layout."""

    cpu: str | None  # as the VM spells it
    offset_maximum: int | None
    capacity: int | None
    store_good: int | None  # of the generational layout
    good: int | None  # of the legacy layout
    some_address: int | None  # a value that the VM called a zaddress


class CrashReport(ABC):
    cpu: Arch
    failed_stack: range | None  # the addresses of the stack of the thread that failed
    thread_type: str | None  # the VM's class of that thread, such as "GCTaskThread"
    thread_name: str | None  # also if it is no Java thread
    operation: tuple[str, int] | None  # the VM operation that was running, and the line that names it
    lists_all_mappings: bool  # An address in none of `mappings` was not mapped.

    @property
    @abstractmethod
    def frames(self) -> Sequence[ListedFrame]:
        """Return the frames of the thread that failed, innermost first."""

    @property
    @abstractmethod
    def memory(self) -> Memory:
        """Return the few bytes that were printed, such as those round the pc."""

    @property
    @abstractmethod
    def mappings(self) -> Sequence[ListedMapping]:
        """Return the mappings in the order of their addresses."""

    @property
    @abstractmethod
    def areas(self) -> Sequence[Area]:
        """Return the Java heap, the code cache and the threads' stacks."""

    @property
    @abstractmethod
    def remarks(self) -> Mapping[int, tuple[str, str]]:
        """Return, by a register's value, the kind of thing that the VM found it to be and a few words on it."""

    @abstractmethod
    def zgc(self) -> ZgcFigures | None:
        """Return None if the VM did not use ZGC."""

    def mapping_at(self, address: int) -> ListedMapping | None:
        return next((each for each in self.mappings if each.start <= address < each.end), None)
