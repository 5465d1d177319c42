"""The whole heap, built in stages. Each stage is made on first use and kept: `session.service(Heap)`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ddrshell.analysis.heap.census import Census, empty_census, walk_heap
from ddrshell.analysis.heap.description import HeapLayout
from ddrshell.errors import ShellError
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup
from ddrshell.model.vm import Vm
from ddrshell.problems import remembered

if TYPE_CHECKING:
    from ddrshell.analysis.heap.dominators import Dominators
    from ddrshell.analysis.heap.graph import Graph
    from ddrshell.analysis.heap.index import ObjectIndex
    from ddrshell.analysis.heap.reach import Reach
    from ddrshell.analysis.heap.references import References


class Heap:
    def __init__(self, vm: Vm) -> None:
        self.vm, self.problems = vm, vm.problems

    @remembered
    def unwalkable(self) -> str | None:
        """Why only reachable objects are known; None if garbage is too."""
        return self.vm.heap_shape.unwalkable()

    @remembered
    def layout(self) -> HeapLayout:
        return HeapLayout(self.vm)

    @remembered
    def census(self) -> Census:
        """The cheapest count of every object. Its problems say where it is partial."""
        if not self.unwalkable():
            return walk_heap(self.layout())
        traced = self._traced()
        if traced.strays:
            self.reach()
        return traced

    @remembered
    def roots(self) -> Sequence[RootGroup]:
        from ddrshell.analysis.heap.roots import root_groups

        return root_groups(self.vm)

    @remembered
    def references(self) -> "References":
        from ddrshell.analysis.heap.references import References

        return References(self.layout())

    def index(self) -> "ObjectIndex":
        self.census()
        return self._index()

    @remembered
    def graph(self) -> "Graph":
        from ddrshell.analysis.heap.graph import Graph

        return Graph(self._index(), self.references(), self.roots())

    @remembered
    def reach(self) -> "Reach":
        from ddrshell.analysis.heap.reach import Reach

        return Reach(self.graph())

    @remembered
    def dominators(self) -> "Dominators":
        from ddrshell.analysis.heap.dominators import Dominators

        graph = self.reach().graph  # The search reports broken references, which make any size partial.
        roots = np.concatenate([graph.root_nodes(), graph.root_nodes(exact=False)])
        return Dominators(graph.edges, roots, graph.index.sizes)

    def live_instances(self, java_class: JavaClass) -> list[JavaObject]:
        index = self.index()
        nodes = index.instances(lambda found: found is java_class)
        return [index.object(node) for node in nodes[self.reach().live(nodes)]]

    def node_of(self, found: JavaObject) -> int:
        node = self.index().node_at(found.address)
        if node is None:
            unknown = "nothing reachable refers to it" if self.unwalkable() else "it lies where the walk found none"
            raise ShellError(f"{found.address:#x} has an object's header, but is not one of the heap's: {unknown}")
        return node

    @remembered
    def _index(self) -> "ObjectIndex":
        from ddrshell.analysis.heap.index import ObjectIndex

        complete = not self.unwalkable() and not self.census().unwalked
        return ObjectIndex(self.layout(), self.census() if complete else self._traced())

    @remembered
    def _traced(self) -> Census:
        """What was walked, if anything, and all else that the roots lead to."""
        from ddrshell.analysis.heap.tracing import trace_heap

        layout = self.layout()
        census = replace(empty_census(layout), unwalked=layout.in_use)
        if not self.unwalkable():
            walked = self.census()
            census = replace(census, unwalked=walked.unwalked)
            census.starts[:] = walked.starts
        trace_heap(layout, self.references(), self.roots(), census)
        return census
