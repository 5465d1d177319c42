"""What many collections hold. Hash tables and lists in arrays are read in bulk, and the rest one member at a time.

Their layouts are those of `javalib.collections`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.field_paths import field_values
from ddrshell.analysis.heap.fields import NULL, array_lengths, by_class, elements, nodes_of, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.columns import BROKEN
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import (
    BACKING_ARRAYS,
    entries_of,
    is_set_of_keys,
    is_view,
    items_of,
    layout_of,
    may_store_elsewhere,
    reader_of,
    size_of,
    standard_class,
    storage_link,
)
from ddrshell.javalib.collections.concurrent_hash_map import walk_bins
from ddrshell.javalib.collections.layout import MAX_SIZE, Layout, Trait
from ddrshell.javalib.library_names import library_name
from ddrshell.model.bulk import enumerate_items
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import counted

UNKNOWN = -1
MAX_WRAPPERS = 8  # Beyond this a collection is read on its own, which finds cycles.


class Members(NamedTuple):
    owners: Array  # among the collections that were asked about
    places: Array  # in iteration order; UNKNOWN in a map, and in a set that is made of one
    keys: Array  # nodes, as are the values
    values: Array

    @classmethod
    def of(cls, index: ObjectIndex, nodes: Array, depth: int = 0) -> "Members":
        parts = [cls(*np.zeros((4, 0), np.int32))]
        for known, positions in by_class(index, nodes, _standard_class):
            in_bulk, left = _in_bulk(index, nodes[positions], known, depth)
            parts += [part._replace(owners=positions[part.owners]) for part in in_bulk]
            singly = _singly(index, nodes[positions[left]], has_order=not is_set_of_keys(known))
            parts.append(singly._replace(owners=positions[left][singly.owners]))
        return cls(*(np.concatenate(column, dtype=np.int32) for column in zip(*parts, strict=True)))


def is_collection(java_class: JavaClass) -> bool:
    """Return whether it has a reader, and stores members of its own."""
    known = standard_class(java_class)
    return known is not None and not is_view(known) and not has_trait(known, Trait.COMPUTED)


def has_trait(java_class: JavaClass, trait: Trait) -> bool:
    layout = layout_of(java_class)
    return layout is not None and trait in layout.traits


def described(index: ObjectIndex, nodes: Array) -> str:
    """Return how many collections these are, and their commonest classes."""
    groups = sorted(by_class(index, nodes, lambda each: each.name), key=lambda group: -len(group[1]))
    names = [name for name, _ in groups[:2]] + ["..."] * (len(groups) > 2)
    return f"{counted(len(nodes), 'collection')} ({', '.join(names)})"


def without_pieces(index: ObjectIndex, nodes: Array) -> Array:
    """Return those of the collections that are not a piece of another of them, as the tail of a Scala list is."""
    pieces = [nodes[:0]]
    for links, positions in by_class(index, nodes, lambda each: getattr(layout_of(each), "pieces", None)):
        held = np.concatenate([_field(index, nodes[positions], link, None, NULL) for link in links.split()])
        pieces += [held, _cells(index, held, _lengths(index, held).clip(0))[2]]
    return nodes[~np.isin(nodes, np.concatenate(pieces))] if len(pieces) > 1 else nodes


def wrapped(index: ObjectIndex, nodes: Array) -> Array:
    """Return the collection that stores each one's members, or NULL for one that is no wrapper."""
    inner = np.full(len(nodes), NULL)
    for known, positions in by_class(index, nodes, _standard_class):
        if (own := _inner(index, nodes[positions], known, 0)) is not None:
            inner[positions] = own
    return inner


def is_counted_in_bulk(java_class: JavaClass) -> bool:
    """Return whether `sizes` is quick for any number of such collections."""
    known = _standard_class(java_class)
    layout = _layout(known) if known else None
    return layout is not None and bool(layout.count_path or layout.hashing or layout.ends)


