"""Collections that are empty, that have far more room than members, or whose keys collide."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap import members
from ddrshell.analysis.heap.field_paths import field_values
from ddrshell.analysis.heap.fields import NULL, array_lengths, by_class, positions_of
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.wasting import climb
from ddrshell.analysis.heap.waste.holders import is_container
from ddrshell.analysis.heap.waste.kinds import OF_COLLECTIONS
from ddrshell.analysis.heap.waste.live_heap import LiveHeap, Wasted
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import (
    entries_of,
    items_of,
    layout_of,
    may_store_elsewhere,
    standard_class,
    stated_size,
)
from ddrshell.javalib.collections.layout import EMPTY, Storage, Trait
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject

MAX_SINGLY = 20_000  # of a class whose collections are read one at a time
LEAST_COLLIDING = 16  # entries; fewer may collide by chance
SOME = 1 << 40  # in place of a size that is not 0, and that nothing depends on
# The class of a plain node, by that of one in a bin that is a tree.
PLAIN_NODES = {
    "java.util.HashMap$TreeNode": "java.util.HashMap$Node",
    "java.util.concurrent.ConcurrentHashMap$TreeNode": "java.util.concurrent.ConcurrentHashMap$Node",
    "java.util.concurrent.ConcurrentHashMap$TreeBin": None,
}
LINKED_MAP = "java.util.LinkedHashMap"


class Layers(NamedTuple):
    """Collections as the program sees them: each with the wrappers that nothing else leads past."""

    outer: Array
    inner: Array  # what stores the members
    size: Array  # the bytes of all the layers


def wasteful_collections(heap: LiveHeap) -> Iterator[Wasted]:
    layers = _layers(heap)
    counts = _sizes(heap, layers.inner)
    arrays, lengths, needed = _storage(heap, layers.inner, counts)
    is_own = (arrays >= 0) & (heap.stages.dominators().above[arrays.clip(0)] == layers.inner)
    array_bytes = heap.sizes(arrays.clip(0)) * is_own
    heap.is_accounted[arrays[arrays >= 0]] = True

    empty = np.flatnonzero(counts == 0)
    empty = empty[positions_of(heap.index, layers.outer[empty], _has_no_other_use)]
    empty = empty[~_has_defaults(heap, layers.outer[empty])]
    nodes = layers.outer[empty]
    yield Wasted("empty_collection", nodes, (layers.size + array_bytes)[empty], heap.holders.of(nodes))

    sparse = np.flatnonzero(is_own & (counts > 0) & (lengths >= 2 * needed))
    saves = array_bytes[sparse] - _array_sizes(heap, arrays[sparse], needed[sparse])
    sparse, saves = sparse[saves > 0], saves[saves > 0]
    nodes = layers.outer[sparse]
    yield Wasted(
        "sparse_collection", nodes, saves, heap.holders.of(nodes), members=counts[sparse], slots=lengths[sparse]
    )

    maps = np.flatnonzero((arrays >= 0) & (counts >= LEAST_COLLIDING) & (lengths > 0))
    maps = maps[positions_of(heap.index, layers.inner[maps], _has_bins)]
    used, bins = heap.filled_slots(arrays[maps]), lengths[maps]
    collides = used < bins * (1 - (1 - 1 / bins) ** counts[maps]) / 2  # half of what random hashes would fill
    maps, used = maps[collides], used[collides]
    nodes, saves = layers.outer[maps], _tree_bytes(heap, layers.inner[maps])
    yield Wasted("colliding_map", nodes, saves, heap.holders.of(nodes), members=counts[maps], slots=used)


def _may_waste(java_class: JavaClass) -> bool:
    """Return False also for a list of cells, in which an empty one is only the end of another."""
    layout = layout_of(java_class)
    if layout and (layout is EMPTY or layout.pieces or Trait.NEVER_EMPTY in layout.traits):
        return False
    return members.is_collection(java_class)


def _layers(heap: LiveHeap) -> Layers:
    index, nodes = heap.index, heap.instances(_may_waste)
    held = members.wrapped(index, nodes)
    places = nodes.searchsorted(held).clip(max=max(len(nodes) - 1, 0))
    owns = (nodes[places] == held) & (heap.stages.dominators().above[held.clip(0)] == nodes)
    outer = np.delete(np.arange(len(nodes)), places[owns])
    inner, size = outer.copy(), heap.sizes(nodes[outer])
    for _ in range(members.MAX_WRAPPERS):
        going = np.flatnonzero(owns[inner])
        inner[going] = places[inner[going]]
        size[going] += heap.sizes(nodes[inner[going]])
    stores = held[inner] == NULL  # Any other wraps a collection that is shared, and that is judged by itself.
    return Layers(nodes[outer[stores]], nodes[inner[stores]], size[stores])


def _sizes(heap: LiveHeap, nodes: Array) -> Array:
    """Return each collection's size, or SOME, or a negative number if it is not known."""
    index, counts = heap.index, np.full(len(nodes), members.UNKNOWN)
    is_quick, is_beyond = np.ones(len(nodes), np.bool_), np.zeros(len(nodes), np.bool_)
    for java_class, positions in by_class(
        index, nodes, lambda each: None if members.is_counted_in_bulk(each) else each
    ):
        is_quick[positions], stored = False, _storage_of(java_class)
        if stored and stored[1].load and not may_store_elsewhere(java_class):
            loads, present = field_values(index, nodes[positions], stored[1].load, stored[0])
            counts[positions[present]] = loads[present]
            continue
        is_beyond[positions[MAX_SINGLY:]] = True
        for position in positions[:MAX_SINGLY].tolist():
            with index.layout.vm.problems.guard(f"the collection at {index.address(nodes[position]):#x}"):
                counts[position] = _size(index.object(nodes[position]))
    counts[is_quick] = members.sizes(index, nodes[is_quick])
    if len(beyond := nodes[is_beyond]):
        why = f"such collections are slow to read, and only {MAX_SINGLY:,} of each class are"
        heap.gaps[f"Left out, as {why}: {members.described(index, beyond)}."] = OF_COLLECTIONS
    if len(unknown := nodes[(counts < 0) & ~is_beyond]):
        heap.gaps[f"Left out, as their sizes are unknown: {members.described(index, unknown)}."] = OF_COLLECTIONS
    return counts


