"""Blocks from the VM's own native allocator, the guards around them, and what became of those."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

WORD = 8
ADJACENT = 64  # No more than the C allocator's own bookkeeping lies between such blocks.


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
    expected: bytes
    found: bytes

    @property
    def changed(self) -> list[int]:
        pairs = zip(self.expected, self.found, strict=True)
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
    def verdict(self) -> Verdict:
        parts = {damage.part for damage in self.damage}
        if "header" in parts:
            return Verdict.HEADER_TAG_CORRUPTED
        if "footer" in parts:
            return Verdict.FOOTER_TAG_CORRUPTED
        return Verdict.FOOTER_PADDING_CORRUPTED if parts else Verdict.VALID_TAG

    @property
    def changed_before(self) -> range:
        """From the first changed byte of the header to the last."""
        return _span([at for damage in self.damage for at in damage.changed if at < self.address])

    @property
    def changed_after(self) -> range:
        """From the first changed byte behind the data to the last."""
        return _span([at for damage in self.damage for at in damage.changed if at >= self.address])


class Neighbours(NamedTuple):
    """The nearest live blocks in the same stretch of memory."""

    before: Block | None
    after: Block | None


class Cause(NamedTuple):
    name: str  # "overrun", "underrun", "double free", "stray write", "reuse" or "copy"
    explanation: str


class CallSite(NamedTuple):
    name: str | None
    blocks: int
    bytes: int


class NativeBlocks(ABC):
    @abstractmethod
    def at(self, address: int) -> Block | None:
        """The block, live or freed, whose data or header starts here."""

    @abstractmethod
    def containing(self, address: int) -> Block | None:
        """The live block that an address lies in, guards included."""

    @abstractmethod
    def neighbours(self, address: int) -> Neighbours: ...

    @abstractmethod
    def corrupt(self) -> Iterator[Block]:
        """Every damaged live block in the dump, in address order."""

    @abstractmethod
    def call_sites(self) -> Sequence[CallSite]:
        """Totals over the live blocks, damaged ones too, the most bytes first."""

    @abstractmethod
    def aborted_on(self) -> int | None:
        """The pointer that the VM refused to free, if it did."""

    def describe_inside(self, block: Block, address: int) -> str:
        """Where in a block an address lies, as in "256 bytes into the data"."""
        if address < block.address:
            return "in the header"
        if address >= block.data_end:
            return "in the padding" if address < block.footer else "in the footer"
        return f"{address - block.address:,} bytes into the data"

    def likely_cause(self, block: Block, neighbours: Neighbours, aborted_on: bool) -> Cause | None:
        if block.freed and aborted_on:
            return Cause("double free", "the VM was asked to free or resize a block that it had already freed")
        if not block.damage:
            return None
        if block.is_copy:
            return Cause("copy", "both tags agree but were made for another address, so this is a copy of a block")
        if block.freed:
            return Cause("reuse", "the block was freed, and its memory has been reused or written to since")
        if block.changed_before:
            return _cause_before(block, neighbours.before)
        return _cause_after(block, neighbours.after)


def _span(addresses: list[int]) -> range:
    return range(min(addresses), max(addresses) + 1) if addresses else range(0)


def _cause_before(block: Block, previous: Block | None) -> Cause:
    changed = block.changed_before
    from_below = changed.start < block.header + WORD // 2
    if from_below and previous and block.header - previous.end <= ADJACENT and _ran_over_its_end(previous):
        return Cause("overrun", f"writes ran off the end of the block at {previous.address:#x} and into this one")
    if changed.stop > block.address - WORD:
        return Cause("underrun", f"writes reached at least {block.address - changed.start} bytes before the data")
    if from_below:
        return Cause("overrun", "writes came from the memory below, or the C library's free() was given this block")
    return Cause(
        "stray write", f"only bytes inside the header changed, {block.address - changed.start} before the data"
    )


def _cause_after(block: Block, following: Block | None) -> Cause:
    changed = block.changed_after
    if changed.start < block.data_end + WORD:
        return Cause("overrun", f"writes reached at least {changed.stop - block.data_end} bytes past the data")
    from_above = changed.stop > block.end - WORD
    if from_above and following and following.header - block.end <= ADJACENT and following.changed_before:
        return Cause("underrun", f"writes ran off the start of the block at {following.address:#x} and into this one")
    return Cause("stray write", f"the first changed byte is {changed.start - block.data_end} bytes past the data")


def _ran_over_its_end(block: Block) -> bool:
    changed = block.changed_after
    return bool(changed) and changed.start < block.data_end + WORD and changed.stop > block.end - WORD
