"""The words in use in an Arena, such as a thread's handle area.

Source: Arena and Chunk in memory/arena.hpp (allocation.hpp in JDK 8), JDK 8 to 25.
"""

from contextlib import suppress
from itertools import product

from ddrshell.backends.hotspot.roots.words import WordRange
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD, Memory

ARENA_FIRST_CHUNK = (8, 16, 24)  # then the current chunk, its top and its end
ARENA_CHUNK_HEADERS = (16, 24)  # starting with the next chunk and the length
MAX_ARENA_CHUNK = 1 << 28


def arena_spans(memory: Memory, arena: int) -> list[WordRange] | None:
    """Return the words in use, or None unless the chunks lead to the current one and match its end and top."""
    for offset, header in product(ARENA_FIRST_CHUNK, ARENA_CHUNK_HEADERS):
        with suppress(Damaged):
            first, current, top, end = memory.words(arena + offset, 4)
            spans: list[WordRange] = []
            for chunk in chain(first, memory.u64):
                start = chunk + header
                size = bounded(memory.u64(chunk + WORD), MAX_ARENA_CHUNK, "the length of the chunk", chunk)
                if chunk == current and start <= top <= end == start + size:
                    return [*spans, WordRange(start, (top - start) // WORD)]
                spans.append(WordRange(start, size // WORD))
    return None
