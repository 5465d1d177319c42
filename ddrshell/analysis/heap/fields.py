"""Gives one field of many nodes as typed columns. The words come from `BulkReader`, and any thread may call these."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

import numpy as np

from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import decode_words
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import FORMATS, JavaObject, JavaValue
from ddrshell.model.services import Service
from ddrshell.model.signatures import PRIMITIVE_SIZES, flattened, is_flat
from ddrshell.plumbing.errors import Damaged

NULL = -2  # in place of a node, as BROKEN is
REFERENCE = "L"
Label = TypeVar("Label")


class Column(NamedTuple):
    """Values of one type. A reference is a node, NULL or BROKEN."""

    signature: str  # of a primitive, or REFERENCE
    positions: Array  # among the nodes that were asked about
    values: Array


def by_class(
    index: ObjectIndex, nodes: Array, key_of: Callable[[JavaClass], Label | None]
) -> Iterator[tuple[Label, Array]]:
    """Yield each true value of `key_of` for the nodes' classes, with the positions of the nodes that have it."""
    layout, rows = index.layout, index.rows.take(nodes)
    uniform = len(rows) > 0 and rows.min() == rows.max()  # The usual case, in which nothing has to be sorted out.
    rows_by_key: dict[Label, list[int]] = {}
    for row in (rows[:1] if uniform else np.flatnonzero(np.bincount(rows))).tolist():
        if java_class := layout.classes.get(row):
            with layout.lock, layout.vm.problems.guard(f"the class {java_class.name}"):
                if key := key_of(java_class):
                    rows_by_key.setdefault(key, []).append(row)
    for key, chosen in rows_by_key.items():
        yield key, np.arange(len(rows)) if uniform else np.flatnonzero(np.isin(rows, chosen))


def positions_of(index: ObjectIndex, nodes: Array, wanted: Callable[[JavaClass], bool]) -> Array:
    """Return the positions among the nodes of the objects whose classes are wanted."""
    return dict(by_class(index, nodes, wanted)).get(True, np.zeros(0, np.int64))


def columns(index: ObjectIndex, nodes: Array, field_of: Callable[[JavaClass], JavaField | None]) -> Iterator[Column]:
    """Yield a column for each type and offset that a field has. Objects without the field are left out."""

    def place(java_class: JavaClass) -> tuple[str, int] | None:
        field = field_of(java_class)
        if field and is_flat(field.signature):
            raise flattened(field.signature, java_class.address)
        if field is None or not (field.is_reference or field.signature in FORMATS):
            return None
        if not 0 <= field.offset < (java_class.instance_size or 0):
            raise Damaged(f"{field.name} is at offset {field.offset}, outside the object", java_class.address)
        index.layout.vm.objects.report_unreliable(java_class, field.signature)
        return REFERENCE if field.is_reference else field.signature, field.offset

    for (signature, offset), positions in by_class(index, nodes, place):
        addresses = index.addresses.take(nodes if len(positions) == len(nodes) else nodes[positions]) + offset
        yield _column(index, signature, positions, addresses)


def elements(index: ObjectIndex, arrays: Array, places: Array) -> Iterator[Column]:
    """Yield one element of each array, by type. Arrays may repeat, and each place must be inside its array."""
    layout = index.layout
    layout.vm.require(Service.FIELDS)

    def kind(java_class: JavaClass) -> str | None:
        signature = java_class.element_signature
        if signature and is_flat(signature):
            raise flattened(signature, java_class.address)
        layout.vm.objects.report_unreliable(java_class, signature or REFERENCE)
        return signature and (signature if signature in FORMATS else REFERENCE)

    for signature, positions in by_class(index, arrays, kind):
        nodes, rules = arrays[positions], layout.tables.rules
        rows = index.rows.take(nodes).astype(np.intp)
        addresses = index.addresses.take(nodes) + rules[:, c.BASE][rows] + rules[:, c.SCALE][rows] * places[positions]
        for at in irregular_among(index, nodes).tolist():
            with layout.lock:
                addresses[at] = index.object(nodes[at]).element_slot(int(places[positions[at]])).address
        yield _column(index, signature, positions, addresses)


def references_at(index: ObjectIndex, slots: Array) -> Column:
    return _column(index, REFERENCE, np.arange(len(slots)), slots)


def nodes_of(index: ObjectIndex, values: Sequence[JavaValue]) -> Array:
    """Return the node of each object that Python has read, and NULL for any other value."""
    addresses = [value.address if isinstance(value, JavaObject) else 0 for value in values]
    return np.where(np.array(addresses, np.uint64) != 0, index.nodes_at(addresses), NULL)


def _column(index: ObjectIndex, signature: str, positions: Array, addresses: Array) -> Column:
    tables = index.layout.tables
    words, read = _words(index, addresses, PRIMITIVE_SIZES.get(signature, tables.reference_size))
    if not read.all():
        words, positions = words[read], positions[read]
    if signature != REFERENCE:
        return Column(signature, positions, words.astype(f"u{PRIMITIVE_SIZES[signature]}").view(FORMATS[signature]))
    decode_words(tables, words)
    values = index.nodes_at(words)
    values[words == 0] = NULL
    return Column(signature, positions, values)


def array_lengths(index: ObjectIndex, arrays: Array) -> Array:
    """Return each array's length, or BROKEN where it cannot be read."""
    if listed := index.layout.listed:
        return listed.lengths.take(arrays).astype(np.int64)
    offsets = index.layout.tables.rules[:, c.COUNT_OFFSET][index.rows.take(arrays).astype(np.intp)]
    lengths, read = _words(index, index.addresses.take(arrays) + offsets, 4)
    lengths[~read] = c.BROKEN
    for position in irregular_among(index, arrays).tolist():
        lengths[position] = c.BROKEN
        with index.layout.lock, suppress(Damaged):  # The index has reported it.
            lengths[position] = index.object(arrays[position]).array_length
    return lengths


def irregular_among(index: ObjectIndex, nodes: Array) -> Array:
    return np.flatnonzero(np.isin(nodes, index.irregular)) if index.irregular else np.zeros(0, np.int64)


def _words(index: ObjectIndex, addresses: Array, size: int) -> tuple[Array, Array]:
    """Return the unsigned values, and which of them could be read. The others are reported."""

    @contextmanager
    def guard(address: int) -> Iterator[None]:
        with index.layout.lock, index.layout.vm.problems.guard(f"the field at {address:#x}"):
            yield

    return index.layout.reader.read(addresses, size, guard=guard)
