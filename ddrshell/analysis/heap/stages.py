"""The whole heap, built in stages. Each stage is made on first use and remembered: `session.service(HeapStages)`.

Modules are imported where they are needed, as numpy is slow to load and a cached histogram needs none of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import remembered
from ddrshell.target.cache import Key, cache_key

if TYPE_CHECKING:
    from ddrshell.analysis.heap.census import Census
    from ddrshell.analysis.heap.description import HeapLayout
    from ddrshell.analysis.heap.dominators import Dominators
    from ddrshell.analysis.heap.graph import Graph
    from ddrshell.analysis.heap.index import ObjectIndex
    from ddrshell.analysis.heap.reach import Reach
    from ddrshell.analysis.heap.references import References
    from ddrshell.analysis.heap.roots import RootSources
    from ddrshell.compiled.arrays import Array

MIN_CACHED_OBJECTS = 2_000_000  # A smaller heap is built again in less than a second.
CLASS_WEIGHT = 500  # A class takes as long as this many objects.


class HeapStages:
    def __init__(self, vm: Vm) -> None:
        self.vm, self.problems = vm, vm.problems
        self._cached: Mapping[str, Array] | None = None  # the graph, as an earlier process left it
        self._cached_tree: Mapping[str, Array] | None = None  # Its files stay for as long as this does.

    def cache_key(self, kind: str) -> Key | None:
        """Return the key of a cached stage, or None for a dump that is altered or that has no file."""
        sources = self.vm.dump.facts.sources
        return cache_key(kind, sources, [""], self._circumstances()) if sources else None

    @remembered
    def _circumstances(self) -> object:
        """Return what the stages depend on besides the dump. Memory that a core lacks comes from the JDK's files."""
        process = self.vm.get(Service.PROCESS)
        return self.vm.heap_shape.size_basis(), process.modules.vm_files() if process else []

    def is_worth_caching(self, objects: int) -> bool:
        """Return whether the heap is large enough. Callers cache nothing partial, so that each process reports it."""
        return objects + CLASS_WEIGHT * len(self.layout().classes) >= MIN_CACHED_OBJECTS

    @remembered
    def unwalkable(self) -> str | None:
        """Return why only reachable objects are known; None if garbage is too."""
        return self.vm.heap_shape.unwalkable()

    @remembered
    def layout(self) -> "HeapLayout":
        from ddrshell.analysis.heap import description, graph_cache

        layout, cached = description.HeapLayout(self.vm), graph_cache.load(self.cache_key("graph"))
        self._cached = cached if cached and layout.restore(cached) else None
        return layout

    @remembered
    def census(self) -> "Census":
        """Return the cheapest count of every object. Its problems say where it is partial."""
        import numpy as np

        from ddrshell.analysis.heap.census import Census, empty_census, walk_heap

        layout = self.layout()
        if layout.listed:
            census = empty_census(layout)
            census.counts[: len(layout.classes) + 1] = layout.listed.counts()
            return census
        if layout.object_list:
            totals = [(0, 0), *(row[1:] for row in layout.shape.totals() or ())]
            return Census(layout.object_list.starts, np.array(totals, np.int64))
        if self._cached:
            return Census(self._cached["starts"], self._cached["counts"], layout.in_use if self.unwalkable() else [])
        if not self.unwalkable():
            return walk_heap(layout)
        traced = self._traced()
        if traced.strays:
            self._load_or_compute_reach()
        return traced

    @remembered
    def root_sources(self) -> "RootSources":
        from ddrshell.analysis.heap.roots import RootSources

        return RootSources(self.vm)

    @remembered
    def roots(self) -> Sequence[RootGroup]:
        return self.root_sources().all_groups()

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
        from ddrshell.analysis.heap.kernels.columns import Edges
        from ddrshell.analysis.heap.linking import link_graph
        from ddrshell.analysis.heap.listed import ListedGraph, listed_graph
        from ddrshell.analysis.heap.roots import RootTable

        parts = self._index(), self.references(), self.root_sources()
        listed = self.layout().listed
        if cached := self._cached:
            roots = RootTable(*(cached[f"root_{name}"] for name in RootTable._fields))
            return (ListedGraph if listed else Graph)(*parts, roots, Edges(cached["offsets"], cached["targets"]))
        if listed:
            return listed_graph(*parts, listed)
        graph = link_graph(*parts, self._indexed_census().counts)
        if self.vm.roots.are_incomplete:
            from ddrshell.analysis.heap.unrooted import infer_roots

            infer_roots(graph)
        return graph

    @remembered
    def reach(self) -> "Reach":
        with self.problems.watched() as met:
            reach = self._load_or_compute_reach()
        if not (met or self._cached) and self.is_worth_caching(reach.index.count):
            self._cache_graph(reach)
        return reach

    @remembered
    def dominators(self) -> "Dominators":
        import numpy as np

        from ddrshell.analysis.heap import graph_cache
        from ddrshell.analysis.heap.dominators import REWRITTEN_BYTES, Dominators, numbered
        from ddrshell.analysis.heap.roots import CONSERVATIVE
        from ddrshell.compiled import scratch
        from ddrshell.compiled.workers import meanwhile

        graph = self.graph()
        key = self.cache_key("tree")
        self._cached_tree = graph_cache.load(key) if self._cached else None
        if self._cached_tree:
            return Dominators(**self._cached_tree)
        if scratch.room() < graph.index.count * REWRITTEN_BYTES:
            self.reach()  # This moves the graph to the cache. It is only read from here on, so it can spare its memory.
        roots, edges = np.concatenate([graph.root_nodes(), graph.root_nodes(CONSERVATIVE)]), [graph.edges]
        if self.layout().listed:
            from ddrshell.analysis.heap.rootless import dominating_edges

            edges = [dominating_edges(self.reach())]
        with meanwhile("Finding dominators", 3 * graph.index.count, partial(numbered, edges), [roots]) as results:
            self.reach()  # It reports broken references, which make any size partial.
            tree = Dominators.of(results()[0], graph.index.rows, graph.index.sizes, len(self.layout().classes))
        self._cached_tree = graph_cache.save(key, tree._asdict()) if self._cached else None
        return Dominators(**self._cached_tree) if self._cached_tree else tree

    def live_instances(self, java_class: JavaClass) -> list[JavaObject]:
        index = self.index()
        nodes = index.instances(lambda each: each is java_class)
        return [index.object(node) for node in nodes[self._load_or_compute_reach().live(nodes)]]

    def node_of(self, obj: JavaObject) -> int:
        obj.require_of(self.vm.objects)
        node = self.index().node_at(obj.address)
        if node is None:
            unknown = "nothing reachable refers to it" if self.unwalkable() else "it lies where the walk found none"
            raise ShellError(f"{obj.address:#x} has an object's header, but is not one of the heap's: {unknown}")
        return node

    @remembered
    def _load_or_compute_reach(self) -> "Reach":
        from ddrshell.analysis.heap.reach import Reach

        graph = self.graph()
        return Reach(graph, *(self._cached[name] for name in Reach.ARRAYS)) if self._cached else Reach.of(graph)

    @remembered
    def _index(self) -> "ObjectIndex":
        from ddrshell.analysis.heap.index import ObjectIndex

        layout = self.layout()
        if layout.listed:
            from ddrshell.analysis.heap.listed import ListedIndex

            return ListedIndex(layout, layout.listed)
        if listed := layout.object_list:
            return ObjectIndex(layout, listed.starts, listed.ranks, listed.rows, listed.sizes)
        if not self._cached:
            return ObjectIndex.of(layout, self._indexed_census())
        index = ObjectIndex(layout, *(self._cached[name] for name in ObjectIndex.ARRAYS))
        index.irregular = self._cached["irregular"].tolist()
        return index

    def _indexed_census(self) -> "Census":
        is_complete = not self.unwalkable() and not self.census().unwalked
        return self.census() if is_complete else self._traced()

    @remembered
    def _traced(self) -> "Census":
        """Return the census of what was walked, if anything, and of all else that the roots lead to."""
        from ddrshell.analysis.heap.census import empty_census
        from ddrshell.analysis.heap.tracing import trace_heap

        layout = self.layout()
        census = replace(empty_census(layout), unwalked=layout.in_use)
        if not self.unwalkable():
            walked = self.census()
            census = replace(census, unwalked=walked.unwalked)
            census.starts[:], rows = walked.starts, len(layout.classes) + 1
            census.counts[:rows] = walked.counts[:rows]
        trace_heap(layout, self.references(), self.root_sources().table(), census)
        return census

    def _cache_graph(self, reach: "Reach") -> None:
        import numpy as np

        from ddrshell.analysis.heap import graph_cache
        from ddrshell.analysis.heap.kernels.columns import Edges

        graph, index, layout = reach.graph, reach.index, self.layout()
        arrays = layout.arrays() | graph.edges._asdict()
        arrays |= {f"root_{name}": column for name, column in graph.roots._asdict().items()}
        owners: list[Reach | ObjectIndex] = [reach] if layout.object_list or layout.listed else [reach, index]
        arrays |= {name: getattr(owner, name) for owner in owners for name in owner.ARRAYS}
        arrays["counts"] = self._indexed_census().counts[: len(layout.classes) + 1]
        arrays["irregular"] = np.array(index.irregular, np.int32)
        cached = graph_cache.save(self.cache_key("graph"), arrays)
        # Another process may have been first, with its classes in another order.
        if cached and all(np.array_equal(cached[name], arrays[name]) for name in ("classes", "areas")):
            self._cached, graph.edges = cached, Edges(cached["offsets"], cached["targets"])
            for owner in owners:
                vars(owner).update({name: cached[name] for name in owner.ARRAYS})
            self._indexed_census().starts = index.starts
