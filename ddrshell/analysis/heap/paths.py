"""Many paths from the roots at once: merged by their shape, and cut where they enter a class loader's own objects."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.reach import ROOT, Reach, search_strongly
from ddrshell.analysis.heap.roots import CONSERVATIVE, DOUBTFUL_CLASS_FIELD
from ddrshell.analysis.heap.strength import Strength
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import watched

MAX_SHAPE = 200  # Paths that agree in this many classes merge.
BLOCKED = 255  # a level that keeps a search out of a node


class Merged(NamedTuple):
    example: list[int]  # the shortest of the paths, from its root down
    targets: Array


def merged(reach: Reach, parents: Array, ends: Iterable[tuple[int, int]]) -> list[Merged]:
    """Merge the paths that pass the same classes in the same order. `ends` has each one's last holder and target.

    A run of one class counts once, so that the length of a linked list makes no difference.
    """
    rows, groups = reach.index.rows, dict[tuple[int, ...], tuple[list[int], list[int]]]()
    shapes: dict[int, tuple[int, ...]] = {ROOT: ()}
    depths = {ROOT: 0}
    for holder, target in ends:
        unknown, node = [], holder
        while node not in shapes:
            unknown.append(node)
            node = int(parents[node])
        for below in reversed(unknown):
            shape, row = shapes[node], int(rows[below])
            shapes[below] = shape if row in shape[-2:] or len(shape) >= MAX_SHAPE else (*shape, row)
            depths[below], node = depths[node] + 1, below
        holders, targets = groups.setdefault(shapes[holder], ([], []))
        holders.append(holder)
        targets.append(target)
    result = []
    for holders, targets in groups.values():
        nearest = min(range(len(holders)), key=lambda at: depths[holders[at]])
        path, node = [targets[nearest]], holders[nearest]
        while node != ROOT:
            path.append(node)
            node = int(parents[node])
        result.append(Merged(path[::-1], np.unique(targets)))
    return sorted(result, key=lambda paths: -len(paths.targets))


def to_objects(reach: Reach, nodes: Array) -> list[Merged]:
    reachable = nodes[reach.levels[nodes] != 0].tolist()
    return merged(reach, reach.parents, ((int(reach.parents[node]), node) for node in reachable))


class WithoutLoaders:
    """The heap as if these loaders, their classes and those classes' instances were gone."""

    def __init__(self, reach: Reach, loaders: Collection[int]) -> None:
        self._reach, graph, index = reach, reach.graph, reach.index
        is_theirs = index.layout.by_class(lambda each: bool(each.mirror) and each.loader in loaders, np.bool_)
        mirrors = [each.mirror for each in index.layout.vm.classes.all() if each.mirror and each.loader in loaders]
        self._own, named = is_theirs[index.rows], index.nodes_at([*loaders, *mirrors])
        self._own[named[named >= 0]] = True
        self._levels, self._parents = scratch.zeros(index.count, np.uint8), scratch.zeros(index.count, np.int32)
        self._levels[self._own] = BLOCKED
        self._guessed = graph.root_nodes(CONSERVATIVE)
        if (reach.levels[named[named >= 0]] == Strength.STRONG).all():
            # Such a root may be a field of one of these very classes, and then does not pin them.
            doubtful = graph.roots.targets[graph.roots.sources == DOUBTFUL_CLASS_FIELD]
            self._guessed = np.setdiff1d(self._guessed, doubtful)
        self._roots = np.unique(np.concatenate([graph.root_nodes(), self._guessed]))
        watched("Finding what lives without the loaders", index.count, self._search)

    def freed(self) -> Array:
        return np.flatnonzero(self._reach.live() & (self._levels != Strength.STRONG))

    def pins(self) -> list[Merged]:
        """Return the paths to each strong reference into the loaders' objects from what is left."""
        graph, own = self._reach.graph, self._own
        ends = [(ROOT, int(node)) for node in self._roots[own[self._roots]]]
        holders, targets = graph.edges_where(lambda targets: (targets >= 0) & own[targets.clip(0)], self._levels)
        ends += zip(holders.tolist(), targets.tolist(), strict=True)
        return merged(self._reach, self._parents, ends)

    def _search(self, control: Array) -> None:
        queue = scratch.zeros(self._reach.index.count, np.int32)
        search_strongly(self._reach.graph, queue, self._levels, self._parents, control, self._guessed)
