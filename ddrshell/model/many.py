"""Reads one word or field of many objects at once.

It is a short cut for sound dumps: it raises Damaged at the first fault, and its caller then goes object by object.
"""

from collections.abc import Iterator
from mmap import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ddrshell.layout.types import Types
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import HeapShape
from ddrshell.model.objects import JavaObject, Objects, Slot
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import Damaged

Array: TypeAlias = NDArray[Any]
HIGHEST, MAX_MEMBERS = 1 << 62, 1 << 22
OBJECT = "Ljava/lang/Object;"


def runs_of(keys: Array) -> Iterator[Array]:
    """The positions that have each key."""
    if len(keys) and keys.min() == keys.max():
        yield np.arange(len(keys))
    elif len(keys):
        order = np.argsort(keys, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def runs_from(starts: Array, counts: Array, step: int) -> tuple[Array, Array]:
    """For each member of each run: the run's position, and the member's address."""
    if (counts < 0).any() or counts.sum() > MAX_MEMBERS:
        raise Damaged("there are too many to read at once")
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, (starts - (np.cumsum(counts) - counts) * step)[owners] + np.arange(len(owners)) * step


class Many:
    def __init__(self, objects: Objects, shape: HeapShape) -> None:
        self._objects, self._memory = objects, objects.memory
        self._header, self._reference = shape.header_format(), shape.reference_format()
        self.is_plain = not (self._reference.colouring or self._reference.forwarding)  # References need no look-up.
        self._file: mmap | bytes = self._memory.extents[0].buffer
        own = [
            (0, 0, 0),
            *((start, end, at) for start, end, buffer, at in self._memory.extents if buffer is self._file),
        ]
        self._starts, self._ends, self._offsets = np.array([row for row in own if row[1] < HIGHEST], np.int64).T.copy()

    def words(self, addresses: Array, size: int, signed: bool = False) -> Array:
        """The addresses may have any shape."""
        if not addresses.size:
            return np.zeros(addresses.shape, np.int64)
        kind = self._memory.order.dtype(f"{'i' if signed or size == 8 else 'u'}{size}")
        everywhere: Array = np.ndarray(len(self._file) - size + 1, kind, self._file, strides=(1,))
        first, last = self._starts.searchsorted([addresses.min(), addresses.max()], "right") - 1
        extents = first if first == last else self._starts.searchsorted(addresses, "right") - 1
        is_held = (addresses >= 0) & (addresses <= self._ends[extents] - size)
        places = addresses + (self._offsets - self._starts)[extents]
        values: Array = everywhere[places * is_held].astype(np.int64)
        if not is_held.all():  # They may be in a mapped file.
            others, inverse = np.unique(addresses[~is_held], return_inverse=True)
            read = [self._memory.integer(address, size, signed or size == 8) for address in others.tolist()]
            values[~is_held] = np.array(read, np.int64)[inverse]
        return values

    def members(self, types: Types, owner: str, name: str, addresses: Array) -> Array:
        """A number or a pointer in each of the VM's own structures."""
        field = types.field(owner, name)
        scalar = types.scalar(field.type)
        if scalar is None or scalar.size not in (1, 2, 4, 8) or field.bits or not 0 <= field.offset < HIGHEST:
            raise Damaged(f"{owner}.{name} is not a plain number")
        return self.words(addresses + field.offset, scalar.size, scalar.signed)

    def class_keys(self, addresses: Array) -> Array:
        header = self._header
        words = self.words(addresses + header.class_offset, header.class_size).view(np.uint64)
        keys: Array = (words >> np.uint64(header.class_shift)) & np.uint64(header.class_mask)
        return keys

    def by_class(self, addresses: Array) -> Iterator[tuple[JavaClass, Array]]:
        """Each class, and the positions of its objects."""
        if (addresses & (self._header.alignment - 1)).any():
            raise Damaged("a reference is not aligned")
        for positions in runs_of(self.class_keys(addresses)):
            self._objects.class_of(int(addresses[positions].max()))
            yield self._objects.class_of(int(addresses[positions].min())), positions

    def having(self, addresses: Array, name: str) -> Array:
        found = np.zeros(len(addresses), np.bool_)
        for java_class, positions in self.by_class(addresses):
            found[positions] = java_class.instance_field(name) is not None
        return found

    def fields(self, addresses: Array, *names: str) -> Array:
        """A row for each name: integers, or the addresses that references lead to."""
        values = np.zeros((len(names), len(addresses)), np.int64)
        for java_class, positions in self.by_class(addresses):
            for row, name in zip(values, names, strict=True):
                field = java_class.instance_field(name)
                if field is None:
                    raise Damaged(f"a {java_class.name} has no field {name}", java_class.address)
                slots, size = addresses[positions] + field.offset, PRIMITIVE_SIZES.get(field.signature)
                row[positions] = self.words(slots, size, signed=True) if size else self.references(slots)
        return values

    def elements(self, array: JavaObject) -> Array:
        """Those of an array of references that are not null."""
        size = self._reference.size
        if array.java_class.component is None:
            raise Damaged(f"the {array.java_class.name} at {array.address:#x} holds no references", array.address)
        parts = [np.zeros(0, np.int64)]
        for start, count in self._objects.element_runs(array.address, 0, array.array_length):
            words = np.frombuffer(self._memory.read(start, count * size), self._memory.order.dtype(f"u{size}"))
            parts.append(self.references(start + size * np.flatnonzero(words)))
        found = np.concatenate(parts)
        return found.compress(found != 0)

    def expanded(self, words: Array) -> Array:
        """If `is_plain`: where references that are stored as in a field lead."""
        addresses: Array = (self._reference.base + (words << self._reference.shift)) * (words != 0)
        return addresses

    def references(self, slots: Array) -> Array:
        """Where the references in these fields or elements lead; 0 for null."""
        words = self.words(slots, self._reference.size)
        if self.is_plain:
            return self.expanded(words)
        _, firsts, inverse = np.unique(words, return_index=True, return_inverse=True)
        read = [self._objects.reference_at(Slot(slot, OBJECT)) for slot in slots[firsts].tolist()]
        return np.array(read, np.uint64).view(np.int64)[inverse]
