"""Reads one word or field of many objects at once, as an array.

Its callers in a backend catch `FAST_PATH_ERRORS`, and then read one object at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from mmap import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ddrshell.layout.types import Types
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import NoFastPath
from ddrshell.model.heap_shape import HeapShape
from ddrshell.model.objects import JavaObject, Objects, Slot
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import Damaged

Array: TypeAlias = NDArray[Any]
Guard: TypeAlias = Callable[[int], AbstractContextManager[Any]]
HIGHEST = 1 << 62  # An address below it can take an offset and still fit a signed word.
MAX_SLOTS = 1 << 22  # A damaged count must not fill the memory.


def group_positions(keys: Array) -> Iterator[Array]:
    """Yield, for each distinct key, the positions that have it."""
    if len(keys) and keys.min() == keys.max():
        yield np.arange(len(keys))
    elif len(keys):
        order = np.argsort(keys, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def enumerate_items(counts: Array) -> tuple[Array, Array]:
    """Return, for each of `counts.sum()` items, the position of its count and its index among that count's items."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def slots_from(starts: Array, counts: Array, slot_size: int) -> tuple[Array, Array]:
    """Return, for each slot of many runs of slots, the position of its run and its address."""
    if (counts < 0).any() or counts.sum() > MAX_SLOTS:
        raise NoFastPath("there are too many slots to read at once")
    owners, indexes = enumerate_items(counts)
    return owners, starts[owners] + indexes * slot_size


