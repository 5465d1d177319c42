"""The object graph: node `n` has the edges from `offsets[n]` to `offsets[n + 1]`."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.searching import reverse
from ddrshell.analysis.heap.references import References
from ddrshell.analysis.heap.roots import CONSERVATIVE, WEAK, RootSources, RootTable
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import watched
from ddrshell.model.roots import RootGroup
from ddrshell.problems import Problem


class Edges(NamedTuple):
    offsets: Array
    targets: Array

    def of(self, node: int) -> Array:
        return self.targets[self.offsets[node] : self.offsets[node + 1]]


class Graph:
    def __init__(
        self, index: ObjectIndex, references: References, sources: RootSources, roots: RootTable, edges: Edges
    ) -> None:
        self.index, self.references, self.sources, self.roots, self.edges = index, references, sources, roots, edges
        self.problems: dict[int, list[Problem]] = {}  # by node; they matter only if it is alive

    def root_nodes(self, *, weak: bool = False, exact: bool = True) -> Array:
        """Each once, in the order of their sources."""
        flags = self.roots.flags & (WEAK if weak else WEAK | CONSERVATIVE)
        nodes = self.roots.targets[flags == (WEAK if weak else 0 if exact else CONSERVATIVE)]
        distinct: Array = nodes[np.sort(np.unique(nodes, return_index=True)[1])]
        return distinct

    def groups_with(self, node: int) -> Iterator[RootGroup]:
        """The reasons that an object is a root."""
        # np.unique would import numpy.ma, which a reopened heap does not otherwise need.
        for source in sorted(set(self.roots.sources[self.roots.targets == node].tolist())):
            yield from self._groups(source, node)

    def best_group(self, node: int) -> RootGroup:
        """The first of the strongest reasons."""
        entries = self.roots.where(self.roots.targets == node)
        source = int(entries.sources[np.argmin(entries.flags & (WEAK | CONSERVATIVE))])
        # Frames that were read in bulk are read anew for this, and damage may then end them sooner.
        groups = self._groups(source, node) or [
            RootGroup("frame", [self.index.address(node)], thread=self.sources.threads()[source], exact=False)
        ]
        return min(groups, key=lambda group: (group.weak, not group.exact))

    @cached_property
    def backward(self) -> Edges:
        back = Edges(scratch.zeros(self.index.count + 1, np.uint32), scratch.zeros(len(self.edges.targets), np.int32))
        watched("Reversing references", self.index.count, lambda control: reverse(*self.edges, *back, control))
        return back

    def _groups(self, source: int, node: int) -> list[RootGroup]:
        address = self.index.address(node)
        return [group for group in self.sources.groups(source) if address in group.objects]
