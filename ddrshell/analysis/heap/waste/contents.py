"""Strings and arrays whose contents repeat: each other's, or one element."""

import secrets
from collections.abc import Iterator

import numpy as np

from ddrshell.analysis.heap.duplicates import StringSearch
from ddrshell.analysis.heap.fields import array_lengths, by_class, irregular_among
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.contents import locate
from ddrshell.analysis.heap.kernels.wasting import Blocks, equal_blocks, hash_blocks
from ddrshell.analysis.heap.mapped_areas import pointer_to
from ddrshell.analysis.heap.strings import PIECE, is_string
from ddrshell.analysis.heap.waste.live_heap import LiveHeap, Wasted
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import FORMATS
from ddrshell.model.services import Service
from ddrshell.model.signatures import is_reference
from ddrshell.plumbing.text import counted

LEAST_CONSTANT = 8  # elements; fewer are often the same by chance


def duplicate_strings(heap: LiveHeap) -> Iterator[Wasted]:
    """Yield the copies of Strings. An array counts once, and only if no String that stays has it too."""
    search = StringSearch(heap.index, heap.instances(is_string), None)
    if search.unreadable:
        heap.gaps[f"Left out, with no text to read: {counted(search.unreadable, 'String')}."] = ["duplicate_string"]
    heap.is_accounted[search.arrays] = True
    copies, positions = heap.copies("duplicate_string", search.nodes, search.first_equals())
    arrays = search.arrays[positions]
    order = np.argsort(heap.holders.ranks()[copies.holders])[::-1]
    users = scratch.zeros(heap.index.count, np.int32)  # of each array: the copy that it counts for
    users[arrays[order]] = order
    users[np.delete(search.arrays, positions)] = -1
    yield copies._replace(saves=copies.saves + heap.sizes(arrays) * (users[arrays] == np.arange(len(arrays))))


def repetitive_arrays(heap: LiveHeap) -> Iterator[Wasted]:
    """Yield the constant arrays, and the copies among the others. It must come after those that account for arrays."""
    index = heap.index
    references = _unaccounted(heap, heap.instances(lambda each: is_reference(each.element_signature or "V")))
    lengths = array_lengths(index, references)
    long, empty = references[lengths >= LEAST_CONSTANT], references[lengths == 0]
    constant = long[heap.filled_slots(long) == 0]
    yield heap.copies("duplicate_array", empty, np.unique(index.rows[empty], return_inverse=True)[1])[0]
    if index.layout.vm.has(Service.FIELDS):
        arrays = _Contents(index, _unaccounted(heap, heap.instances(_has_primitives)))
        is_constant = arrays.is_uniform & (arrays.blocks.sizes >= LEAST_CONSTANT * arrays.widths)
        constant = np.concatenate([constant, arrays.nodes[is_constant]])
        others = np.flatnonzero(~is_constant)
        yield heap.copies("duplicate_array", arrays.nodes[others], arrays.groups(others))[0]
    yield Wasted("constant_array", constant, heap.sizes(constant), heap.holders.of(constant))


def _has_primitives(java_class: JavaClass) -> bool:
    return java_class.element_signature in FORMATS


def _unaccounted(heap: LiveHeap, arrays: Array) -> Array:
    return arrays.compress(~heap.is_accounted[arrays])


class _Contents:
    """The bytes of those arrays of primitives that can be read."""

    def __init__(self, index: ObjectIndex, arrays: Array) -> None:
        layout, self._rows = index.layout, index.rows
        for java_class, _ in by_class(index, arrays, lambda each: each):
            layout.vm.objects.report_unreliable(java_class, java_class.element_signature or "")
        rules = layout.tables.rules[: len(layout.classes) + 1]
        widths, bases = (rules[:, column][index.rows[arrays]] for column in (c.SCALE, c.BASE))
        pointers, sizes = index.addresses[arrays] + bases, array_lengths(index, arrays) * widths
        layout.vm.memory.prepare(pointers, sizes.clip(0))
        locate(layout.tables.areas, pointers, sizes)
        pointers[irregular_among(index, arrays)] = 0
        self._copies: list[bytes] = []  # of arrays that do not lie in one piece
        for position in np.flatnonzero((pointers == 0) & (sizes > 0)).tolist():
            with layout.vm.problems.guard(f"the array at {index.address(arrays[position]):#x}"):
                self._copies.append(index.object(arrays[position]).element_bytes())
                if len(self._copies[-1]) >= sizes[position]:
                    pointers[position] = pointer_to(self._copies[-1])
        kept = (sizes == 0) | ((pointers != 0) & (sizes > 0))
        self.nodes, self.widths, self.blocks = arrays[kept], widths[kept], Blocks(pointers[kept], sizes[kept])
        self._hashes, self.is_uniform = index.rows[self.nodes].astype(np.int64), np.zeros(len(self.nodes), np.bool_)
        factor = secrets.randbits(63) | 1  # So no dump can be made to hide its copies behind equal hashes.

        def run(piece: tuple[int, int], control: Array) -> None:
            part = slice(*piece)
            hash_blocks(self._at(part), self.widths[part], factor, self._hashes[part], self.is_uniform[part], control)
            control[DONE] += piece[1] - piece[0]

        in_parallel("Hashing arrays", len(self.nodes), run, pieces(len(self.nodes), PIECE))

    def groups(self, chosen: Array) -> Array:
        """Return, for each of some arrays, the position among them of one that stands for all its equals."""
        _, firsts, places = np.unique(self._hashes[chosen], return_index=True, return_inverse=True)
        groups: Array = firsts[places]
        later = np.flatnonzero(groups != np.arange(len(groups)))
        ours, theirs, is_equal = chosen[later], chosen[groups[later]], np.zeros(len(later), np.bool_)
        equal_blocks(self._at(ours), self._at(theirs), is_equal)
        differing = later[~is_equal | (self._rows[self.nodes[ours]] != self._rows[self.nodes[theirs]])]
        groups[differing] = differing
        return groups

    def _at(self, chosen: Array | slice) -> Blocks:
        return Blocks(*(column[chosen] for column in self.blocks))
