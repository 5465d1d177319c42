"""Reads the dominator tree for likely leaks."""

from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.dominators import TOP, Dominators
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.columns import Array
from ddrshell.analysis.heap.workers import pieces

HANDED_ON = 0.6  # An object whose one child retains this share of its bytes only passes the memory on.
MAX_DESCENT = 100


class Suspect(NamedTuple):
    nodes: Array  # one object, or several of one class that nothing else dominates; the largest first
    retained: int


def suspects(index: ObjectIndex, tree: Dominators, least: int) -> list[Suspect]:
    """Those that retain at least this many bytes, the largest first."""
    top = tree.children(TOP)
    large = int(np.count_nonzero(tree.retained[top] >= least))
    found = [Suspect(top[position : position + 1], int(tree.retained[top[position]])) for position in range(large)]
    rest = top[large:]
    by_row = np.bincount(index.rows[rest], tree.retained[rest])
    found += [Suspect(rest[index.rows[rest] == row], int(by_row[row])) for row in np.flatnonzero(by_row >= least)]
    return sorted(found, key=lambda suspect: -suspect.retained)


def accumulation_point(index: ObjectIndex, tree: Dominators, node: int) -> int:
    """Where the memory under a node spreads out over many objects, or a linked list of them begins."""
    least = HANDED_ON**2 * tree.retained[node]
    parts = [np.flatnonzero(tree.retained[first:stop] >= least) + first for first, stop in pieces(index.count)]
    large = np.concatenate(parts)
    for _ in range(MAX_DESCENT):
        children = large[tree.dominators[large] == node]
        child = int(children[np.argmax(tree.retained[children])]) if len(children) else None
        if child is None or tree.retained[child] < HANDED_ON * tree.retained[node]:
            break
        grandchildren = large[tree.dominators[large] == child]
        if index.rows[child] in index.rows[grandchildren]:
            break
        node = child
    return node
