"""The whole heap, built in stages. Each stage is made on first use and kept: `session.service(Heap)`.

Modules are imported where they are needed, as numpy is slow to load and a kept histogram needs none of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup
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

# A smaller heap is built again in less than a second. A class takes as long as this many objects.
LEAST_KEPT, CLASS_WEIGHT = 2_000_000, 500


class Heap:
    def __init__(self, vm: Vm) -> None:
        self.vm, self.problems = vm, vm.problems
        self._kept: Mapping[str, Array] | None = None  # the graph, as an earlier process left it
        self._uses: list[object] = []

    def cache_key(self, kind: str) -> Key | None:
        """Return the key of a kept stage, or None for a dump that is altered or that has no file."""
        sources = self.vm.target.facts.sources
        return cache_key(kind, sources, [""], self._circumstances()) if sources else None

    @remembered
    def _circumstances(self) -> object:
        """Return what the stages depend on besides the dump. Memory that a core lacks comes from the JDK's files."""
        return self.vm.heap_shape.size_basis(), self.vm.target.modules.vm_files()

    def is_worth_keeping(self, objects: int) -> bool:
        """What met a problem is not kept either, so that each process reports it."""
        return bool(self.vm.target.facts.sources) and objects + CLASS_WEIGHT * len(self.layout().classes) >= LEAST_KEPT

    @remembered
    def unwalkable(self) -> str | None:
        """Why only reachable objects are known; None if garbage is too."""
        return self.vm.heap_shape.unwalkable()

    @remembered
    def layout(self) -> "HeapLayout":
        from ddrshell.analysis.heap.description import HeapLayout

        layout, kept = HeapLayout(self.vm), self._load("graph")
        self._kept = kept if kept and layout.restore(kept) else None
        return layout

    @remembered
    def census(self) -> "Census":
        """The cheapest count of every object. Its problems say where it is partial."""
        from ddrshell.analysis.heap.census import Census, walk_heap

        layout = self.layout()
        if self._kept:
            return Census(self._kept["starts"], self._kept["counts"], layout.in_use if self.unwalkable() else [])
        if not self.unwalkable():
            return walk_heap(layout)
        traced = self._traced()
        if traced.strays:
            self._searched()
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
        from ddrshell.analysis.heap.roots import RootTable

        parts = self._index(), self.references(), self.root_sources()
        if kept := self._kept:
            roots = RootTable(*(kept[f"root_{name}"] for name in RootTable._fields))
            return Graph(*parts, roots, Edges(kept["offsets"], kept["targets"]))
        graph = link_graph(*parts, self._indexed_census().counts)
        if self.vm.roots.are_incomplete:
            from ddrshell.analysis.heap.unrooted import infer_roots

            infer_roots(graph)
        return graph

    @remembered
    def reach(self) -> "Reach":
        with self.problems.watched() as met:
            reach = self._searched()
        if not (met or self._kept) and self.is_worth_keeping(reach.index.count):
            self._keep_graph(reach)
        return reach

    @remembered
    def dominators(self) -> "Dominators":
        import numpy as np

        from ddrshell.analysis.heap.dominators import Dominators, numbered
        from ddrshell.compiled.workers import meanwhile

        graph = self.graph()
        if self._kept and (kept := self._load("tree")):
            return Dominators(**kept)
        roots, edges = np.concatenate([graph.root_nodes(), graph.root_nodes(exact=False)]), [graph.edges]
        with meanwhile("Finding dominators", 3 * graph.index.count, partial(numbered, edges), [roots]) as results:
            self.reach()  # It reports broken references, which make any size partial.
            tree = Dominators.of(results()[0], graph.index.rows, graph.index.sizes, len(self.layout().classes))
        kept = self._save("tree", tree._asdict()) if self._kept else None
        return Dominators(**kept) if kept else tree

    def live_instances(self, java_class: JavaClass) -> list[JavaObject]:
        index = self.index()
        nodes = index.instances(lambda found: found is java_class)
        return [index.object(node) for node in nodes[self._searched().live(nodes)]]

    def node_of(self, found: JavaObject) -> int:
        found.require_of(self.vm.objects)
        node = self.index().node_at(found.address)
        if node is None:
            unknown = "nothing reachable refers to it" if self.unwalkable() else "it lies where the walk found none"
            raise ShellError(f"{found.address:#x} has an object's header, but is not one of the heap's: {unknown}")
        return node

    @remembered
    def _searched(self) -> "Reach":
        from ddrshell.analysis.heap.reach import Reach

        graph = self.graph()
        return Reach(graph, *(self._kept[name] for name in Reach.ARRAYS)) if self._kept else Reach.of(graph)

    @remembered
    def _index(self) -> "ObjectIndex":
        from ddrshell.analysis.heap.index import ObjectIndex

        layout = self.layout()
        if not self._kept:
            return ObjectIndex.of(layout, self._indexed_census())
        index = ObjectIndex(layout, *(self._kept[name] for name in ObjectIndex.ARRAYS))
        index.irregular = self._kept["irregular"].tolist()
        return index

    def _indexed_census(self) -> "Census":
        is_complete = not self.unwalkable() and not self.census().unwalked
        return self.census() if is_complete else self._traced()

    @remembered
    def _traced(self) -> "Census":
        """What was walked, if anything, and all else that the roots lead to."""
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

    def _keep_graph(self, reach: "Reach") -> None:
        import numpy as np

        from ddrshell.analysis.heap.kernels.columns import Edges

        graph, index, layout = reach.graph, reach.index, self.layout()
        arrays = layout.arrays() | graph.edges._asdict()
        arrays |= {f"root_{name}": column for name, column in graph.roots._asdict().items()}
        arrays |= {name: getattr(owner, name) for owner in (index, reach) for name in owner.ARRAYS}
        arrays["counts"] = self._indexed_census().counts[: len(layout.classes) + 1]
        arrays["irregular"] = np.array(index.irregular, np.int32)
        kept = self._save("graph", arrays)
        # Another process may have been first, with its classes in another order.
        if kept and all(np.array_equal(kept[name], arrays[name]) for name in ("classes", "areas")):
            self._kept, graph.edges = kept, Edges(kept["offsets"], kept["targets"])
            self._indexed_census().starts = kept["starts"]
            for owner in (index, reach):
                vars(owner).update({name: kept[name] for name in owner.ARRAYS})

    def _load(self, kind: str) -> "Mapping[str, Array] | None":
        from ddrshell.analysis.heap.keeping import load

        key = self.cache_key(kind)
        self._uses.append(kept := load(key) if key else None)
        return kept

    def _save(self, kind: str, arrays: "Mapping[str, Array]") -> "Mapping[str, Array] | None":
        from ddrshell.analysis.heap.keeping import save

        key = self.cache_key(kind)
        self._uses.append(kept := save(key, arrays) if key else None)
        return kept
