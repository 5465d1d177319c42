"""Facts about handles and their tables that vmStructs leaves out, each with what confirms it on a dump."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ddrshell.dump.memory import WORD, Memory
from ddrshell.errors import Damaged
from ddrshell.problems import bounded, chain

# OopStorage starts with its name and its array of blocks. Every block must point back to the storage.
STORAGE_NAME, STORAGE_ARRAY = 0, 8
ARRAY_BLOCKS = 24  # after the capacity, the count and a reference count
BLOCK_SLOTS = 64  # then a bit for each slot in use, then the storage
MAX_BLOCKS = 1 << 26
PROBED_BLOCKS = 3  # One damaged block does not hide the storage.
STRING_TABLE_WORDS = 12  # Up to JDK 13, no global points to the string table's storage: the table does.

# A ClassLoaderData keeps its handles in a list of chunks. The right field leads to a handle that a class names.
CHUNK_SLOTS = 32  # then the count, then the next chunk
# Up to JDK 9, the word after a ClassLoaderData's loader is a list of what it depends on. It must be an Object[2].
DEPENDENCIES_AFTER_LOADER = 8

# JNIHandleBlock: after `_next` come `_last` and the block that PopLocalFrame returns to. Its count must be in range.
OUTER_FRAME_AFTER_NEXT = 16
FREE_HANDLE_TAG = 1  # Before JDK 14, a free handle has no tag, and points to another handle.

# JavaCallWrapper, which must name its thread.
WRAPPER_THREAD, WRAPPER_HANDLES = 0, 8

# Thread: the handle area follows the OS thread and the resource area. See `arena_spans` for the check.
HANDLE_AREA_AFTER_OS_THREAD = 16
ARENA_FIRST_CHUNK = (8, 16, 24)  # then the current chunk, its top and its end
ARENA_CHUNK_HEADERS = (16, 24)  # starting with the next chunk and the length
MAX_ARENA_CHUNK = 1 << 28

# Up to JDK 14, Universe's other objects lie among the exported ones. A word counts if it leads to a sound header.
UNIVERSE_MARGIN = 16 * WORD


class Span(NamedTuple):
    """A run of words."""

    start: int
    length: int

    @property
    def slots(self) -> range:
        return range(self.start, self.start + self.length * WORD, WORD)


def storage_blocks(memory: Memory, storage: int) -> Span:
    array = memory.u64(storage + STORAGE_ARRAY)
    capacity, count = memory.words(array, 2)
    return Span(array + ARRAY_BLOCKS, bounded(count, min(capacity, MAX_BLOCKS), "the number of blocks", array))


def is_storage(memory: Memory, address: int) -> bool:
    """An empty storage has no block to confirm it, and is of no interest."""
    try:
        start, count = storage_blocks(memory, address)
        owners = (block + (BLOCK_SLOTS + 1) * WORD for block in memory.words(start, min(count, PROBED_BLOCKS)))
        return any(memory.readable(owner, WORD) and memory.u64(owner) == address for owner in owners)
    except Damaged:
        return False


def block_words(memory: Memory, storage: int, block: int) -> tuple[int, ...]:
    """A slot that is not in use is null."""
    words = memory.words(block, BLOCK_SLOTS + 2)
    if words[-1] != storage:
        raise Damaged(f"the block at {block:#x} does not belong to the storage at {storage:#x}", block)
    return words[:BLOCK_SLOTS]


def handle_chunks(memory: Memory, first: int) -> Iterator[Span]:
    for chunk in chain(first, lambda chunk: memory.u64(chunk + (CHUNK_SLOTS + 1) * WORD)):
        yield Span(chunk, bounded(memory.u32(chunk + CHUNK_SLOTS * WORD), CHUNK_SLOTS, "the count of handles", chunk))


def arena_spans(memory: Memory, arena: int) -> list[Span] | None:
    """The words in use. None unless the chunks lead to the current one, whose end and top the arena must know."""
    for offset, header in product(ARENA_FIRST_CHUNK, ARENA_CHUNK_HEADERS):
        try:
            first, current, top, end = memory.words(arena + offset, 4)
            spans: list[Span] = []
            for chunk in chain(first, memory.u64):
                start = chunk + header
                size = bounded(memory.u64(chunk + WORD), MAX_ARENA_CHUNK, "the length of the chunk", chunk)
                if chunk == current and start <= top <= end == start + size:
                    return [*spans, Span(start, (top - start) // WORD)]
                spans.append(Span(start, size // WORD))
        except Damaged:
            continue
    return None