def sizes(index: ObjectIndex, nodes: Array, depth: int = 0) -> Array:
    """Return how many members each collection has. It is negative for one that has no reader, or is damaged."""
    counts = np.full(len(nodes), UNKNOWN)
    for known, positions in by_class(index, nodes, _standard_class):
        layout = _layout(known)
        if layout and layout.count_path:
            counts[positions] = _field(index, nodes[positions], layout.count_path, known, UNKNOWN)
        elif layout and layout.ends and layout.storage:
            counts[positions] = _ring_sizes(index, nodes[positions], known, layout.storage.array, layout.ends)
        elif layout and layout.pieces and Trait.CONS in layout.traits:
            counts[positions] = _list_lengths(index, nodes[positions], known, layout.pieces)
        elif (inner := _inner(index, nodes[positions], known, depth)) is not None:
            counts[positions[inner >= 0]] = sizes(index, inner[inner >= 0], depth + 1)
        else:
            if layout and layout.hashing and known.instance_field("baseCount"):  # It is all, unless threads contended.
                is_plain = _field(index, nodes[positions], "counterCells", known, BROKEN) == NULL
                counts[positions] = _field(index, nodes[positions], "baseCount", known, UNKNOWN)
                positions = positions[~is_plain | (counts[positions] < 0) | (counts[positions] > MAX_SIZE)]
            parts, left = _in_bulk(index, nodes[positions], known, depth)
            counts[positions] = sum(np.bincount(part.owners, minlength=len(positions)) for part in parts)
            counts[positions[left]] = [_size_singly(index, node) for node in nodes[positions[left]].tolist()]
    return counts


def _ring_sizes(index: ObjectIndex, nodes: Array, known: JavaClass, array: str, ends: tuple[str, str]) -> Array:
    lengths = _lengths(index, _field(index, nodes, array, known, BROKEN))
    head, tail = (_field(index, nodes, end, known, UNKNOWN) for end in ends)
    is_sound = (np.minimum(head, tail) >= 0) & (np.maximum(head, tail) <= lengths)
    return np.where(is_sound, (tail - head) % lengths.clip(1), UNKNOWN)


def _list_lengths(index: ObjectIndex, nodes: Array, known: JavaClass, link: str) -> Array:
    """Return the lengths of lists of cells. Lists share their tails, so all cells are measured, in doubling strides."""
    cells = index.instances(lambda each: known in each.lineage)
    tails = _field(index, cells, link, known, BROKEN)
    ahead = cells.searchsorted(tails).clip(max=len(cells) - 1)
    goes_on = cells[ahead] == tails
    lengths, is_broken, going = np.ones(len(cells), np.int64), tails < 0, np.flatnonzero(goes_on)
    for _ in range(len(cells).bit_length()):
        there = ahead[going]
        lengths[going] += lengths[there]
        is_broken[going] |= is_broken[there]
        ahead[going], goes_on[going] = ahead[there], goes_on[there]
        going = going[goes_on[going]]
    measured: Array = np.where(is_broken | goes_on, UNKNOWN, lengths)[cells.searchsorted(nodes)]  # Only a ring goes on.
    return measured


def _size_singly(index: ObjectIndex, node: int) -> int:
    with index.layout.lock, suppress(Damaged):
        if (size := size_of(index.object(node))) is not None:
            return size
    return UNKNOWN


def capacities(index: ObjectIndex, nodes: Array, depth: int = 0) -> Array:
    """Return the length of each collection's array: 0 until it is made, and UNKNOWN for a kind that has none."""
    slots = np.full(len(nodes), UNKNOWN)
    for known, positions in by_class(index, nodes, _standard_class):
        fields = filter(None, map(known.instance_field, _backing_arrays(known)))
        if (inner := _inner(index, nodes[positions], known, depth)) is not None:
            slots[positions[inner >= 0]] = capacities(index, inner[inner >= 0], depth + 1)
        elif field := next((field for field in fields if field.is_reference), None):
            arrays = _field(index, nodes[positions], field.name, known, BROKEN)
            slots[positions] = np.where(arrays == NULL, 0, _field(index, arrays, "length", None, UNKNOWN))
    return slots


def _backing_arrays(known: JavaClass) -> list[str]:
    """Return the names that a collection's array may have. Outside the class library, only a layout can tell."""
    layout = _layout(known)
    if layout and (array := layout.storage.array if layout.storage else layout.array):
        return [array]
    return [] if library_name(known.name) else list(BACKING_ARRAYS)


def _layout(known: JavaClass) -> Layout | None:
    reader = reader_of(known)
    return reader if isinstance(reader, Layout) else None


def _standard_class(java_class: JavaClass) -> JavaClass | None:
    """Return the class to read it as. A subclass whose inherited fields may mislead is left to be read on its own."""
    return java_class if may_store_elsewhere(java_class) else standard_class(java_class)


def _field(index: ObjectIndex, nodes: Array, path: str, seen_as: JavaClass | None, missing: int) -> Array:
    values, present = field_values(index, nodes, path, seen_as)
    values[~present] = missing
    return values


def _inner(index: ObjectIndex, nodes: Array, known: JavaClass, depth: int) -> Array | None:
    """Return the collections that these wrappers forward to, or None if they are no wrappers."""
    link = storage_link(known)
    return _field(index, nodes, link, known, BROKEN) if link and depth < MAX_WRAPPERS else None


