"""The blocks in which the VM keeps handles, and the objects that their words refer to."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD, Memory

# Blocks of JNI handles: JNIHandleBlock in runtime/jniHandles.hpp, JDK 8 to 25.
BLOCK = "JNIHandleBlock"
# After `_next` come `_last` and the block that PopLocalFrame returns to. Its count must be in range.
OUTER_FRAME_AFTER_NEXT = 16
FREE_HANDLE_TAG = 1  # Before JDK 14, a free handle has no tag, and points to another handle.
# A thread's handle area: Arena and Chunk in memory/arena.hpp (allocation.hpp in JDK 8), JDK 8 to 25.
ARENA_FIRST_CHUNK = (8, 16, 24)  # then the current chunk, its top and its end
ARENA_CHUNK_HEADERS = (16, 24)  # starting with the next chunk and the length
MAX_ARENA_CHUNK = 1 << 28


class WordRange(NamedTuple):
    start: int
    length: int

    @property
    def slots(self) -> range:
        return range(self.start, self.start + self.length * WORD, WORD)


def resolved(problems: Problems, resolve: Callable[[int], int], words: Iterable[int], what: str | None) -> list[int]:
    """Return the words' objects, less nulls. With no `what` to report under, a word that leads nowhere is dead."""
    targets: list[int] = []
    remaining = filter(None, words)
    while True:
        try:
            targets.extend(filter(None, map(resolve, remaining)))
            return targets
        except Damaged as damage:
            if what is not None:
                problems.report(f"{what}: {damage}", damage.address)


def handle_words(types: VmStructs, first: int) -> Iterator[int]:
    """Yield the handles in use, also in the frames that PushLocalFrame has covered."""
    memory, link = types.memory, types.offset(BLOCK, "_next")
    statics = types.view("JNIHandles")
    deleted = statics["_deleted_handle"] if statics.has("_deleted_handle") else 0
    for frame in chain(first, lambda block: memory.u64(block + link + OUTER_FRAME_AFTER_NEXT)):
        spans = list(_spans(types, frame))
        slots = {slot for span in spans for slot in span.slots}
        for span in spans:
            for word in memory.words(*span):
                if word and word != deleted and not word & FREE_HANDLE_TAG and word not in slots:
                    yield word


def _spans(types: VmStructs, first: int) -> Iterator[WordRange]:
    capacity = types.constant(BLOCK, "block_size_in_oops")
    for address in chain(first, lambda block: types.view(BLOCK, block)["_next"]):
        block = types.view(BLOCK, address)
        count = bounded(block["_top"], capacity, "the count of JNI handles", address)
        yield WordRange(block.address_of("_handles"), count)
        if count < capacity:  # Those that follow are left over from an earlier call.
            return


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
