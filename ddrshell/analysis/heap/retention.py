"""What sets of objects retain: all that would be freed with a whole set, which is more than with each member alone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ddrshell.analysis.heap.kernels import retaining as k
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.kernels.retaining import Labels, Sets
from ddrshell.analysis.heap.kernels.searching import mark_reachable
from ddrshell.analysis.heap.paths import BLOCKED
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.rootless import dominating_edges
from ddrshell.analysis.heap.roots import WEAK, RootTable
from ddrshell.analysis.heap.strength import Strength
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import STOP, Array
from ddrshell.compiled.workers import meanwhile, pieces, positions_where, watched
from ddrshell.plumbing.errors import ShellError

NONE = np.zeros(0, np.int32)
NO_KINDS = np.zeros((0, 1), np.int32)
NODES_PER_SET = 16  # A real heap has far fewer sets.
PASSES = 5  # over all nodes, as a rule
MAX_SETS = 1 << 29
SET_BYTES = 32
MEMO_ROWS = 1 << 16  # It should stay in the processor's cache.
AT_ONCE = 1 / 50  # of the nodes: how many changes the first pass follows before it goes on
MAX_SWEEPS = 6
FEW = 1 / 10  # of the nodes: once no more are due, to follow them is quicker than to sweep again
Answer = TypeVar("Answer")


class KeepingGraph(NamedTuple):
    """The references and roots that keep objects alive, as the dominator tree has them."""

    edges: Edges
    roots: RootTable
    sizes: Array

    @classmethod
    def of(cls, reach: Reach) -> "KeepingGraph":
        graph = reach.graph
        edges = dominating_edges(reach) if reach.index.layout.listed else graph.edges
        return cls(edges, graph.roots.where((graph.roots.flags & WEAK) == 0), reach.index.sizes)


class Retention(NamedTuple):
    totals: Array  # by label: the objects and bytes that it retains
    sets: Array  # by node: the set of the labels that retain it
    rows: Array  # of the sets
    heads: Array  # by set: the label that it has besides those of its tail

    def retained_by(self, chosen: Array) -> Array:
        """Return for each node whether one label retains it for which `chosen` is true."""
        marks = chosen[self.heads]
        k.inherit(self.rows, marks)
        mask: Array = marks[self.sets]
        return mask


def retention(
    graph: KeepingGraph, labels: Labels, count: int, *of_roots: Array, beside: Callable[[], object] | None = None
) -> Retention:
    """Return what would be freed if all the nodes, edges and roots with a label were gone, for every label at once.

    Labels run from 1 to below `count`. Each of `of_roots` has a label for every root. The search takes one core, and
    `beside` is called while it runs.
    """
    roots = np.ascontiguousarray(np.column_stack([graph.roots.targets, *of_roots]), np.int32)
    return with_sets(
        "Finding what is retained", len(graph.sizes), count, partial(_solved, graph, labels, roots), beside
    )


def with_sets(
    title: str,
    nodes: int,
    labels: int,
    task: Callable[[Sets, Array], Answer | None],
    beside: Callable[[], object] | None = None,
) -> Answer:
    """Run a task that makes lists of labels. It returns None if they do not fit, and is then run with more room."""
    capacity = 1 << (nodes // NODES_PER_SET + 2 * labels + 2).bit_length()
    while capacity <= MAX_SETS:
        scratch.require_room(capacity * SET_BYTES, f"a table of {capacity:,} combinations of classes or fields")
        sets = Sets(
            scratch.zeros(2 * capacity, np.int32).reshape(-1, 2),
            scratch.zeros(2 * capacity, np.int32),
            np.zeros((min(MEMO_ROWS, capacity), 2), np.int64),
            np.zeros(labels, np.int32),
            np.zeros(labels, np.int32),
            np.array([k.EMPTY + 1, 0, 0], np.int64),
        )
        with meanwhile(title, PASSES * nodes, task, [sets]) as results:
            if beside:
                beside()
            if (answer := results()[0]) is not None:
                return answer
        capacity *= 4
    raise ShellError(f"the heap's paths pass more than {MAX_SETS:,} combinations of classes or fields")


def _solved(graph: KeepingGraph, labels: Labels, roots: Array, sets: Sets, control: Array) -> Retention | None:
    """Return None if the sets did not fit."""
    count = len(graph.sizes)
    states, queue = scratch.zeros(count, np.int32), scratch.zeros(1 << count.bit_length(), np.int32)
    length = k.seed(sets, roots, states, queue)
    spread = partial(k.spread, sets, graph.edges, labels, states, queue)
    # A change near the roots must overtake the search, or all that lies below it is visited again.
    spread(length, False, int(AT_ONCE * count), control)
    # A sweep in address order lets many changes travel together, and reads memory in order. But against that order a
    # change takes a sweep for each step, so the last ones are followed at once.
    for first, stop in pieces(count):
        queue[first:stop] = np.arange(first, stop, dtype=np.int32)
    for _ in range(MAX_SWEEPS):
        if spread(count, False, 0, control) <= FEW * count:
            break
    due = positions_where(lambda part: (states[part] & k.DUE) != 0, pieces(count))
    queue[: len(due)] = due
    spread(len(due), True, 0, control)
    if sets.counts[k.IS_FULL] or control[STOP]:
        return None
    rows = sets.rows[: sets.counts[k.USED]]
    by_set, by_rank = np.zeros((len(rows), 2), np.int64), np.zeros(len(sets.ranks), np.int32)
    k.settle(sets, labels, graph.sizes, states, by_set)
    by_rank[sets.ranks] = np.arange(len(by_rank))
    by_rank[0] = 0
    heads, totals = by_rank[rows[:, k.RANK]], np.zeros((len(by_rank), 2), np.int64)
    for column in range(2):
        np.add.at(totals[:, column], heads, by_set[:, column])
    totals[0] = 0
    return Retention(totals, states, rows, heads)


def retained_nodes(graph: KeepingGraph, live: Array, nodes: Array) -> Array:
    """Return for each node whether it would be freed with these. The live ones among them would."""
    count = len(graph.sizes)
    levels, queue, parents = (scratch.zeros(count, kind) for kind in (np.uint8, np.int32, np.int32))
    levels[nodes] = BLOCKED
    roots = np.unique(graph.roots.targets[levels[graph.roots.targets] == 0])
    levels[roots], queue[: len(roots)] = Strength.STRONG, roots
    # With one row for all nodes, and that a weak one, no referent is followed.
    rows, by_row = scratch.zeros(count, np.int32), np.array([Strength.WEAK], np.uint8)
    arrays = graph.edges, rows, by_row, Strength.STRONG, queue, len(roots), levels, parents
    watched("Finding what lives without them", count, lambda control: mark_reachable(*arrays, control))
    mask: Array = live & (levels != Strength.STRONG)
    return mask
