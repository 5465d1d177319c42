"""Helps to find what vmStructs does not export, by searching libjvm's variables."""

from collections.abc import Iterator

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory
from ddrshell.target.modules import Module
from ddrshell.target.process import Target


def text_or_none(memory: Memory, address: int, *, inline: bool = False) -> str | None:
    """For probing: the short C string at an address, or behind the pointer there."""
    try:
        return memory.c_string(address if inline else memory.u64(address), 128)
    except Damaged:
        return None


def libjvm_globals(memory: Memory, libjvm: Module) -> Iterator[int]:
    """The words of libjvm's writable data, in address order."""
    for segment in (segment for segment in libjvm.segments if "w" in segment.permissions):
        for low, high, _, _ in memory.held(segment.start & -WORD, segment.end):
            yield from memory.words(low, (high - low) // WORD)


def libjvm_of(target: Target) -> Module:
    """A profiler may map the file once more, in one piece, to read its symbols."""
    return max(target.modules.named("libjvm.so"), key=lambda module: len(module.mappings))
