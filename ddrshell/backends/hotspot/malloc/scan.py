"""Finds the tracked blocks in a stretch of the dump, with numpy over the mapped file.

A block has three witnesses: its header, its footer and malloc's size for its chunk. Any two that agree make it
one. Freeing a block changes both canaries, so freed and reused memory has no live ones.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ddrshell.backends.hotspot.malloc import guards
from ddrshell.backends.hotspot.malloc.chunks import ALIGNMENT, GUARDS, MAPPED, SMALLEST, MallocChunks
from ddrshell.backends.hotspot.malloc.guards import DEAD_CANARY, FOOTER_SIZE, HEADER, LIVE_CANARY, LIVE_FOOTER
from ddrshell.model.block_table import BlockTable, Mask, Words
from ddrshell.target.memory import WORD, Extent, Memory

PIECE = 1 << 15  # Headers tested at a time, so that the scratch arrays stay in the CPU's cache.
SLACK = WORD + GUARDS  # The least by which a chunk exceeds its data.


class NmtIndex:
    """`live` and `freed` have the header's second word as their key. `suspects` are live blocks to look at closely."""

    def __init__(self, memory: Memory, chunks: MallocChunks, stretch: range, plain_bits: int, categories: int) -> None:
        """Scan a stretch. `plain_bits` are those of a header's second word that are the same in every live block."""
        self._memory, self._chunks = memory, chunks
        self._plain_bits, self._categories = plain_bits, categories
        valid, freed, doubtful = [np.empty((0, 3), np.uint64)], [np.empty((0, 3), np.uint64)], []
        mapped = [np.empty(0, np.uint64)]
        for extent in memory.held(stretch.start, stretch.stop):
            mapped.append(_mapped_chunks(memory, extent))
            for rows in _candidates(memory, extent):
                canary, category = rows[:, 2] >> 48, (rows[:, 2] >> 32) & 0xFF
                formed = ((rows[:, 2] & np.uint64(plain_bits)) == 0) & (category < categories)
                whole = formed & (canary == LIVE_CANARY) & _has_footer(extent, rows)
                valid.append(rows[whole])
                freed.append(rows[formed & (canary == DEAD_CANARY)])
                doubtful.append(rows[~whole & (canary != DEAD_CANARY), 0])
        self.live = BlockTable(np.concatenate(valid), HEADER.size, FOOTER_SIZE).outermost()
        self._freed, self._mapped = np.concatenate(freed), np.concatenate(mapped)
        headers = np.concatenate([np.empty(0, np.uint64), *doubtful])
        self.suspects: list[int] = []
        sized = ((header, self._size(header)) for header in self.live.outside(headers).tolist())
        self.add([(header, size, self.key(header)) for header, size in sized if size is not None])

    def add(self, rows: list[tuple[int, int, int]]) -> None:
        """Add live blocks as suspects. Each row has a header's address, a size and a key."""
        self.live = self.live.joined(np.array(rows, np.uint64).reshape(-1, 3))
        self.suspects = sorted({*self.suspects, *(header for header, _, _ in rows)})

    def freed(self, size_of: Callable[[int], int | None]) -> BlockTable:
        """Return the freed blocks that still have their canary, and whose size can be told."""
        rows = self._freed[np.isin(self._freed[:, 0], self.live.outside(self._freed[:, 0]))].tolist()
        known = [(header, size, key) for header, _, key in rows if (size := size_of(header)) is not None]
        return BlockTable(np.array(known, np.uint64).reshape(-1, 3), HEADER.size, FOOTER_SIZE)

    def places_for(self, size: int) -> Iterator[int]:
        """Yield where a block of this size could be that has lost its header, and perhaps malloc's size too."""
        chunks = self._chunks
        for chunk, stop in self._untracked_chunks():
            if chunk + size + GUARDS <= stop and chunks.has_footer(chunk, size, LIVE_FOOTER):
                sizes, is_dying = chunks.sizes(chunk), guards.read_header(self._memory, chunk).canary == DEAD_CANARY
                if not is_dying and (not sizes or (size in sizes and chunks.is_in_use(chunk))):
                    yield chunk

    def _untracked_chunks(self) -> Iterator[tuple[int, int]]:
        """Yield the chunks that are mapped or follow live blocks, and are no blocks, each with its gap's end."""
        yield from ((chunk, 1 << 64) for chunk in self.live.outside(self._mapped).tolist())
        headers = self.live.headers
        (before_gaps,) = np.nonzero(np.append(headers[1:] - self.live.ends[:-1] >= SMALLEST, len(headers) > 0))
        for position in before_gaps.tolist():
            stop = int(headers[position + 1]) if position + 1 < len(headers) else 1 << 64
            chunk = self._chunks.following(int(headers[position]))
            while chunk is not None and chunk < stop:
                yield chunk, stop
                chunk = self._chunks.following(chunk)

    def key(self, address: int) -> int:
        """Return a block's key. A damaged header still names its site if damage stopped short; zeros do not count."""
        header, word = guards.read_header(self._memory, address), guards.key_at(self._memory, address)
        formed = header.category < self._categories and not word & self._plain_bits
        if formed and (header.canary == LIVE_CANARY or header.category):
            return (LIVE_CANARY << 48) | (word & ((1 << 48) - 1))
        return guards.UNKNOWN_CATEGORY << 32

    def _size(self, address: int) -> int | None:
        """Return the size of a block that the scan could not call valid, if there is one here."""
        chunks, header = self._chunks, guards.read_header(self._memory, address)
        has_footer = chunks.has_footer(address, header.size, LIVE_FOOTER)
        fits = header.size in chunks.sizes(address)
        if header.canary != LIVE_CANARY:
            return header.size if has_footer and fits and chunks.is_in_use(address) else None
        formed = (self.key(address) >> 48) == LIVE_CANARY
        if has_footer and (formed or fits):
            return header.size
        if not formed:
            return None
        footers = chunks.sizes_with_footer(address, LIVE_FOOTER)
        if not fits:
            return footers[-1] if footers else None
        # A size that is only a little off leaves the real footer near by.
        return next((size for size in footers if size > header.size + FOOTER_SIZE), header.size)


