"""Finds the memory tags in a stretch of the dump, with numpy over the mapped file.

A tag's sum covers its own address, and freeing a block changes both eyecatchers. So a sound tag with a live
eyecatcher is one end of a live block: copied, freed and reused memory holds none.

Source: OMR's port/common/omrmemtag.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from ddrshell.arch.byte_order import BIG
from ddrshell.backends.openj9.malloc.tags import MemTag, TagFormat
from ddrshell.backends.openj9.numbers import U32
from ddrshell.model.block_table import BlockTable, Words
from ddrshell.target.memory import WORD, Extent

PIECE_WORDS = 1 << 15  # A piece and its scratch arrays stay in the CPU's cache.
BATCH = 1 << 16
# The columns of the table of tags. BEFORE is the word before a tag: for a footer, it has the padding.
ADDRESS, EYECATCHER, SIZE, CALLSITE, CATEGORY, BEFORE, RESIDUE = range(7)
COLUMNS = 7


class TagIndex:
    """The blocks in some extents, found from either end. Their keys point to the names of their call sites."""

    def __init__(self, form: TagFormat, extents: Iterable[Extent]) -> None:
        self._form = form
        tables = [table for extent in extents for table in _tags_in(form, extent)]
        tags = np.concatenate([np.empty((0, COLUMNS), np.uint64), *tables])
        tags = tags[np.argsort(tags[:, ADDRESS], kind="stable")]
        headers, footers = (tags[tags[:, EYECATCHER] == eyecatcher] for eyecatcher in form.live)
        self._freed_footers = tags[tags[:, EYECATCHER] == form.freed.footer]
        claimed = self._headers_of(footers)
        starts, first, sound_ends = np.unique(
            np.concatenate([headers[:, ADDRESS], claimed]), return_index=True, return_counts=True
        )
        self._sound_tags = np.concatenate([headers, footers])[first]
        self.live = self._table(starts, self._sound_tags)
        agree = self._sound_tags[np.searchsorted(starts, claimed), SIZE:BEFORE] == footers[:, SIZE:BEFORE]
        doubtful = claimed[~(agree.all(axis=1) & self._padding_is_whole(footers))]
        self.suspects: list[int] = sorted({*starts[sound_ends != 2].tolist(), *doubtful.tolist()})

    def sound_tag(self, header: int) -> MemTag | None:
        """Return a sound tag of the live block that starts here: its header, or failing that its footer."""
        position = self.live.position(header)
        return None if position is None else self._form.read(int(self._sound_tags[position, ADDRESS]))

    def freed(self) -> BlockTable:
        """Return the freed blocks whose memory is not in use again, by their footers: free() overwrites headers."""
        footers = self._freed_footers[self._freed_footers[:, RESIDUE] == 0]
        headers = self._headers_of(footers)
        spare = np.isin(headers, self.live.outside(headers))
        spare &= np.isin(footers[:, ADDRESS], self.live.outside(footers[:, ADDRESS]))
        return self._table(headers[spare], footers[spare])

    def freed_footers(self, header: int) -> list[MemTag]:
        """Return the freed footers, sound or not, whose size leads back to this header. The nearest is first."""
        matching = self._freed_footers[self._headers_of(self._freed_footers) == header]
        return [self._form.read(address) for address in matching[:, ADDRESS].tolist()]

    def categories(self) -> list[int]:
        return list(map(int, np.unique(self._sound_tags[:, CATEGORY])))

    def _table(self, headers: Words, tags: Words) -> BlockTable:
        rows = np.column_stack([headers, tags[:, SIZE], tags[:, CALLSITE]])
        return BlockTable(rows, self._form.size, self._form.size, WORD)

    def _spans(self, tags: Words) -> Words:
        return ((tags[:, SIZE] + np.uint64(WORD - 1)) & ~np.uint64(WORD - 1)) + np.uint64(self._form.size)

    def _headers_of(self, footers: Words) -> Words:
        return footers[:, ADDRESS] - self._spans(footers)

    def _padding_is_whole(self, footers: Words) -> NDArray[np.bool_]:
        data_bits = footers[:, SIZE] % np.uint64(WORD) * np.uint64(8)
        filled = np.uint64(int.from_bytes(bytes([self._form.padding_byte]) * WORD))
        wrong = footers[:, BEFORE] ^ filled
        padding = wrong << data_bits if self._form.memory.order is BIG else wrong >> data_bits
        whole: NDArray[np.bool_] = (data_bits == 0) | (padding == 0)
        return whole


def _tags_in(form: TagFormat, extent: Extent) -> Iterator[Words]:
    """Yield tables of the sound live tags and of all freed footers."""
    start = extent.start + -extent.start % WORD
    if extent.end - start < WORD:
        return
    words = np.frombuffer(
        extent.buffer, form.memory.order.dtype("u8"), (extent.end - start) // WORD, extent.offset + start - extent.start
    )
    wanted = (*form.live, form.freed.footer)
    for positions in _candidates(words, wanted, _eyecatcher_shift(form)):
        positions = positions[np.isin((words[positions] >> _eyecatcher_shift(form)) & U32, wanted)]
        addresses = positions.astype(np.uint64) * np.uint64(WORD) + np.uint64(start)
        rows = words[np.clip(positions[:, None] + np.arange(-1, form.size // WORD), 0, len(words) - 1)]
        whole = np.ones(len(rows), bool)
        for edge in np.flatnonzero((positions == 0) | (positions > len(words) - form.size // WORD)):
            whole[edge] = _read_across_edge(form, int(addresses[edge]), rows[edge])
        table = _table(form, addresses[whole], rows[whole])
        yield table[(table[:, RESIDUE] == 0) | (table[:, EYECATCHER] == form.freed.footer)]


def _eyecatcher_shift(form: TagFormat) -> int:
    """Return the lowest bit of the eyecatcher, in the word that it starts."""
    return 8 * form.memory.order.low_part(4)


def _candidates(words: Words, eyecatchers: tuple[int, ...], shift: int) -> Iterator[NDArray[np.intp]]:
    """Yield batches of the positions of words that have the bits which all eyecatchers share."""
    mask = U32 & ~reduce(or_, (eyecatcher ^ eyecatchers[0] for eyecatcher in eyecatchers))
    shared_bits, shared_value = np.uint64(mask << shift), np.uint64((eyecatchers[0] & mask) << shift)
    batch, count = [], 0
    for first in range(0, len(words), PIECE_WORDS):
        (hits,) = ((words[first : first + PIECE_WORDS] & shared_bits) == shared_value).nonzero()
        if len(hits):
            batch.append(hits + first)
            count += len(hits)
        if count >= BATCH:
            yield np.concatenate(batch)
            batch, count = [], 0
    if batch:
        yield np.concatenate(batch)


def _read_across_edge(form: TagFormat, address: int, row: Words) -> bool:
    """Fill in the row of a tag at the edge of a segment. Return whether the dump holds the tag."""
    if form.memory.readable(address - WORD, WORD):
        row[0] = form.memory.u64(address - WORD)
    if not form.memory.readable(address, form.size):
        return False
    row[1:] = np.frombuffer(form.memory.read(address, form.size), form.memory.order.dtype("u8"))
    return True


def _table(form: TagFormat, addresses: Words, rows: Words) -> Words:
    tags = rows[:, 1:]
    total = np.bitwise_xor.reduce(tags, axis=1) ^ addresses
    body = (tags[:, form.offsets[name] // WORD] for name in ("allocSize", "callSite", "category"))
    return np.column_stack(
        [addresses, (tags[:, 0] >> _eyecatcher_shift(form)) & U32, *body, rows[:, 0], (total ^ (total >> 32)) & U32]
    )