def _in_bulk(index: ObjectIndex, nodes: Array, known: JavaClass, depth: int) -> tuple[list[Members], Array]:
    """Return the members that can be read in bulk, and which of the collections are left."""
    layout = _layout(known)
    if layout and layout.array and Trait.PRIMITIVES not in layout.traits and layout.count_path:
        parts, left = _lists(index, nodes, known, layout.array, layout.count_path)
    elif layout and layout.hashing and known.instance_field("table"):
        parts, left = _hash_tables(index, nodes, known, layout.hashing.value_field, layout.count_path)
    elif (inner := _inner(index, nodes, known, depth)) is not None:
        left, valid = inner < 0, np.flatnonzero(inner >= 0)
        held = Members.of(index, inner[valid], depth + 1)
        if is_set_of_keys(known):
            held = held._replace(keys=np.full(len(held.keys), NULL), values=held.keys)
        parts = [held._replace(owners=valid[held.owners])]
    else:
        parts, left = [], np.ones(len(nodes), np.bool_)
    return [Members(*(column[~left[part.owners]] for column in part)) for part in parts], left


def _cells(index: ObjectIndex, arrays: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return the owners, indexes and nodes of the first `counts` elements of each array."""
    owners, places = enumerate_items(counts)
    values = np.full(len(owners), BROKEN, np.int32)
    for column in elements(index, arrays[owners], places):
        values[column.positions] = column.values if column.signature == "L" else BROKEN
    return owners, places, values


def _lengths(index: ObjectIndex, arrays: Array) -> Array:
    lengths, valid = np.full(len(arrays), UNKNOWN), np.flatnonzero(arrays >= 0)
    valid = valid[positions_of(index, arrays[valid], lambda each: each.is_array)]
    lengths[valid] = array_lengths(index, arrays[valid])
    return lengths


def _lists(index: ObjectIndex, nodes: Array, known: JavaClass, array: str, count: str) -> tuple[list[Members], Array]:
    arrays, counts = (_field(index, nodes, name, known, UNKNOWN) for name in (array, count))
    left = (counts < 0) | (counts > _lengths(index, arrays))
    owners, places, values = _cells(index, arrays, counts * ~left)
    return [Members(owners, places, np.full(len(owners), NULL), values)], left


def _hash_tables(
    index: ObjectIndex, nodes: Array, known: JavaClass, value: str, count: str | None
) -> tuple[list[Members], Array]:
    """Read the members of hash tables in bulk, following all their chains one step at a time."""
    tables, parts = _field(index, nodes, "table", known, BROKEN), []
    lengths = _lengths(index, tables)
    left, totals = (lengths < 0) & (tables != NULL), np.zeros(len(nodes), np.int64)
    owners, _, heads = _cells(index, tables, lengths.clip(0))

    def visit(bins: Array, links: Array) -> Array:
        holders, is_broken = owners[bins], links == BROKEN
        left[holders[is_broken]] = True
        if not count:  # Any other special bin of a ConcurrentHashMap is left to the reader that knows it.
            left[holders[_field(index, links, "hash", None, UNKNOWN) < 0]] = True
        keys, values, following = (_field(index, links, name, None, BROKEN) for name in ("key", value, "next"))
        parts.append(Members(holders, np.full(len(holders), UNKNOWN), keys, values))
        totals[:] += np.bincount(holders, minlength=len(nodes))
        return np.where(is_broken, NULL, following)

    firsts = heads if count else _field(index, heads, "first", None, NULL)
    left[owners[walk_bins(heads, firsts, NULL, visit)]] = True
    return parts, left | (totals < _field(index, nodes, count, known, 0)) if count else left


def _singly(index: ObjectIndex, nodes: Array, has_order: bool) -> Members:
    rows: list[tuple[int, int]] = []
    pairs: list[tuple[JavaValue, JavaValue]] = []
    with progress("Reading collections", len(nodes)) as show:
        for owner, node in enumerate(nodes.tolist()):
            with index.layout.vm.problems.guard(f"the collection at {index.address(node):#x}"):
                for place, key, value in _read(index.object(node), has_order):
                    rows.append((owner, place))
                    pairs.append((key, value))
            show(owner)
    owners, places = np.array(rows, np.int32).reshape(-1, 2).T
    return Members(owners, places, *(nodes_of(index, [pair[side] for pair in pairs]) for side in (0, 1)))


def _read(collection: JavaObject, has_order: bool) -> Iterator[tuple[int, JavaValue, JavaValue]]:
    if (entries := entries_of(collection)) is not None:
        return ((UNKNOWN, key, value) for key, value in entries)
    return ((place if has_order else UNKNOWN, None, item) for place, item in enumerate(items_of(collection) or ()))