class BulkReader:
    def __init__(self, objects: Objects, shape: HeapShape) -> None:
        self._objects, self._memory = objects, objects.memory
        self.header, self.reference = shape.header_format(), shape.reference_format()
        self.is_plain = not (self.reference.colouring or self.reference.forwarding)  # References need no look-up.
        self._file = self._memory.extents[0].buffer if self._memory.extents else b""
        rows = [[0, 0, 0]]  # start, end, and what turns an address into an offset in the file
        for start, end, buffer, offset in self._memory.extents:
            if buffer is self._file and end < HIGHEST:
                if rows[-1][1:] == [start, offset - start]:
                    rows[-1][1] = end
                else:
                    rows.append([start, end, offset - start])
        self._starts, self._ends, self._to_offsets = np.array(rows, np.int64).T.copy()

    def read(
        self, addresses: Array, size: int, signed: bool = False, guard: Guard = nullcontext
    ) -> tuple[Array, Array]:
        """Return the integer at each address, and which of them could be read. The addresses may have any shape.

        What the dump's own file lacks is read inside `guard(address)`. A fault is raised unless that swallows it.
        """
        if not addresses.size:
            return np.zeros(addresses.shape, np.int64), np.ones(addresses.shape, np.bool_)
        signed = signed or size == 8
        self._memory.prepare(addresses, size)
        in_file, lowest, highest = self._integers(self._file, size, signed), addresses.min(), addresses.max()
        row = self._starts.searchsorted(lowest, "right") - 1
        if lowest >= 0 and highest <= self._ends[row] - size:
            return in_file[addresses + self._to_offsets[row]].astype(np.int64), np.ones(addresses.shape, np.bool_)
        rows = self._starts[row + 1 : self._starts.searchsorted(highest, "right")].searchsorted(addresses, "right")
        rows += row
        is_read = (addresses >= 0) & (addresses <= (self._ends - size).take(rows))
        values = in_file[(addresses + self._to_offsets.take(rows)) * is_read].astype(np.int64)
        if not is_read.all():
            missing = ~is_read
            distinct, inverse = np.unique(addresses[missing], return_inverse=True)
            others, were_read = self._read_elsewhere(distinct, size, signed, guard)
            values[missing], is_read[missing] = others[inverse], were_read[inverse]
        return values, is_read

    def words(self, addresses: Array, size: int, signed: bool = False) -> Array:
        """Return the integer at each address, or raise a Fault."""
        return self.read(addresses, size, signed)[0]

    def members(self, types: Types, owner: str, name: str, addresses: Array) -> Array:
        """Return a number or a pointer from each of many C structures of one type."""
        field = types.field(owner, name)
        scalar = types.scalar(field.type)
        if scalar is None or scalar.size not in (1, 2, 4, 8) or field.bits or not 0 <= field.offset < HIGHEST:
            raise NoFastPath(f"{owner}.{name} is not a plain number")
        return self.words(addresses + field.offset, scalar.size, scalar.signed)

    def class_keys(self, addresses: Array) -> Array:
        """Return the bits of each object's header that name its class."""
        header = self.header
        words = self.words(addresses + header.class_offset, header.class_size).view(np.uint64)
        keys: Array = (words >> np.uint64(header.class_shift)) & np.uint64(header.class_mask)
        return keys

    def by_class(self, addresses: Array) -> Iterator[tuple[JavaClass, Array]]:
        """Yield each class among the objects, with the positions of its objects."""
        if (addresses & (self.header.alignment - 1)).any():
            raise Damaged("a reference is not aligned")
        for positions in group_positions(self.class_keys(addresses)):
            self._objects.class_of(int(addresses[positions].max()))  # It raises if that one is outside the heap.
            yield self._objects.class_of(int(addresses[positions].min())), positions

    def having(self, addresses: Array, name: str) -> Array:
        """Return whether each object has a field of this name."""
        has_field = np.zeros(len(addresses), np.bool_)
        for java_class, positions in self.by_class(addresses):
            has_field[positions] = java_class.instance_field(name) is not None
        return has_field

    def fields(self, addresses: Array, *names: str) -> Array:
        """Return a row for each field's name, with each object's integer or the address that its reference leads to."""
        values = np.zeros((len(names), len(addresses)), np.int64)
        for java_class, positions in self.by_class(addresses):
            for row, name in zip(values, names, strict=True):
                field = java_class.instance_field(name)
                if field is None:
                    raise NoFastPath(f"a {java_class.name} has no field {name}")
                slots, size = addresses[positions] + field.offset, PRIMITIVE_SIZES.get(field.signature)
                row[positions] = self.words(slots, size, signed=True) if size else self.references(slots)
        return values

    def elements(self, array: JavaObject) -> Array:
        """Return the addresses in an array of references, less the nulls."""
        size = self.reference.size
        if array.java_class.component is None:
            raise Damaged(f"the {array.java_class.name} at {array.address:#x} holds no references", array.address)
        parts = [np.zeros(0, np.int64)]
        for start, count in self._objects.element_runs(array.address, 0, array.array_length):
            words = np.frombuffer(self._memory.read(start, count * size), self._memory.order.dtype(f"u{size}"))
            parts.append(self.references(start + size * np.flatnonzero(words)))
        addresses = np.concatenate(parts)
        return addresses.compress(addresses != 0)

    def expanded(self, words: Array) -> Array:
        """Return the addresses that stored references lead to. It holds only if `is_plain`."""
        addresses: Array = (self.reference.base + (words << self.reference.shift)) * (words != 0)
        return addresses

    def references(self, slots: Array) -> Array:
        """Return the addresses that the references in these fields or elements lead to, with 0 for null."""
        words = self.words(slots, self.reference.size)
        if self.is_plain:
            return self.expanded(words)
        _, firsts, inverse = np.unique(words, return_index=True, return_inverse=True)
        addresses = [self._objects.reference_at(Slot(slot, "Ljava/lang/Object;")) for slot in slots[firsts].tolist()]
        return np.array(addresses, np.uint64).view(np.int64)[inverse]

    def _integers(self, buffer: mmap | bytes, size: int, signed: bool) -> Array:
        """Return a view of the buffer that has an integer at every byte."""
        dtype = self._memory.order.dtype(f"{'i' if signed else 'u'}{size}")
        return np.ndarray(len(buffer) - size + 1, dtype, buffer, strides=(1,))

    def _read_elsewhere(self, addresses: Array, size: int, signed: bool, guard: Guard) -> tuple[Array, Array]:
        """Read the values at rising addresses that lie in mapped files, across two extents, or nowhere."""
        values, is_read, first = np.zeros_like(addresses), np.zeros(len(addresses), np.bool_), 0
        while first < len(addresses):
            address, stop = addresses.item(first), first + 1
            with guard(address):
                start, end, buffer, offset = self._memory.extent_at(address)
                if address + size > end:
                    values[first] = self._memory.integer(address, size, signed)
                else:
                    stop = int(addresses.searchsorted(end - size, "right"))
                    values[first:stop] = self._integers(buffer, size, signed)[addresses[first:stop] - start + offset]
                is_read[first:stop] = True
            first = stop
        return values, is_read
