"""Threads and their frames, as every backend presents them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NewType

from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaValue
from ddrshell.model.services import Provider, Service
from ddrshell.model.signatures import type_name
from ddrshell.plumbing.problems import Problems, remembered

MAX_FRAMES = 1_000_000
LINE_HANDLES = 1_000_000_000  # plus its line, names a thread that has no id; no id is so large

State = Literal["NEW", "RUNNABLE", "BLOCKED", "WAITING", "TIMED_WAITING", "TERMINATED", "UNKNOWN"]
FrameKind = Literal["interpreted", "compiled", "inlined", "native", "unknown"]  # native: a native method
How = Literal["bytecode", "synchronized method", "JNI", "java.util.concurrent", "unknown code"]
TimesOf = Callable[[int | None], tuple[float | None, float | None]]  # processor time and age, by kernel id


@dataclass(eq=False)
class JavaThread:
    """Internal, and may change: dump_line, handle, omits_frames."""

    name: str
    address: int  # of the J9VMThread or JavaThread; for a virtual thread, of its object; 0 if the dump does not tell
    object: int  # its java.lang.Thread; 0 if it has none
    java_id: int | None
    native_id: int | None  # the kernel's id; None for a virtual thread
    state: State
    daemon: bool | None
    activity: str | None = None  # finer than the state: "sleeping", "parked", "in native", ...
    virtual: bool = False
    carrier: "JavaThread | None" = None  # of a mounted virtual thread
    cpu_seconds: float | None = None
    elapsed_seconds: float | None = None  # since it started
    dump_line: int | None = None  # where its entry starts, in a dump that is text
    omits_frames: bool = False  # The dump's writer left out its outer frames.

    @property
    def handle(self) -> int:
        """Return the number by which a command can name it."""
        return self.address or self.java_id or (LINE_HANDLES + self.dump_line if self.dump_line else 0)

    def __repr__(self) -> str:
        return f"<thread {self.name!r}>"


# As a command's argument: a thread, after the virtual thread that it runs if it was given by its VM structure.
RunningThreads = NewType("RunningThreads", list[JavaThread])


class FrameLock(NamedTuple):
    """One entry of a monitor that a frame has made, or is blocked in making."""

    object: int  # 0 if the compiler removed the object
    how: How
    eliminated: bool = False  # The compiler proved it needless, so the object's header may not show it.


@dataclass(eq=False, repr=False)
class Frame:
    """A backend subclasses this to keep what it needs for `Threads.slots`.

    Internal, and may change: approximate, bci, locks, pc, sp.
    """

    method: JavaMethod
    kind: FrameKind
    bci: int | None = None
    pc: int | None = None  # in machine code
    sp: int | None = None
    locks: Sequence[FrameLock] = ()  # one for each entry, the oldest first

    @property
    def line(self) -> int | None:
        return None if self.bci is None else self.method.line_at(self.bci)

    def __repr__(self) -> str:
        return f"<{self.kind} frame {self.method.full_name}{'' if self.line is None else f':{self.line}'}>"

    @property
    def approximate(self) -> bool:
        """Return whether it was stopped where the compiler described nothing, so that its line is a nearby one."""
        return False


@dataclass(eq=False, repr=False)
class NamedFrame(Frame):
    """A frame of a stack trace, which gives a source line and no bytecode index."""

    source_line: int | None = None
    dump_line: int | None = None  # where it stands, in a dump that is text

    @property
    def line(self) -> int | None:
        return self.source_line


class FrameSlot(NamedTuple):
    role: Literal["local", "stack", "monitor", "spill", "object"]  # object: a reference at an unknown place
    number: int  # for a local, its slot in the class file's numbering
    address: int | None  # None for a constant or a register
    word: int | None  # as stored; None if optimised away
    signature: str | None = None  # None if the dump does not tell its type, and then `value` means nothing
    value: JavaValue = None
    name: str | None = None

    @property
    def type_name(self) -> str | None:
        return type_name(self.signature) if self.signature else None


class Threads(Provider, ABC):
    """Damage is reported to `problems`, and what could be read is returned."""

    problems: Problems
    omissions: Sequence[str] = ()  # sentences on what this dump's writer leaves out
    encodes_references = False  # A frame may hold a reference as another word than its object's address.

    @abstractmethod
    def platform(self) -> Sequence[JavaThread]: ...

    @abstractmethod
    def virtual(self) -> Sequence[JavaThread]:
        """Return the virtual threads that have started and not yet ended, mounted or not."""

    @abstractmethod
    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        """Return the frames, innermost first. A carrier's do not include those of its virtual thread."""

    def why_no_frames(self, thread: JavaThread) -> str | None:
        """Return why the dump does not give a thread's frames, or None if it does."""
        return None

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        raise self.unsupported(Service.FRAME_SLOTS)

    def frames_from(self, thread: JavaThread, sp: int, pc: int, base: int | None) -> Sequence[Frame]:
        """Return the frames from a compiled one outwards. `base` is a J9VMEntryLocalStorage, or a frame pointer."""
        raise self.unsupported(Service.CODE)

    def stack_parts(self, thread: JavaThread) -> Iterable[range]:
        """Return the parts in use of the stacks that a thread's Java frames lie on."""
        raise self.unsupported(Service.PROCESS)

    def continuation_addresses(self, thread: JavaThread) -> Sequence[int]:
        """Return the addresses of a virtual thread's Continuation, and of the VM's structure for it."""
        return ()

    def all(self) -> Sequence[JavaThread]:
        return [*self.platform(), *self.virtual()]

    @remembered
    def by_address(self) -> Mapping[int, JavaThread]:
        """Return the platform threads by the address of the VM's structure."""
        return {thread.address: thread for thread in self.platform()}

    def mounted_on(self, carrier: JavaThread) -> JavaThread | None:
        """Return the virtual thread that a platform thread is running, or None."""
        return next((thread for thread in self.virtual() if thread.carrier is carrier), None)

    def known_alike(self, threads: Sequence[JavaThread]) -> list[list[JavaThread]]:
        """Group threads whose frames are at the same places, as far as that shows without unwinding each."""
        return [[thread] for thread in threads]
