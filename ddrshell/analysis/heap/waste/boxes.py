"""Primitives in boxes."""

from collections.abc import Iterator

import numpy as np

from ddrshell.analysis.heap.waste.live_heap import LiveHeap, Wasted
from ddrshell.compiled.arrays import Array

VALUE_BYTES = {
    f"java.lang.{name}": size
    for size, names in {1: "Boolean Byte", 2: "Character Short", 4: "Integer Float", 8: "Long Double"}.items()
    for name in names.split()
}
# The static fields of these have the boxes that everyone shares, or arrays of them.
CACHES = ("java.lang.Boolean", *(f"{box}${box.rpartition('.')[2]}Cache" for box in VALUE_BYTES))


def boxes(heap: LiveHeap) -> Iterator[Wasted]:
    nodes = heap.instances(lambda each: each.name in VALUE_BYTES)
    nodes = nodes[~np.isin(nodes, _shared(heap))]
    values = heap.index.layout.by_class(lambda each: VALUE_BYTES.get(each.name, 0), np.int64)[heap.index.rows[nodes]]
    yield Wasted("box", nodes, heap.sizes(nodes) - values, heap.holders.of(nodes))


def _shared(heap: LiveHeap) -> Array:
    """Return what the caches refer to, directly or through an array. The graph tells that even where fields do not."""
    index, edges = heap.index, heap.reach.graph.edges
    mirrors = index.nodes_at([each.mirror for name in CACHES for each in index.layout.vm.classes.named(name)])
    held = [node for mirror in mirrors[mirrors >= 0].tolist() for node in edges.of(mirror).tolist() if node >= 0]
    arrays = (node for node in held if index.object(node).java_class.is_array)
    return np.concatenate([np.array(held, np.int32), *map(edges.of, arrays)])
