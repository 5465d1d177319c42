"""The dominator tree of the live objects, and what each retains."""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.kernels import dominating as k
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.kernels.sorting import BUCKET_BITS, distribute, sort_buckets
from ddrshell.analysis.heap.totals import Total
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import PIECE, WORKERS, in_parallel, pieces, positions_where

TOP = -1  # in place of a node: the imagined one above the roots
UNREACHED = -2


class DfsOrder(NamedTuple):
    numbers: Array
    above: Array
    spare_pairs: Array  # Arrays are used again for other ends, as they are what bounds the size of heap that fits.
    spare: Array


class Dominators(NamedTuple):
    """Each live node has a number, greater than its dominator's. TOP has 0, and so has a node that is not live."""

    numbers: Array  # by node; the rest are by number
    order: Array  # nodes
    above: Array  # the dominators' numbers
    retained: Array  # bytes
    members: Array  # objects, itself included
    live_counts: Array  # by row: objects and bytes
    peaks: Array  # for each piece of `retained`, the most in it

    @classmethod
    def of(cls, numbering: DfsOrder, rows: Array, sizes: Array, classes: int) -> "Dominators":
        numbers, above, pairs, members = numbering
        order, retained = scratch.zeros(len(above), np.int32), pairs.view(np.int64).reshape(-1)

        def run(first: int, stop: int, counts: Array) -> None:
            k.invert(first, numbers[:stop], rows, sizes, order, retained, counts)

        live_counts = _counted("Adding up sizes", range(len(sizes)), classes, run)
        members[:] = 1
        order[0], retained[0], members[0] = TOP, 0, 0
        k.retain(above, retained, members)
        peaks = np.maximum.reduceat(retained, np.arange(0, len(retained), PIECE))
        return cls(numbers, order, above, retained, members, live_counts, peaks)

    def dominator(self, node: int) -> int:
        return int(self.order[self.above[self.numbers[node]]]) if self.numbers[node] else UNREACHED

    def bytes_of(self, nodes: Array) -> Array:
        """Return the retained size of each of these live nodes."""
        return self.retained.take(self.numbers[nodes])

    def total(self, nodes: Array | slice | None) -> Total:
        """Return the sum of what the nodes retain; with None, all that is live."""
        chosen = self._live_dfs_numbers(nodes) if nodes is not None else np.zeros(1, np.int32)
        return Total(int(self.members[chosen].sum()), int(self.retained[chosen].sum()))

    def children(self, node: int) -> Array:
        """Return the nodes that this node, or TOP, immediately dominates, the largest first."""
        parent = 0 if node == TOP else int(self.numbers[node]) or -1
        parts = pieces(len(self.above), start=max(parent, 0) + 1)
        numbers = positions_where(lambda part: self.above[part] == parent, parts)
        nodes: Array = self.order[numbers]
        return nodes.take(np.lexsort((nodes, -self.retained[numbers])))

    def retaining(self, least: int) -> Array:
        """Return the numbers that retain at least this many bytes."""
        parts = compress(pieces(len(self.retained)), self.peaks >= least)
        return positions_where(lambda part: self.retained[part] >= least, parts)

    def counts(self, nodes: Array | slice, rows: Array, sizes: Array) -> Array:
        """Return objects and bytes by row, of these nodes and all that they dominate."""
        live, chosen = self._live_dfs_numbers(nodes), scratch.zeros(len(self.above), np.bool_)
        chosen[live], first = True, int(live.min(initial=len(chosen)))
        stop = k.extend_to_retained(first, int(self.members[live].sum()), self.above, chosen)
        title, classes = "Counting what is retained", len(self.live_counts) - 1

        def run(first: int, stop: int, counts: Array) -> None:
            for low, high in pieces(stop, start=first):
                k.count_nodes(self.order[low:high].compress(chosen[low:high]), rows, sizes, counts)

        if 2 * np.count_nonzero(chosen[first:stop]) < len(chosen):
            return _counted(title, range(first, stop), classes, run)
        np.logical_not(chosen, out=chosen)  # A leak is often most of the heap, so the rest is quicker to count.
        counts: Array = self.live_counts - _counted(title, range(1, len(chosen)), classes, run)
        return counts

    def _live_dfs_numbers(self, nodes: Array | slice) -> Array:
        numbers: Array = self.numbers[nodes]
        return numbers.compress(numbers != 0)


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
    stack = scratch.zeros(3 * min(count, len(edges.targets) // 2 + 1), np.uint32).reshape(-1, 3)
    late_edges = scratch.zeros(len(edges.targets), np.int64)
    landmarks = np.append(edges.offsets[:: 1 << k.LANDMARK_BITS], edges.offsets[-1])
    used, late = k.number_depth_first(edges, landmarks, roots, numbers, above, semis, stack, late_edges, control)
    del edges, stack
    low_bits = max(used.bit_length() - BUCKET_BITS, 0)
    next_places, ends = np.zeros((2, 1 << BUCKET_BITS), np.int64)
    largest = distribute(late_edges[:late], 32 + low_bits, next_places, ends)
    sort_buckets(late_edges[:late], ends, np.zeros(1 << low_bits, np.int64), scratch.zeros(largest, np.int64))
    work = scratch.zeros(2 * used, np.int32).reshape(-1, 2)
    k.dominate(late_edges[:late], semis[:used], above[:used], work, np.zeros(k.RING_SIZE, np.int64), control)
    return DfsOrder(numbers[:count], above[:used], work, semis[:used])
