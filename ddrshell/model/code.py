"""The code that a VM generated and the bytecodes that it runs, as every backend presents them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.layout.types import Struct
from ddrshell.model.bytecodes import Bytecode
from ddrshell.model.classes import JavaMethod
from ddrshell.model.threads import Frame, JavaThread


class Generated(NamedTuple):
    """A stretch of machine code that is in no library."""

    kind: Literal["compiled", "interpreter", "stub"]
    name: str
    start: int  # where an instruction begins
    end: int
    method: JavaMethod | None = None
    compiler: str | None = None  # "C2", "C1, tier 3", ...


class Position(NamedTuple):
    method: JavaMethod
    bci: int | None

    @property
    def line(self) -> int | None:
        return None if self.bci is None else self.method.line_at(self.bci)


class JavaRun(NamedTuple):
    """Java frames that have no native frame between them."""

    frames: Sequence[Frame]
    place: int  # on the native stack: above the frames that the run called, and within or below its caller's
    entry: Registers | None = None  # of the stub that called the run
    caller: Registers | None = None  # of the native function that called that stub


class Area(NamedTuple):
    start: int
    end: int
    use: str
    thread: JavaThread | None = None  # whose stack it is
    native_id: int | None = None  # the kernel's id of that thread, if it is not a Java thread
    stack_kind: str = "stack"  # "Java stack" or "native stack", where a thread has one of each

    @property
    def is_stack(self) -> bool:
        return self.thread is not None or self.native_id is not None


class Compilation(NamedTuple):
    """The work that a compiler thread had in hand."""

    compiler: str  # "JIT", "C1" or "C2"
    method: JavaMethod | None  # None if the VM did not note it
    level: str | None = None  # "level cold", "tier 3", ...
    dump_line: int | None = None  # where a text tells of it


class Request(NamedTuple):
    """A method that waits to be compiled."""

    address: int  # of the VM's record of it
    queue: str
    method: JavaMethod
    level: str | None
    is_recompilation: bool
    priority: int | None = None


def hotspot_exclusion(method: JavaMethod) -> str:
    """Return HotSpot's option that keeps a method from being compiled."""
    owner = re.sub(r"/(0x)?[0-9a-f]+$", "*", method.class_name)  # A hidden class has another address in each run.
    return f"-XX:CompileCommand=exclude,{owner}::{method.name}"


class Code(ABC):
    @abstractmethod
    def at(self, address: int) -> Generated | None: ...

    @abstractmethod
    def positions(self, instruction: range) -> Sequence[Position]:
        """Return the Java calls that an instruction stands for, innermost first, as far as the compiler says."""

    @abstractmethod
    def bodies(self, method: JavaMethod) -> Sequence[Generated]:
        """Return the method's compiled code, that in use first."""

    @abstractmethod
    def bytecodes(self, method: JavaMethod) -> Iterable[Bytecode]:
        """Return the bytecodes as the class file has them. Iterating raises Damaged where they cannot be decoded."""

    @abstractmethod
    def runs(self, thread: JavaThread) -> Sequence[JavaRun]:
        """Return the Java frames of a platform thread and of the virtual thread that it carries, innermost first."""

    @abstractmethod
    def areas(self) -> Iterator[Area]:
        """Yield the code cache, the threads' stacks, and any other segments that the VM lists."""

    @abstractmethod
    def metadata_at(self, address: int) -> tuple[Struct, int] | None:
        """Return the VM's record of the compiled method that an address lies in, and the bytes of its frames."""

    @abstractmethod
    def queued(self) -> Iterator[Request]:
        """Yield what waits in each of the compilers' queues."""

    def unmounted_stacks(self) -> Iterator[Area]:
        """Yield the stacks of unmounted virtual threads, if the VM keeps them outside the heap."""
        return iter(())

    def compilation(self, thread: JavaThread) -> Compilation | None:
        """Return what a thread was compiling, or None if it was not compiling."""
        return None

    def exclusion(self, method: JavaMethod) -> str | None:
        """Return the JVM option that keeps a method from being compiled."""
        return None

    def saved_context(self, thread: JavaThread) -> int | None:
        """Return the address of the ucontext_t that the VM noted when this thread crashed."""
        return None
