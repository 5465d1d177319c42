"""Searches the heap's Strings, and finds those with equal text."""

import secrets
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.contents import Texts, group_texts, hash_texts
from ddrshell.analysis.heap.strings import PIECE, Pattern, read_strings
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import WORKERS, in_parallel, pieces


class RepeatedTexts(NamedTuple):
    """An entry for each text that several Strings have, the most wasteful first."""

    examples: Array  # nodes
    copies: Array
    wasted: Array  # the bytes that would be freed if one String served for all


class StringSearch:
    """Reads the given Strings. `nodes` are those that match, and `arrays` have their characters."""

    def __init__(self, index: ObjectIndex, strings: Array, pattern: Pattern | None) -> None:
        self._index = index
        self._copies: list[bytes] = []
        self.arrays = scratch.zeros(len(strings), np.int32)
        self._texts = Texts(*(scratch.zeros(len(strings), kind) for kind in (np.int64, np.int32, np.uint8)))
        matches = scratch.zeros(len(strings), np.bool_)

        def read(piece: tuple[int, int], control: Array) -> int:
            part = slice(*piece)
            contents = read_strings(index, strings[part])
            self._copies.extend(contents.copies)
            for whole, values in zip((self.arrays, *self._texts), (contents.arrays, *contents.texts), strict=True):
                whole[part][contents.positions] = values
            matches[part][contents.positions] = True if pattern is None else contents.matching(pattern, control)
            control[DONE] += piece[1] - piece[0]
            return len(contents.positions)

        readable = sum(in_parallel("Reading strings", len(strings), read, pieces(len(strings), PIECE)))
        self.unreadable, self.nodes = len(strings) - readable, strings
        if not matches.all():
            self.nodes, self.arrays = strings[matches], self.arrays[matches]
            self._texts = Texts(*(column[matches] for column in self._texts))

    def duplicates(self) -> RepeatedTexts:
        sizes, firsts = self._index.sizes, self.first_equals()
        copies = np.bincount(firsts)
        array_sizes = sizes[self.arrays]
        repeats, with_other_text = self._shared_arrays(firsts)
        array_sizes[with_other_text] = 0  # Such an array would not be freed.
        smallest = array_sizes[: len(copies)].copy()
        np.minimum.at(smallest, firsts, array_sizes)
        array_sizes[repeats] = 0
        in_arrays = np.bincount(firsts, array_sizes).astype(np.int64)

        texts = np.flatnonzero(copies > 1)
        examples, copies = self.nodes[texts], copies[texts]
        wasted = ((copies - 1) * sizes[examples] + in_arrays[texts] - smallest[texts]) << c.SIZE_SHIFT
        order = np.argsort(-wasted, kind="stable")
        return RepeatedTexts(examples[order], copies[order], wasted[order])

    def _shared_arrays(self, firsts: Array) -> tuple[Array, Array]:
        """Return all but one of the Strings of each array, and the Strings whose array also holds another text."""
        arrays, everyone = self.arrays, np.arange(len(firsts), dtype=np.int32)
        users = scratch.zeros(self._index.count, np.int32)
        users[arrays] = everyone
        repeats = np.flatnonzero(users[arrays] != everyone)
        differing = repeats[firsts[users[arrays[repeats]]] != firsts[repeats]]
        return repeats, np.flatnonzero(np.isin(arrays, arrays[differing]))

    def first_equals(self) -> Array:
        """Return, for each of `nodes`, the position of the first that has its text."""
        count = len(self.nodes)
        hashes, firsts = scratch.zeros(count, np.uint32), scratch.zeros(count, np.intp)
        factor = secrets.randbits(63) | 1  # Texts made to collide would otherwise take quadratic time.

        def hash_piece(piece: tuple[int, int], control: Array) -> None:
            part = slice(*piece)
            hash_texts(Texts(*(column[part] for column in self._texts)), factor, hashes[part], control)
            control[DONE] += piece[1] - piece[0]

        def group(bounds: tuple[int, int], control: Array) -> None:
            members = int(np.count_nonzero((hashes >= bounds[0]) & (hashes < bounds[1])))
            slots = scratch.zeros(1 << (members * 3 // 2).bit_length(), np.int32)
            group_texts(self._texts, hashes, *bounds, slots, firsts, control)
            control[DONE] += members

        in_parallel("Hashing strings", count, hash_piece, pieces(count, PIECE))
        in_parallel("Comparing strings", count, group, pairwise((part << 32) // WORKERS for part in range(WORKERS + 1)))
        return firsts
