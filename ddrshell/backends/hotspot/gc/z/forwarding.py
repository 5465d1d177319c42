"""ZGC's two kinds of table: one entry for each granule of the heap, and one for each object that moved.

Source: gc/z/zGranuleMap.hpp, zForwarding.inline.hpp and zHash.inline.hpp, JDK 11 to 25.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.model.zgc.layouts import GRANULE_SHIFT
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import LEFT_OUT, WORD, Memory

MAX_GRANULES = 1 << 26
MAX_FORWARDING_ENTRIES = 1 << 24
CHUNK = 4096
U32 = 0xFFFF_FFFF


class GranuleMap:
    def __init__(self, memory: Memory, address: int, length: int) -> None:
        self.memory = memory
        self.address = address
        self.length = bounded(length, MAX_GRANULES, "the length of the ZGC table", address)

    def at(self, offset: int) -> int:
        index = offset >> GRANULE_SHIFT
        return self.memory.u64(self.address + index * WORD) if 0 <= index < self.length else 0

    def entries(self) -> Iterator[int]:
        """Yield the non-null entries in heap order, once each, though one may span several granules."""
        previous = 0
        for first in range(0, self.length, CHUNK):
            data = self.memory.read(self.address + first * WORD, min(CHUNK, self.length - first) * WORD)
            if data != bytes(len(data)):
                for entry in self.memory.order.words(data):
                    if entry and entry != previous:
                        yield entry
                    previous = entry


def forwarding_map(memory: Memory, address: int, length: int) -> GranuleMap:
    """Return a forwarding table. It is empty if the core leaves it out, as the kernel does if it was never written."""
    try:
        memory.u64(address)
    except Fault as fault:
        if fault.reason == LEFT_OUT and not any(memory.held(address, address + length * WORD)):
            length = 0
    return GranuleMap(memory, address, length)


class EntryFormat(NamedTuple):
    """An entry packs an object's index in its old page above its new heap offset."""

    empty: int
    index_shift: int
    offset_shift: int

    def unpack(self, entry: int) -> tuple[int, int]:
        return entry >> self.index_shift, (entry & ((1 << self.index_shift) - 1)) >> self.offset_shift


class Forwarding(NamedTuple):
    """A page in a relocation set, with a hash table of its objects' new places. `start` and `end` are offsets."""

    address: int
    generation: str | None
    start: int
    end: int
    alignment_shift: int
    table: int
    length: int
    format: EntryFormat
    page_retained: bool | None
    in_place: bool

    def checked(self) -> "Forwarding":
        """Return this forwarding, or raise Damaged if its numbers make no sense."""
        valid_length = self.length.bit_count() == 1 and self.length <= MAX_FORWARDING_ENTRIES
        if not (valid_length and self.start < self.end and 3 <= self.alignment_shift <= GRANULE_SHIFT):
            values = f"offsets {self.start:#x} to {self.end:#x}, {self.length:,} entries, shift {self.alignment_shift}"
            raise Damaged(f"the ZGC forwarding at {self.address:#x} makes no sense: {values}", self.address)
        return self

    def find(self, memory: Memory, offset: int) -> int | None:
        """Return the new offset of the object that began at this one."""
        index, inside = divmod(offset - self.start, 1 << self.alignment_shift)
        if inside:
            return None
        first = _hash(index)
        for probe in range(self.length):
            entry = memory.u64(self.table + (first + probe) % self.length * WORD)
            if entry == self.format.empty:
                break
            from_index, to_offset = self.format.unpack(entry)
            if from_index == index:
                return to_offset
        return None

    def moves(self, memory: Memory) -> Iterator[tuple[int, int]]:
        """Yield the old and new offset of each object that has moved, in no order."""
        for entry in memory.words(self.table, self.length):
            if entry != self.format.empty:
                index, to_offset = self.format.unpack(entry)
                yield self.start + (index << self.alignment_shift), to_offset


def _hash(key: int) -> int:
    """Return Thomas Wang's 32-bit mix of a key, which places the entries."""
    key = (key * 32767 - 1) & U32
    key = ((key ^ (key >> 12)) * 5) & U32
    key = ((key ^ (key >> 4)) * 2057) & U32
    return key ^ (key >> 16)
