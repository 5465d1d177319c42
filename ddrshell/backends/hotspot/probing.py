"""Helps to find what vmStructs does not export, by searching libjvm's variables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def text_or_none(memory: Memory, address: int, *, inline: bool = False) -> str | None:
    """For probing: the short C string at an address, or behind the pointer there."""
    try:
        return memory.c_string(address if inline else memory.u64(address), 128)
    except Damaged:
        return None


def libjvm_globals(vm: "HotSpot") -> Iterator[int]:
    """The words of libjvm's writable data, in address order."""
    for segment in (segment for segment in vm.libjvm.segments if "w" in segment.permissions):
        for low, high, _, _ in vm.memory.held(segment.start & -WORD, segment.end):
            yield from vm.memory.words(low, (high - low) // WORD)
