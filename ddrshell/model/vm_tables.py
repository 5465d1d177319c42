"""The containers of OpenJ9's own data: lists of memory segments, pools and hash tables."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class Segment(NamedTuple):
    address: int  # of the J9MemorySegment
    start: int
    end: int
    size: int
    used: int | None  # None if the dump lacks what tells it
    type: int
    flags: Sequence[str]  # the names of the bits of `type`
    use: str


class LoaderSegments(NamedTuple):
    address: int  # of the J9ClassLoader
    name: str
    ram: Sequence[int]  # the size of each segment
    rom: Sequence[int]


class VmTables(ABC):
    """A damaged entry is reported to the VM's `problems`, and the walk goes on.

    Each walk raises Damaged at once if no container of its kind is at the address.
    """

    @abstractmethod
    def segment_lists(self) -> Mapping[str, int]:
        """Return the address of each J9MemorySegmentList, by the field that points to it."""

    @abstractmethod
    def segments(self, address: int) -> Iterator[Segment]: ...

    @abstractmethod
    def loader_segments(self) -> Iterator[LoaderSegments]:
        """Yield each loader's own segments of classes. Those of a shared class cache are no loader's."""

    @abstractmethod
    def pool(self, address: int) -> Iterator[int]:
        """Yield the address of each element of a J9Pool that is in use."""

    @abstractmethod
    def hash_table(self, address: int) -> Iterator[int]:
        """Yield the address of each entry of a J9HashTable."""
