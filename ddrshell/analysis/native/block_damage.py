"""What most likely damaged a block, from which of its bytes changed."""

from typing import NamedTuple

from ddrshell.model.native_blocks import Block, Neighbours
from ddrshell.plumbing.text import counted
from ddrshell.target.memory import WORD

ADJACENT = 64  # No more than the C allocator's own bookkeeping lies between such blocks.


class DamageCause(NamedTuple):
    name: str  # "overrun", "underrun", "double free", "stray write", "reuse" or "copy"
    explanation: str


def likely_cause(block: Block, neighbours: Neighbours, aborted_on: bool) -> DamageCause | None:
    if block.freed and aborted_on:
        return DamageCause("double free", "the VM was asked to free or resize a block that it had already freed")
    if not block.damage:
        return None
    if block.is_copy:
        return DamageCause("copy", "both tags agree but were made for another address, so this is a copy of a block")
    if block.freed:
        return DamageCause("reuse", "the block was freed, and its memory has been reused or written to since")
    if block.changed_before:
        return _cause_before(block, neighbours.before)
    return _cause_after(block, neighbours.after)


def _cause_before(block: Block, previous: Block | None) -> DamageCause:
    changed = block.changed_before
    distance, from_below = block.address - changed.start, changed.start < block.header + WORD // 2
    if from_below and previous and block.header - previous.end <= ADJACENT and _ran_over_its_end(previous):
        return DamageCause("overrun", f"writes ran off the end of the block at {previous.address:#x} and into this one")
    if changed.stop > block.address - WORD:
        return DamageCause("underrun", f"writes reached at least {counted(distance, 'byte')} before the data")
    if from_below:
        return DamageCause(
            "overrun", "writes came from the memory below, or the C library's free() was given this block"
        )
    return DamageCause("stray write", f"only bytes inside the header changed, {distance} before the data")


def _cause_after(block: Block, following: Block | None) -> DamageCause:
    changed = block.changed_after
    if changed.start < block.data_end + WORD:
        distance = changed.stop - block.data_end
        return DamageCause("overrun", f"writes reached at least {counted(distance, 'byte')} past the data")
    from_above = changed.stop > block.end - WORD
    if from_above and following and following.header - block.end <= ADJACENT and following.changed_before:
        return DamageCause(
            "underrun", f"writes ran off the start of the block at {following.address:#x} and into this one"
        )
    return DamageCause("stray write", f"the first changed byte is {changed.start - block.data_end} bytes past the data")


def _ran_over_its_end(block: Block) -> bool:
    changed = block.changed_after
    return bool(changed) and changed.start < block.data_end + WORD and changed.stop > block.end - WORD