def _size(collection: JavaObject) -> int:
    layout = layout_of(collection.java_class)
    if layout and layout.storage:
        size = stated_size(collection)
        return members.UNKNOWN if size is None else size
    held = entries_of(collection) or items_of(collection)
    return members.UNKNOWN if held is None else SOME * any(True for _ in held)


def _storage_of(java_class: JavaClass) -> tuple[JavaClass | None, Storage] | None:
    layout = layout_of(java_class)
    return (standard_class(java_class), layout.storage) if layout and layout.storage else None


def _has_bins(java_class: JavaClass) -> bool:
    stored = _storage_of(java_class)
    return stored is not None and stored[1].has_bins


def _storage(heap: LiveHeap, nodes: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return each collection's array or NULL, that array's length, and the length that its members need."""
    index, arrays, needed = heap.index, np.full(len(nodes), NULL), counts.clip(0)
    for (known, storage), positions in by_class(index, nodes, _storage_of):
        values, present = field_values(index, nodes[positions], storage.array, known)
        arrays[positions[present]] = values[present]
        if storage.slots_per_member > 1:  # Some tables grow as soon as they reach their limit.
            needed[positions] = np.floor(needed[positions] * storage.slots_per_member + 1e-6) + 1
        if storage.is_power_of_two:
            needed[positions] = 1 << np.ceil(np.log2(needed[positions].clip(1))).astype(np.int64)
    held = np.flatnonzero(arrays >= 0)
    held = held[positions_of(index, arrays[held], lambda each: each.is_array)]
    sound, lengths = np.full(len(nodes), NULL), np.zeros(len(nodes), np.int64)
    sound[held], lengths[held] = arrays[held], array_lengths(index, arrays[held])
    return sound, lengths, needed


def _array_sizes(heap: LiveHeap, arrays: Array, lengths: Array) -> Array:
    """Return the bytes that the arrays would take if they had these lengths."""
    tables, rows = heap.index.layout.tables, heap.index.rows[arrays]
    rules = tables.rules[: len(heap.index.layout.classes) + 1]
    is_counted = rules[:, c.COUNTED_BASE, None] != 0
    bases, scales = np.where(is_counted, rules[:, [c.COUNTED_BASE, c.COUNTED_SCALE]], rules[:, [c.BASE, c.SCALE]]).T
    sizes: Array = (bases[rows] + scales[rows] * lengths + tables.alignment - 1) & -tables.alignment
    return sizes.clip(tables.min_size)


def _has_no_other_use(java_class: JavaClass) -> bool:
    """Return False for a program's subclass that has state of its own, and so is needed even when it is empty."""
    return all(is_container(field.declared_in) for field in java_class.instance_fields)


def _has_defaults(heap: LiveHeap, nodes: Array) -> Array:
    """Return which are Properties that answer from other Properties."""
    has_defaults = np.zeros(len(nodes), np.bool_)
    positions = positions_of(heap.index, nodes, lambda each: each.extends("java.util.Properties"))
    values, present = field_values(heap.index, nodes[positions], "defaults", None)
    has_defaults[positions] = present & (values != NULL)
    return has_defaults


def _tree_bytes(heap: LiveHeap, maps: Array) -> Array:
    """Return how many more bytes each map's nodes take because its long bins are trees."""
    index, saves = heap.index, np.zeros(len(maps), np.int64)
    if not len(maps):
        return saves
    nodes, above = heap.instances(lambda each: each.name in PLAIN_NODES), heap.stages.dominators().above
    plain = {*filter(None, PLAIN_NODES.values())}
    is_part = index.layout.by_class(lambda each: each.is_array or any(map(each.extends, plain)), np.bool_)
    tops, order = nodes.astype(np.int32), np.argsort(maps)
    climb(tops, above, index.rows, is_part, scratch.zeros(index.count, np.int32))
    owners = order[maps[order].searchsorted(above[tops]).clip(max=len(maps) - 1)]
    nodes, owners = nodes[maps[owners] == above[tops]], owners[maps[owners] == above[tops]]
    is_linked = index.layout.by_class(lambda each: each.extends(LINKED_MAP), np.bool_)[index.rows[maps[owners]]]
    for tree, positions in by_class(index, nodes, lambda each: each):
        sizes = {owner.name: owner.instance_size or 0 for owner in tree.lineage}
        usual = sizes.get(PLAIN_NODES[tree.name] or "", 0)
        kept = np.where(is_linked[positions], sizes.get(f"{LINKED_MAP}$Entry", usual), usual)
        np.add.at(saves, owners[positions], heap.sizes(nodes[positions]) - kept)
    return saves
