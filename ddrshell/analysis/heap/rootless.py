"""Roots for a dump that records none. Every object in it counts as live, as it cannot tell garbage from a local.

The classes that are never unloaded and the running threads are sure roots. The others are the fewest objects from
which all the rest hangs. Garbage may be among those, so they never take a share of what surer roots keep.
"""

import numpy as np

from ddrshell.analysis.heap.graph import Graph
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.kernels.searching import mark_reachable
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.references import LOADER
from ddrshell.analysis.heap.roots import CONSERVATIVE, RUNNING_THREAD, UNREFERENCED
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.unrooted import add_roots, sources_among
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces, watched
from ddrshell.model.bulk import enumerate_items

THREAD = "java.lang.Thread"
THREAD_GROUP = "java.lang.ThreadGroup"
SURE, UNSURE, ARRAY = range(3)  # the kinds of root, in the order in which they get what several reach


def infer_all_roots(graph: Graph) -> None:
    """Add roots to the graph's classes, until every object hangs from one."""
    index = graph.index
    add_roots(graph, _running_threads(graph), RUNNING_THREAD)
    taken = _reached(graph, graph.root_nodes(), scratch.zeros(index.count, np.bool_))
    # The first object of a cycle stands for it: a loader for its classes, or else the one that lies first.
    seeds = np.concatenate([index.instances(lambda each: each.extends(LOADER)), index.select(lambda at: ~taken[at])])
    add_roots(graph, sources_among(graph, seeds, taken), UNREFERENCED)


def dominating_edges(reach: Reach) -> Edges:
    """Return the graph's edges without those that lead from what a less sure root keeps to what a surer one does.

    Arrays are the least sure, as one that a collection has outgrown still refers to most of its elements.
    """
    graph, index = reach.graph, reach.index
    roots, is_sure = graph.root_nodes(CONSERVATIVE), reach.levels == Strength.STRONG
    is_array = index.layout.by_class(lambda each: each.is_array, np.bool_)[index.rows[roots]]
    ranks = np.uint8(ARRAY) - is_sure - _reached(graph, roots[~is_array], is_sure.copy())
    offsets, targets = graph.edges.offsets, scratch.zeros(len(graph.edges.targets), np.int32)
    targets[:] = graph.edges.targets
    for first, stop in pieces(index.count):
        if ranks[first:stop].max() > SURE:
            own = targets[offsets[first] : offsets[stop]]
            own[np.repeat(ranks[first:stop], np.diff(offsets[first : stop + 1])) > ranks[own.clip(0)]] = c.BROKEN
    return Edges(offsets, targets)


def _reached(graph: Graph, roots: Array, taken: Array) -> Array:
    """Add to `taken` all that the roots reach through strong edges, and return it."""
    count, roots = graph.index.count, roots[~taken[roots]]
    queue, parents = scratch.zeros(count, np.int32), scratch.zeros(count, np.int32)
    queue[: len(roots)], taken[roots] = roots, True
    all_weak = np.full(len(graph.index.layout.classes) + 1, Strength.WEAK, np.uint8)
    arrays = graph.edges, graph.index.rows, all_weak, Strength.STRONG, queue, len(roots), taken.view(np.uint8), parents
    watched("Inferring roots", count, lambda control: mark_reachable(*arrays, control))
    return taken


def _running_threads(graph: Graph) -> Array:
    """Return the Thread objects that refer to a group. Up to Java 18, one that has ended no longer does."""
    index = graph.index
    is_group = index.layout.by_class(lambda each: each.extends(THREAD_GROUP), np.bool_)
    threads = index.instances(lambda each: each.extends(THREAD))
    counts = graph.edges.offsets[threads + 1].astype(np.int64) - graph.edges.offsets[threads]
    holders, places = enumerate_items(counts)
    held = graph.edges.targets[graph.edges.offsets[threads][holders] + places]
    running: Array = threads[np.unique(holders[(held >= 0) & is_group[index.rows[held.clip(0)]]])]
    return running
