"""The chunks of glibc's malloc, each named by the address that malloc returned.

A tracked block has no checksum, so the size that malloc recorded for it is the independent witness.

Source: malloc/malloc.c in glibc, checked on 2.36.
"""

from collections.abc import Iterable

from ddrshell.backends.hotspot.malloc.guards import FOOTER_SIZE, HEADER, LIVE_CANARY, read_header
from ddrshell.target.memory import WORD, Memory

ALIGNMENT = 16
SMALLEST = 32
PREVIOUS_IN_USE, MAPPED = 1, 2
GUARDS = HEADER.size + FOOTER_SIZE


class MallocChunks:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def _word(self, chunk: int) -> int:
        return self._memory.u64(chunk - WORD) if self._memory.readable(chunk - WORD, WORD) else 0

    def sizes(self, chunk: int) -> range:
        """Return the sizes of data for which malloc could have given this chunk. It is empty if that is no chunk."""
        word = self._word(chunk)
        size = word & -WORD
        if chunk % ALIGNMENT or size % ALIGNMENT or size < SMALLEST:
            return range(0)
        if word & MAPPED:
            most = size - 2 * WORD - GUARDS
            page = self._memory.page_size
            aligned = chunk % page == 2 * WORD and size % page == 0
            return range(max(most - page - ALIGNMENT, 0), most + 1) if aligned else range(0)
        most = size - WORD - GUARDS
        return range(max(most - SMALLEST + 1, 0), most + 1)  # A rest too small to be a chunk is not split off.

    def following(self, chunk: int) -> int | None:
        word = self._word(chunk)
        after = chunk + (word & -WORD)
        return after if self.sizes(chunk) and not word & MAPPED and self._memory.readable(after - WORD, WORD) else None

    def is_in_use(self, chunk: int) -> bool:
        """Return whether malloc counts a chunk as in use, as it does a small freed one that it keeps at hand."""
        after = self.following(chunk)
        if after is None:
            return bool(self.sizes(chunk) and self._word(chunk) & MAPPED)
        return bool(self._word(after) & PREVIOUS_IN_USE and self.sizes(after))

    def has_footer(self, chunk: int, size: int, footer: bytes) -> bool:
        at = chunk + HEADER.size + size
        return self._memory.readable(at, FOOTER_SIZE) and self._memory.read(at, FOOTER_SIZE) == footer

    def sizes_with_footer(self, chunk: int, footer: bytes) -> list[int]:
        sizes = self.sizes(chunk)
        start, length = chunk + HEADER.size + sizes.start, len(sizes) + FOOTER_SIZE - 1
        if not sizes or not self._memory.readable(start, length):
            return []
        tail = self._memory.read(start, length)
        return [size for offset, size in enumerate(sizes) if tail.startswith(footer, offset)]


class UnknownChunks(MallocChunks):
    """Another allocator's, such as jemalloc's, tcmalloc's or musl's. They keep no size before the data."""

    def sizes(self, chunk: int) -> range:
        return range(0)


def chunks_of(memory: Memory, tracked: Iterable[int]) -> MallocChunks:
    """Return glibc's chunks if malloc's size fits most of these blocks, given by the address of their data."""
    chunks, fits = MallocChunks(memory), []
    for header in (address - HEADER.size for address in tracked):
        if memory.readable(header, HEADER.size) and (stored := read_header(memory, header)).canary == LIVE_CANARY:
            fits.append(stored.size in chunks.sizes(header))
    return chunks if 2 * sum(fits) >= len(fits) else UnknownChunks(memory)
