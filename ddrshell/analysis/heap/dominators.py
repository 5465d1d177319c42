"""The dominator tree of the live objects, and what each retains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.kernels import dominating as k
from ddrshell.analysis.heap.kernels.columns import SIZE_SHIFT, U32, Edges
from ddrshell.analysis.heap.kernels.sorting import BUCKET_BITS, distribute, sort_buckets
from ddrshell.analysis.heap.totals import Total
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import PIECE, WORKERS, in_parallel, pieces, positions_where

TOP, UNREACHED = k.TOP, k.UNREACHED
SIZE_MASK = (1 << k.SIZE_BITS) - 1
NODE_BITS = 31
REWRITTEN_BYTES = 24  # for each object, in the arrays that are written more than once


class DfsOrder(NamedTuple):
    numbers: Array
    above: Array
    spare_pairs: Array  # Arrays are used again for other ends, as they are what bounds the size of heap that fits.
    spare: Array


class Dominators(NamedTuple):
    """Nearly all objects retain little, so the tree takes only 8 bytes for each."""

    above: Array  # by node: its immediate dominator, TOP or UNREACHED
    totals: Array  # by node: the objects and the size that it retains, packed into one word
    large: Array  # the nodes whose totals do not fit that word, in rising order
    large_members: Array
    large_bytes: Array
    live_counts: Array  # by row: objects and bytes
    top_counts: Array  # by row: the objects and bytes that its instances at the top of the tree retain

    @classmethod
    def of(cls, numbering: DfsOrder, rows: Array, sizes: Array, classes: int) -> "Dominators":
        numbers, dominators, pairs, members = numbering
        nodes = range(len(numbers))
        tree = k.Numbered(
            scratch.zeros(len(dominators), np.int32), dominators, pairs.view(np.int64).reshape(-1), members
        )

        def invert(first: int, stop: int, counts: Array) -> None:
            k.invert(first, numbers[:stop], rows, sizes, tree.order, tree.retained, counts)

        live_counts = _counted("Adding up sizes", nodes, classes, invert)
        members[:] = 1
        tree.order[0], tree.retained[0] = TOP, 0
        k.retain(dominators, tree.retained, members)
        above, totals = scratch.zeros(len(nodes), np.int32), scratch.zeros(len(nodes), np.uint32)

        def arrange(first: int, stop: int, counts: Array) -> None:
            k.arrange_by_node(first, numbers[:stop], rows, tree, above, totals, counts)

        top_counts = _counted("Adding up sizes", nodes, classes, arrange)
        large = positions_where(lambda part: totals[part] == U32, pieces(len(nodes)))
        return cls(
            above, totals, large, members[numbers[large]], tree.retained[numbers[large]], live_counts, top_counts
        )

    def dominator(self, node: int) -> int:
        return int(self.above[node])

    def bytes_of(self, nodes: Array | slice) -> Array:
        """Return the retained size of each of these nodes, which is 0 for one that is not live."""
        return self._unpacked(nodes, (self.totals[nodes] & SIZE_MASK).astype(np.int64) << SIZE_SHIFT, self.large_bytes)

    def members_of(self, nodes: Array | slice) -> Array:
        """Return how many objects each of these nodes retains, itself included."""
        return self._unpacked(nodes, (self.totals[nodes] >> k.SIZE_BITS).astype(np.int64), self.large_members)

    def total(self, nodes: Array | slice | None) -> Total:
        """Return the sum of what the nodes retain; with None, all that is live."""
        if nodes is None:
            return Total(*self.live_counts.sum(axis=0).tolist())
        return Total(int(self.members_of(nodes).sum()), int(self.bytes_of(nodes).sum()))

    def children(self, node: int) -> Array:
        """Return the nodes that this node, or TOP, immediately dominates, the largest first."""
        return self.largest_first(positions_where(lambda part: self.above[part] == node, pieces(len(self.above))))

    def largest_first(self, nodes: Array) -> Array:
        """Return the nodes by falling retained size, and in a tie by address."""
        # To sort one word with both is ten times as fast as lexsort. Only the largest need more bits than it has.
        keys = (U32 - (self.bytes_of(nodes) >> SIZE_SHIFT).clip(max=U32)) << NODE_BITS | nodes
        keys.sort()
        ordered: Array = (keys & ((1 << NODE_BITS) - 1)).astype(np.int32)
        huge = keys.searchsorted(1 << NODE_BITS)
        ordered[:huge] = ordered[np.argsort(-self.bytes_of(ordered[:huge]), kind="stable")]
        return ordered

    def retaining(self, least: int) -> Array:
        """Return the live nodes that retain at least this many bytes."""
        large: Array = self.large[self.large_bytes >= least]
        units = max(-(-least >> SIZE_SHIFT), 1)
        if units > SIZE_MASK:
            return large
        nodes = positions_where(lambda part: (self.totals[part] & SIZE_MASK) >= units, pieces(len(self.totals)))
        return nodes.compress(self.bytes_of(nodes) >= least)

    def counts(self, nodes: Array | slice, rows: Array, sizes: Array) -> Array:
        """Return objects and bytes by row, of these nodes and all that they dominate."""
        states = scratch.zeros(len(self.above), np.uint8)
        states[nodes] = np.where(self.above[nodes] == UNREACHED, k.OUTSIDE, k.INSIDE)

        def run(first: int, stop: int, counts: Array) -> None:
            k.count_retained(first, stop, self.above, states, rows, sizes, counts)

        return _counted("Counting what is retained", range(len(states)), len(self.live_counts) - 1, run)

    def _unpacked(self, nodes: Array | slice, values: Array, of_large: Array) -> Array:
        places = np.flatnonzero(self.totals[nodes] == U32)
        chosen = places + (nodes.start or 0) if isinstance(nodes, slice) else nodes[places]
        values[places] = of_large[self.large.searchsorted(chosen.astype(np.int32))]
        return values


def _counted(title: str, span: range, classes: int, count: Callable[[int, int, Array], None]) -> Array:
    """Return objects and bytes by row. Each thread counts a part of the span into a table of its own."""

    def run(piece: tuple[int, int], _: Array) -> Array:
        counts = np.zeros((classes + 1, 2), np.int64)
        count(*piece, counts)
        return counts

    parts = in_parallel(title, len(span), run, pieces(span.stop, len(span) // WORKERS + PIECE, span.start))
    return sum(parts, np.zeros((classes + 1, 2), np.int64))


def numbered(graph: list[Edges], roots: Array, control: Array) -> DfsOrder:
    """Number the live nodes and find their dominators. It takes the edges out of the list, to free them early."""
    edges = graph.pop()
    count = len(edges.offsets) - 1
    numbers, above, semis = (scratch.zeros(count + 1, np.int32) for _ in range(3))
    # Memory goes first to the arrays that are rewritten. The next two are filled in sequence, and seldom far.
    work = scratch.zeros(2 * (count + 1), np.int32).reshape(-1, 2)
    stack = scratch.zeros(3 * min(count, len(edges.targets) // 2 + 1), np.uint32).reshape(-1, 3)
    late_edges = scratch.zeros(len(edges.targets), np.int64)
    landmarks = np.append(edges.offsets[:: 1 << k.LANDMARK_BITS], edges.offsets[-1])
    used, late = k.number_depth_first(edges, landmarks, roots, numbers, above, semis, stack, late_edges, control)
    del edges, stack
    low_bits = max(used.bit_length() - BUCKET_BITS, 0)
    next_places, ends = np.zeros((2, 1 << BUCKET_BITS), np.int64)
    largest = distribute(late_edges[:late], 32 + low_bits, next_places, ends)
    sort_buckets(late_edges[:late], ends, np.zeros(1 << low_bits, np.int64), scratch.zeros(largest, np.int64))
    work = work[:used]
    k.dominate(late_edges[:late], semis[:used], above[:used], work, np.zeros(k.RING_SIZE, np.int64), control)
    return DfsOrder(numbers[:count], above[:used], work, semis[:used])
