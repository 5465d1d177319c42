"""Blocks from the VM's own native allocator, the guards around them, and what became of those."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import CUT_OFF, END, Memory

if TYPE_CHECKING:
    from ddrshell.model.block_table import BlockTable


class Verdict(StrEnum):
    VALID_TAG = "VALID_TAG"
    HEADER_TAG_CORRUPTED = "HEADER_TAG_CORRUPTED"
    FOOTER_TAG_CORRUPTED = "FOOTER_TAG_CORRUPTED"
    FOOTER_PADDING_CORRUPTED = "FOOTER_PADDING_CORRUPTED"
    NOT_A_TAG = "NOT_A_TAG"


class Damage(NamedTuple):
    """One field of a guard that does not hold what the allocator wrote."""

    part: str  # "header", "padding" or "footer"
    field: str
    address: int
    expected: bytes | None  # None if it cannot be told, though what is there cannot be right
    found: bytes

    @property
    def changed(self) -> list[int]:
        pairs = zip(self.expected or [None] * len(self.found), self.found, strict=True)
        return [self.address + offset for offset, (expected, found) in enumerate(pairs) if expected != found]


@dataclass(frozen=True)
class Block:
    """Header, data, padding and footer lie in that order."""

    header: int
    address: int  # as the allocator returned it
    size: int
    footer: int
    end: int
    callsite: str | None
    category: str | None
    freed: bool = False
    damage: Sequence[Damage] = ()
    is_copy: bool = False  # Both guards were made for another address.
    remark: str | None = None

    @property
    def data_end(self) -> int:
        return self.address + self.size

    @property
    def source(self) -> str:
        """Return its call site or category in brief: the innermost function, or a file with no folder."""
        return (self.callsite or self.category or "").partition(" < ")[0].rpartition("/")[2]

    @property
    def verdict(self) -> Verdict:
        parts = {damage.part for damage in self.damage}
        if "header" in parts:
            return Verdict.HEADER_TAG_CORRUPTED
        if "footer" in parts:
            return Verdict.FOOTER_TAG_CORRUPTED
        return Verdict.FOOTER_PADDING_CORRUPTED if parts else Verdict.VALID_TAG

    @property
    def changed_before(self) -> range:
        """Return the range from the first changed byte of the header to the last."""
        return _span([at for damage in self.damage for at in damage.changed if at < self.address])

    @property
    def changed_after(self) -> range:
        """Return the range from the first changed byte behind the data to the last."""
        return _span([at for damage in self.damage for at in damage.changed if at >= self.address])


class Neighbours(NamedTuple):
    """The nearest live blocks in the same stretch of memory."""

    before: Block | None
    after: Block | None


class Amount(NamedTuple):
    blocks: int = 0
    bytes: int = 0

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.blocks + other.blocks, self.bytes + other.bytes)

    def minus(self, other: "Amount") -> "Amount":
        return Amount(self.blocks - other.blocks, self.bytes - other.bytes)


class CallSite(NamedTuple):
    name: str | None
    blocks: int
    bytes: int
    largest: int


class Allocation(NamedTuple):
    address: int
    size: int
    callsite: str | None


class Category(NamedTuple):
    name: str
    own: Amount
    children: Sequence["Category"] = ()

    @property
    def total(self) -> Amount:
        return Amount(*map(sum, zip(self.own, *(child.total for child in self.children), strict=True)))


class NativeBlocks(ABC):
    """A backend finds the blocks in one stretch of memory at a time, so a look-up never scans the whole dump."""

    def __init__(self, memory: Memory, problems: Problems) -> None:
        self._memory = memory
        self.problems = problems

    @abstractmethod
    def at(self, address: int) -> Block | None:
        """Return the block, live or freed, whose data or header starts here."""

    @abstractmethod
    def aborted_on(self) -> int | None:
        """Return the pointer that the VM refused to free, if it did."""

    @abstractmethod
    def categories(self) -> Category:
        """Return the VM's own account of its native memory."""

    @abstractmethod
    def unsafe_pointer(self, block: Block) -> int | None:
        """Return what Unsafe.allocateMemory gave for a live block, or None if it cannot have come from there."""

    @abstractmethod
    def _java_heap(self) -> range: ...

    @abstractmethod
    def _live(self, header: int) -> Block | None: ...

    @abstractmethod
    def _table(self, stretch: range) -> "BlockTable":
        """Return the live blocks of a stretch."""

    @abstractmethod
    def tables(self, freed: bool = False) -> Iterator["BlockTable"]:
        """Yield tables of the live or the freed blocks of the whole dump."""

    @abstractmethod
    def _suspects(self) -> Iterator[int]:
        """Yield the headers of the live blocks that may be damaged, in address order."""

    @abstractmethod
    def site_name(self, key: int) -> str | None: ...

    def containing(self, address: int) -> Block | None:
        """Return the live block that an address lies in, guards included."""
        header = self._table(self._stretch_at(address)).containing(address)
        return None if header is None else self._live(header)

    def neighbours(self, address: int) -> Neighbours:
        blocks: list[Block | None] = [None, None]
        for side, header in enumerate(self._table(self._stretch_at(address)).beside(address)):
            with self.problems.guard(f"the block next to {address:#x}"):
                blocks[side] = None if header is None else self._live(header)
        return Neighbours(*blocks)

    def corrupt(self) -> Iterator[Block]:
        """Yield every damaged live block in the dump, in address order."""
        for header in self._suspects():
            with self.problems.guard(f"the block with its header at {header:#x}"):
                if (block := self._live(header)) and block.damage:
                    yield block

    def call_sites(self, freed: bool = False) -> Sequence[CallSite]:
        """Return each call site's totals over the blocks, damaged ones too, the most bytes first."""
        sites: dict[str | None, CallSite] = {}
        for table in self.tables(freed):
            for key, blocks, size, largest in table.totals():
                name = self.site_name(key)
                site = sites.get(name, CallSite(name, 0, 0, 0))
                sites[name] = CallSite(name, site.blocks + blocks, site.bytes + size, max(site.largest, largest))
        return sorted(sites.values(), key=lambda site: (-site.bytes, site.name or ""))

    def allocations(self, matches: Callable[[str], bool], freed: bool = False) -> Iterator[Allocation]:
        """Yield the blocks of the call sites whose names match, in address order."""
        for table in self.tables(freed):
            names = {key: self.site_name(key) for key, *_ in table.totals()}
            for header, size, key in table.with_keys([key for key, name in names.items() if matches(name or "")]):
                yield Allocation(header + table.header_size, size, names[key])

    def unsearched(self) -> str | None:
        """Return why `corrupt` may have missed a live block, if there is a reason to think so."""
        return None

    def class_metadata(self) -> Iterator[int]:
        """Yield addresses in the memory that holds classes, where that is not made of blocks."""
        return iter(())

    @cached_property
    def _stretches(self) -> list[range]:
        """Return the runs of adjacent segments outside the Java heap. A block lies within one run."""
        stretches: list[range] = []
        heap = range(0)
        with suppress(ShellError):  # Without its bounds the heap is searched too, which only takes longer.
            heap = self._java_heap()
        for extent in self._memory.extents:
            if extent.start in heap and extent.end <= heap.stop:
                continue
            joined = stretches and stretches[-1].stop == extent.start
            stretches.append(range(stretches.pop().start if joined else extent.start, min(extent.end, END)))
        return stretches

    def _stretch_at(self, address: int) -> range:
        position = bisect_right(self._stretches, address, key=lambda stretch: stretch.start) - 1
        return self._stretches[position] if position >= 0 and address in self._stretches[position] else range(0)

    def _searched(self) -> list[range]:
        """Return the stretches for an answer about the whole dump, and report it if some are cut off."""
        if gap := next((gap for gap in self._memory.gaps if gap.reason == CUT_OFF), None):
            self.problems.report(f"memory from {gap.start:#x} on is {CUT_OFF}, and was not searched", gap.start)
        return self._stretches

    def describe_inside(self, block: Block, address: int) -> str:
        """Return where in a block an address lies, as in "256 bytes into the data"."""
        if address < block.address:
            return "in the header"
        if address >= block.data_end:
            return "in the padding" if address < block.footer else "in the footer"
        return f"{address - block.address:,} bytes into the data"


def _span(addresses: list[int]) -> range:
    return range(min(addresses), max(addresses) + 1) if addresses else range(0)