def _candidates(memory: Memory, extent: Extent) -> Iterator[Words]:
    """Yield rows of address, size and second word, for headers with a canary or a size that suits the word before."""
    start = extent.start + WORD + -(extent.start + WORD) % ALIGNMENT
    count = (extent.end - start) // ALIGNMENT
    if count <= 0:
        return
    words = _words(memory, extent, start - WORD, 2 * count + 1)
    canaries = words.view(memory.order.dtype("u2"))[11::8]
    parts = []
    for first in range(0, count, PIECE):
        piece, canary = words[2 * first : 2 * (first + PIECE) + 1], canaries[first : first + PIECE].copy()
        excess = piece[:-1:2] - piece[1::2] - np.uint64(SLACK)
        hits = (canary == LIVE_CANARY) | (canary == DEAD_CANARY) | (excess < SMALLEST + WORD)
        parts.append(np.flatnonzero(hits) + first)
    parts.append(((_mapped_chunks(memory, extent) - np.uint64(start)) // np.uint64(ALIGNMENT)).astype(np.intp))
    at = np.unique(np.concatenate(parts))
    addresses = at.astype(np.uint64) * np.uint64(ALIGNMENT) + np.uint64(start)
    rows = np.column_stack([addresses, words[2 * at + 1], guards.as_key(memory.order, words[2 * at + 2])])
    has_canary = np.isin(rows[:, 2] >> 48, (LIVE_CANARY, DEAD_CANARY))
    yield rows[has_canary | _has_footer(extent, rows) | (((rows[:, 1] >> 40) == 0) & ~_ends_inside(extent, rows))]


def _mapped_chunks(memory: Memory, extent: Extent) -> Words:
    """Return the chunks that malloc gave pages of their own, and that exceed their data by up to a page."""
    page = memory.page_size
    start = extent.start + -extent.start % page
    count = (extent.end - start) // page
    if count <= 0:
        return np.empty(0, np.uint64)
    words = _words(memory, extent, start, count * page // WORD)
    (pages,) = np.nonzero((words[1 :: page // WORD] & np.uint64(page - 1)) == MAPPED)
    return pages.astype(np.uint64) * np.uint64(page) + np.uint64(start + 2 * WORD)


def _ends_inside(extent: Extent, rows: Words) -> Mask:
    room = np.uint64(extent.end) - rows[:, 0]
    inside: Mask = (room >= GUARDS) & (rows[:, 1] <= room - np.uint64(GUARDS))
    return inside


def _has_footer(extent: Extent, rows: Words) -> Mask:
    content = np.frombuffer(extent.buffer, np.uint8, extent.end - extent.start, extent.offset)
    has = _ends_inside(extent, rows)
    footers = rows[has, 0] + rows[has, 1] + np.uint64(HEADER.size) - np.uint64(extent.start)
    has[has] = (content[footers] == LIVE_FOOTER[0]) & (content[footers + np.uint64(1)] == LIVE_FOOTER[1])
    return has


def _words(memory: Memory, extent: Extent, start: int, count: int) -> Words:
    return np.frombuffer(extent.buffer, memory.order.dtype("u8"), count, extent.offset + start - extent.start)
