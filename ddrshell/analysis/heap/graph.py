"""The object graph: node `n` has the edges from `offsets[n]` to `offsets[n + 1]`."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.indexing import link
from ddrshell.analysis.heap.kernels.searching import reverse
from ddrshell.analysis.heap.references import References
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import in_parallel, pieces, watched
from ddrshell.errors import ShellError
from ddrshell.model.roots import RootGroup
from ddrshell.problems import Problem
from ddrshell.progress import progress

MAX_EDGES = (1 << 32) - 1


class Edges(NamedTuple):
    offsets: Array
    targets: Array

    def of(self, node: int) -> Array:
        return self.targets[self.offsets[node] : self.offsets[node + 1]]


class RootNodes(NamedTuple):
    group: RootGroup
    nodes: Array


class Graph:
    def __init__(self, index: ObjectIndex, references: References, groups: Sequence[RootGroup]) -> None:
        self.index, self.references, self._layout = index, references, index.layout
        self.roots = [self._root_nodes(group) for group in groups]
        self.problems: dict[int, list[Problem]] = {}  # by node; they matter only if it is alive
        self._describe_classes()
        self.edges = self._link(self._edges_from_python())

    def root_nodes(self, *, weak: bool = False, exact: bool = True) -> Array:
        chosen = [nodes for group, nodes in self.roots if group.weak == weak and (weak or group.exact == exact)]
        return np.concatenate([np.zeros(0, np.int32), *chosen])

    def groups_with(self, node: int) -> list[RootGroup]:
        """The reasons that an object is a root."""
        nodes, groups = self._flat_roots
        return [self.roots[number].group for number in np.unique(groups[nodes == node])]

    @cached_property
    def backward(self) -> Edges:
        back = Edges(scratch.zeros(self.index.count + 1, np.uint32), scratch.zeros(len(self.edges.targets), np.int32))
        watched("Reversing references", self.index.count, lambda control: reverse(*self.edges, *back, control))
        return back

    @cached_property
    def _flat_roots(self) -> tuple[Array, Array]:
        nodes = np.concatenate([np.zeros(0, np.int32), *(nodes for _, nodes in self.roots)])
        return nodes, np.repeat(np.arange(len(self.roots)), [len(nodes) for _, nodes in self.roots])

    def _root_nodes(self, group: RootGroup) -> RootNodes:
        nodes = self.index.nodes_at(group.objects)
        if group.exact and not group.weak:
            for position in np.flatnonzero(nodes < 0)[:10]:
                address, whose = group.objects[position], f' of "{group.thread.name}"' if group.thread else ""
                message = f"a {group.kind} root{whose} refers to {address:#x}, where there is no object"
                self._layout.vm.problems.report(message, address)
        return RootNodes(group, nodes[nodes >= 0])

    def _describe_classes(self) -> None:
        layout, problems = self._layout, self._layout.vm.problems
        for row, java_class in layout.classes.items():
            with problems.guard(f"the references of {java_class.name}"):
                layout.describe(row, self.references.asks_vm(java_class))
                mirror = self.references.class_kept_by_instances(java_class)
                layout.tables.rules[row, c.CLASS_EDGE] = mirror and self.index.nodes_at([mirror])[0] + 1

    def _edges_from_python(self) -> dict[int, Array]:
        index, problems = self.index, self._layout.vm.problems
        asked = self._layout.tables.rules[: len(self._layout.classes) + 1, c.ASK_VM] != 0
        holders = index.select(lambda part: asked[index.rows[part]]).tolist()
        found: dict[int, Array] = {}
        with progress("Reading classes", len(holders)) as show:
            for done, node in enumerate(holders):
                references, troubles = self.references.unstored(index.address(node))
                if references:
                    found[node] = index.nodes_at([reference.object for reference in references])
                if troubles:
                    self.problems[node] = list(troubles)
                show(done)
        for node in index.irregular:
            parts = [found.get(node, np.zeros(0, np.int32))]
            with problems.held_back() as troubles, problems.guard(f"the object at {index.address(node):#x}"):
                for part in self.references.stored(index.address(node)):
                    targets = index.nodes_at(part.targets)
                    targets[: part.weak] = c.WEAK - np.where(targets < 0, node, targets)[: part.weak]
                    parts.append(targets[part.targets != 0])
            found[node] = np.concatenate(parts)
            self.problems.setdefault(node, []).extend(troubles)
        return found

    def _link(self, more: dict[int, Array]) -> Edges:
        """Counts each node's edges, and then fills them in. Those from Python go last."""
        index, offsets = self.index, scratch.zeros(self.index.count + 1, np.uint32)

        def run(title: str, targets: Array) -> None:
            arrays = index.starts, index.ranks, index.addresses, index.rows, offsets, targets
            in_parallel(
                title,
                index.count,
                lambda piece, control: link(self._layout.tables, *piece, *arrays, control),
                pieces(index.count),
            )

        run("Counting references", np.zeros(0, np.int32))
        for node, extra in more.items():
            offsets[node + 1] += len(extra)
        total = int(offsets.sum(dtype=np.int64))
        if total > MAX_EDGES:
            raise ShellError(f"the heap has {total:,} references; the limit is {MAX_EDGES:,}")
        np.cumsum(offsets, out=offsets)
        targets = scratch.zeros(total, np.int32)
        if total:
            run("Following references", targets)
        for node, extra in more.items():
            targets[int(offsets[node + 1]) - len(extra) : offsets[node + 1]] = extra
        return Edges(offsets, targets)
