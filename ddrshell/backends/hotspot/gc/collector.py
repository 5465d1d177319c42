"""What the rest of the backend needs from a collector."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.gc_cycle import GcCycle
from ddrshell.model.heap_shape import Colouring, HeaderForwarding, Space, Span
from ddrshell.plumbing.problems import Problem, Problems
from ddrshell.target.process import Target

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.objects import HotSpotObjects

IN_MID_MOVE = Problem(
    "the dump was taken while a collection was moving objects, "
    "so a reference may lead to where its object has not yet arrived",
    None,
)


@dataclass(eq=False, repr=False)
class Collector(ABC):
    target: Target
    types: VmStructs
    problems: Problems
    flags: FlagTable
    objects: Lazy["HotSpotObjects"]
    name = ""

    def __post_init__(self) -> None:
        self.memory = self.types.memory
        self.originals: dict[int, int] = {}  # By the address of each copy met that a pause was still working on.

    @abstractmethod
    def contains(self, address: int) -> bool: ...

    def resolve(self, word: int) -> int:
        """Return where the object is now, given an uncompressed, non-null word from a field or a handle."""
        return word

    def is_left_over(self, word: int) -> bool:
        """Return whether a word's form shows that it is no reference, in a stack chunk that has been visited."""
        return False

    def resolve_in_frame(self, word: int, thread: int = 0, sp: int = 0, chunk_end: int = 0) -> int:
        """Return the object for a word in a stack or a register. Generational ZGC needs to know where the word is.

        `thread` is its JavaThread and `sp` its frame's stack pointer, or 0 outside frames. For a word in a stack
        chunk, `chunk_end` is the end of the chunk's stack. With neither, it is looked for in every thread.
        """
        return self.resolve(word)

    def stored_form(self, address: int) -> int:
        """Return the uncompressed word that `resolve` takes to this address."""
        return address

    def interpretations(self, word: int) -> Iterator[int]:
        """Yield what a typed, uncompressed number may mean, the likeliest first."""
        if self.contains(word):
            yield self.resolve(word)

    @abstractmethod
    def spaces(self) -> Iterator[Space]:
        """Yield the spaces or regions of the heap, in any order."""

    @abstractmethod
    def capacity(self) -> int: ...

    def has_pinned(self, address: int) -> bool:
        """Return whether the object's region is pinned. A pin shows only at the next pause, so False proves nothing."""
        return False

    def cycle(self) -> GcCycle | None:
        """Return the collection in progress, if the dump shows one."""
        return None

    @property
    def is_unsettled(self) -> bool:
        """Return whether a compaction has begun to point references at where their objects have yet to arrive."""
        return False

    def warn_if_unsettled(self) -> None:
        """Report a compaction in progress. Every reader of an object calls this, so that no cached answer lacks it."""
        if self.is_unsettled:
            self.warn(IN_MID_MOVE)

    def warn(self, problem: Problem) -> None:
        if problem not in self.problems.pending:
            self.problems.report(*problem)

    def unwalkable(self) -> str | None:
        """Return why the heap cannot be walked object by object, or None if it can."""
        return None

    def spans(self, spaces: Sequence[Space]) -> Iterator[Span]:
        """Return where objects lie in these spaces, with the threads' allocation buffers still in."""
        return (Span(space.start, space.start + space.used) for space in spaces if space.used)

    def colouring(self) -> Colouring | None:
        return None

    def forwarding(self) -> HeaderForwarding | None:
        return None
