"""Where an array keeps its elements: after its header, off the heap, or in leaves that a spine points to."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ddrshell.backends.openj9.gc.object_model import ObjectModel
from ddrshell.backends.openj9.numbers import aligned
from ddrshell.backends.openj9.structures import gc_extensions, is_balanced
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_LENGTH = (1 << 31) - 1


class ArrayShape(NamedTuple):
    kind: Literal["contiguous", "off-heap", "discontiguous", "hybrid"]  # hybrid: the last leaf is in the spine
    spine_size: int  # of the object itself, before alignment
    leaf_bytes: int = 0  # on the heap, apart from the spine


class Arrays:
    def __init__(self, objects: ObjectModel) -> None:
        self.objects, self.memory, self.types = objects, objects.memory, objects.types
        java_vm, extensions = objects.java_vm, gc_extensions(objects.java_vm)
        self._width = "Compressed" if objects.compressed else "Full"
        contiguous, split = (f"J9IndexableObject{kind}{self._width}" for kind in ("Contiguous", "Discontiguous"))
        self.length_offset, self.split_length_offset = (self.types.offset(name, "size") for name in (contiguous, split))
        if java_vm.has("contiguousIndexableHeaderSize"):  # It depends on the GC policy.
            self.header = java_vm["contiguousIndexableHeaderSize"]
            self.split_header = java_vm["discontiguousIndexableHeaderSize"]
        else:
            self.header, self.split_header = self.types.size(contiguous), self.types.size(split)
        self.leaf_size = java_vm["arrayletLeafSize"]
        self.has_leaves = WORD <= self.leaf_size <= MAX_LENGTH
        model = extensions.follow("indexableObjectModel")
        self._largest_spine = model["_largestDesirableArraySpineSize"]
        # Leaves that are mapped a second time, side by side, must all be whole.
        # gc_glue_java/ArrayletObjectModel.cpp, OpenJ9 0.46 to 0.59.
        self._has_hybrids = not (model.has("_enableDoubleMapping") and model["_enableDoubleMapping"])
        switch = "isVirtualLargeObjectHeapEnabled"
        self.off_heap = extensions.has(switch) and bool(extensions[switch])
        # Balanced leaves room in a spine for the hash that a move may add.
        self._growth = objects.alignment if is_balanced(java_vm) else 0
        self._room = self._largest_spine - self._growth - self.header

    def longest_inline(self, element_size: int) -> int:
        """Return the greatest length at which an array that is not split has its elements after its header."""
        return min(max(self._room & -WORD, 0) // element_size, MAX_LENGTH) if self.off_heap else MAX_LENGTH

    def length(self, address: int) -> int:
        # An empty or split array has 0 where the others have their length.
        length = self.memory.u32(address + self.length_offset) or self.memory.u32(address + self.split_length_offset)
        return bounded(length, MAX_LENGTH, "the length of the array", address)

    def shape(self, address: int, element_size: int) -> ArrayShape:
        data = aligned(self.length(address) * element_size, WORD)
        fits = data <= self._room
        if self.memory.u32(address + self.length_offset):
            if self.off_heap and not fits:
                return ArrayShape("off-heap", self.header)
            return ArrayShape("contiguous", self.header + data)
        if not data:
            return ArrayShape("discontiguous", self.split_header)
        if fits or not self.has_leaves:
            raise Damaged(f"the array at {address:#x} is split, though its {data:,} bytes need no leaves", address)
        full_leaves, rest = divmod(data, self.leaf_size)
        leaves, pointer = full_leaves + bool(rest), self.objects.reference_size
        padding = self.objects.alignment - pointer if pointer < WORD else 0
        spine = self.split_header + leaves * pointer + padding
        if rest and self._has_hybrids and self.objects.consumed(spine + rest) + self._growth <= self._largest_spine:
            return ArrayShape("hybrid", spine + rest, full_leaves * self.leaf_size)
        return ArrayShape("discontiguous", spine, leaves * self.leaf_size)

    def runs(self, address: int, element_size: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        """Yield the address and the length of each contiguous piece of these elements."""
        kind = self.shape(address, element_size).kind
        if kind == "contiguous":
            yield address + self.header + start * element_size, count
        elif kind == "off-heap":
            header = self.types.view(f"J9IndexableObjectWithDataAddressContiguous{self._width}", address)
            yield _non_null(header["dataAddr"], address) + start * element_size, count
        else:
            per_leaf, stop = self.leaf_size // element_size, start + count
            while start < stop:
                number, index = divmod(start, per_leaf)
                leaf = self.objects.stored_pointer(address + self.split_header + number * self.objects.reference_size)
                count = min(per_leaf - index, stop - start)
                yield _non_null(leaf, address) + index * element_size, count
                start += count


def _non_null(elements: int, array: int) -> int:
    if not elements:
        raise Damaged(f"the array at {array:#x} has a null pointer to its elements", array)
    return elements
