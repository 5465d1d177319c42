"""Finds damaged blocks under an allocator that records no sizes.

Such a block has one valid guard left. So have stray copies of headers and chance pairs of bytes, and the witness that
tells them apart is the VM's own count: a half counts only if its category lacks a block that is at least as large.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.backends.hotspot.malloc.chunks import GUARDS
from ddrshell.backends.hotspot.malloc.guards import DEAD_CANARY, HEADER, LIVE_CANARY, LIVE_FOOTER, as_key
from ddrshell.model.block_table import BlockTable
from ddrshell.model.native_blocks import Amount
from ddrshell.target.memory import WORD, Extent, Memory

PIECE = 1 << 20  # words
MAX_SIZES_ADDED = 1_000_000  # for each category, over all the combinations that are tried


class Half(NamedTuple):
    header: int
    size: int
    category: int | None  # None if the header no longer tells


def halves(memory: Memory, stretch: range, live: BlockTable, largest: int) -> Iterator[Half]:
    """Yield each place with a live header, or a size that leads to a live footer, that overlaps no valid block."""
    for extent in memory.held(stretch.start, stretch.stop):
        for header, size, word in _rows(memory.order, extent, largest):
            _, after = live.beside(header)
            if live.containing(header) is None and (after is None or header + size + GUARDS <= after):
                yield Half(header, size, (word >> 32) & 0xFF if ((word >> 40) & 0xFF) == 0 and word >> 48 else None)


def accounted_for(candidates: list[Half], missing: Mapping[int, Amount]) -> Iterator[tuple[Half, int]]:
    """Yield the halves, with their categories, that make up what the counters have and the valid blocks lack."""
    for category, (blocks, size) in missing.items():
        fitting = [half for half in candidates if half.category in (category, None) and half.size <= size]
        # The counter may itself be damaged, and combinations() makes room for that many before it looks.
        sets = islice(combinations(fitting, blocks), MAX_SIZES_ADDED // blocks) if blocks <= len(fitting) else ()
        exact = [chosen for chosen in sets if sum(half.size for half in chosen) == size]
        named = [half for half in fitting if half.category == category]
        # A thread that is allocating puts the counters off a little, so an exact sum cannot be demanded.
        if len(exact) == 1:
            yield from ((half, category) for half in exact[0])
        elif len(named) <= blocks:
            yield from ((half, category) for half in named)


def _rows(order: ByteOrder, extent: Extent, largest: int) -> Iterator[tuple[int, int, int]]:
    content = np.frombuffer(extent.buffer, np.uint8, extent.end - extent.start, extent.offset)
    words = content[: len(content) & -WORD].view(order.dtype("u8"))
    for first in range(0, len(words) - 1, PIECE):
        seconds = as_key(order, words[first + 1 : first + PIECE + 1])
        sizes = words[first : first + len(seconds)]
        (at,) = np.nonzero((sizes - np.uint64(1) < largest) & ((seconds >> 48) != DEAD_CANARY))
        footers = (first + at) * WORD + HEADER.size + sizes[at].astype(np.int64)
        inside = footers < len(content) - 1
        at, footers = at[inside], footers[inside]
        has_footer = (content[footers] == LIVE_FOOTER[0]) & (content[footers + 1] == LIVE_FOOTER[1])
        for index in at[has_footer != ((seconds[at] >> 48) == LIVE_CANARY)].tolist():
            yield extent.start + (first + index) * WORD, int(sizes[index]), int(seconds[index])
