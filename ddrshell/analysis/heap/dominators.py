"""The dominator tree over strong references: what would go if an object did."""

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.graph import Edges
from ddrshell.analysis.heap.kernels.dominating import TOP, UNREACHED, dominate, extend_to_retained, number, retain
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces, watched

__all__ = ["TOP", "UNREACHED", "Dominators"]


class Dominators:
    """`order` has the live nodes, each after its dominator. The other arrays are by node."""

    def __init__(self, edges: Edges, roots: Array, sizes: Array) -> None:
        count = len(sizes)
        self.order, self.dominators = watched("Finding dominators", 3 * count, lambda at: _tree(edges, roots, at))
        self.retained = scratch.zeros(count, np.int64)  # bytes
        self.members = scratch.zeros(count, np.int32)  # objects, itself included
        retain(self.order, self.dominators, sizes, self.retained, self.members)

    def children(self, node: int) -> Array:
        """What the node, or TOP, dominates at once: the largest first."""
        parts = [np.flatnonzero(self.dominators[a:b] == node) + a for a, b in pieces(len(self.dominators))]
        found = np.concatenate([np.zeros(0, np.int64), *parts])
        return found[np.argsort(-self.retained[found], kind="stable")]

    def retained_set(self, nodes: Array | slice) -> Array:
        """True for these nodes and for all that they dominate."""
        chosen = scratch.zeros(len(self.dominators), np.bool_)
        chosen[nodes] = True
        extend_to_retained(self.order, self.dominators, chosen)
        return chosen


def _tree(edges: Edges, roots: Array, control: Array) -> tuple[Array, Array]:
    """Arrays are used again for other ends, as they are what bounds the size of heap that fits."""
    count = len(edges.offsets) - 1
    numbers, order, parents, semis, cursors = (scratch.zeros(count + 1, np.int32) for _ in range(5))
    late_edges = scratch.zeros(len(edges.targets), np.int64)
    used, late = number(*edges, roots, numbers, order, parents, semis, cursors, late_edges, control)
    late_edges[:late].sort()
    found = numbers[:used]
    found[:] = parents[:used]
    dominate(late_edges[:late], semis[:used], found, parents[:used], cursors[:used], control)
    dominators, order[0] = parents[:count], TOP
    dominators[:] = UNREACHED
    for first, stop in pieces(used - 1):
        dominators[order[first + 1 : stop + 1]] = order[found[first + 1 : stop + 1]]
    return order[1:used], dominators
