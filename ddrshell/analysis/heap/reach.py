"""How strongly each object is reachable, and by which path."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ddrshell.analysis.heap.graph import Graph
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.indexing import count_by_class
from ddrshell.analysis.heap.kernels.searching import mark_reachable
from ddrshell.analysis.heap.roots import CONSERVATIVE, WEAK
from ddrshell.analysis.heap.strength import Strength, referent_strength
from ddrshell.analysis.heap.totals import Total
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import watched
from ddrshell.model.objects import Slot
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problem
from ddrshell.plumbing.text import counted

MAX_EXPLAINED = 1000  # broken references; the rest are only counted
ROOT = -1  # in place of a parent


def search_strongly(graph: Graph, queue: Array, levels: Array, parents: Array, control: Array, *more: Array) -> None:
    """Mark all that the strong roots, and then `more`, reach. Nodes that already have a level are not entered.

    The most lasting roots go first, so that an object's path is one that would still keep it once frames return.
    """
    rows, threads = graph.index.rows, graph.thread_nodes()
    by_row = graph.index.layout.by_class(referent_strength, np.uint8)
    # A thread is a root of its own, however a global root may lead to it.
    threads = threads[levels[threads] == 0]
    levels[threads] = Strength.STRONG
    for roots in [*graph.roots_by_lifetime(), *more]:
        is_due = np.isin(threads, roots)
        levels[threads[is_due]], threads = 0, threads[~is_due]
        nodes = roots[levels[roots] == 0]
        levels[nodes], parents[nodes], queue[: len(nodes)] = Strength.STRONG, ROOT, nodes
        mark_reachable(graph.edges, rows, by_row, Strength.STRONG, queue, len(nodes), levels, parents, control)


class Reach:
    ARRAYS = ("levels", "parents", "sums")

    def __init__(self, graph: Graph, levels: Array, parents: Array, sums: Array) -> None:
        self.graph, self.index = graph, graph.index
        self.levels, self.parents, self.sums = levels, parents, sums  # The last has objects and bytes by level.
        self.broken_slots: set[int] = set()

    @classmethod
    def of(cls, graph: Graph) -> "Reach":
        count, sums = graph.index.count, np.zeros((len(Strength), 2), np.int64)
        reach = cls(graph, scratch.zeros(count, np.uint8), scratch.zeros(count, np.int32), sums)
        watched("Finding what is alive", count, reach._search)
        reach._report()
        return reach

    def strength(self, node: int) -> Strength:
        return Strength(self.levels[node])

    def live(self, nodes: Array | slice = slice(None)) -> Array:
        mask: Array = self.levels[nodes] - np.uint8(1) < Strength.CONSERVATIVE  # 0 wraps round
        return mask

    def totals(self) -> dict[Strength, Total]:
        return {level: Total(*sums) for level, sums in zip(Strength, self.sums.tolist(), strict=True)}

    def path(self, node: int) -> list[int]:
        """Return the nodes from a root down to this one; none if it is unreachable."""
        parents, path = self.parents.data, [node] if self.levels[node] else []
        while path and parents[path[-1]] != ROOT and len(path) <= len(parents):
            path.append(parents[path[-1]])
        return path[::-1]

    def referrers(self, node: int, live: bool) -> tuple[Array, Array]:
        """Return the nodes that refer to a node, the live ones first, and for each whether it does so as a referent."""
        edges = np.unique(self.graph.backward.of(node))
        edges = edges[edges != c.WEAK - node]  # It stands for a referent that is gone.
        sources = np.where(edges < 0, c.WEAK - edges, edges)
        is_live = self.live(sources)
        order = np.lexsort((sources, ~is_live))[: np.count_nonzero(is_live) if live else None]
        return sources[order], edges[order] < 0

    def referents(self, node: int) -> tuple[Array, Array]:
        """Return the nodes that a node refers to, in the order of its edges, and for each whether it is a referent."""
        edges = self.graph.edges.of(node)
        edges = edges[np.sort(np.unique(edges, return_index=True)[1])]
        edges = edges[(edges != c.BROKEN) & (edges != c.WEAK - node)]
        return np.where(edges < 0, c.WEAK - edges, edges), edges < 0

    def edge_label(self, holder: int, target: int, weak: bool | None = None) -> tuple[str, Strength]:
        """Return how one object refers to another, and how strongly. By default it takes the strongest way."""
        index, (label, is_weak) = self.index, ("(unreadable)", False)
        with index.layout.vm.problems.guard(f"the references of the object at {index.address(holder):#x}"):
            labels = self.graph.labels(holder, target)
            fitting = (one for one in labels if weak in (None, one[1]))
            label, is_weak = min(fitting, key=lambda one: one[1], default=(label, is_weak))
        return label, referent_strength(index.object(holder).java_class) if is_weak else Strength.STRONG

    def _search(self, control: Array) -> None:
        graph, index, levels, parents = self.graph, self.index, self.levels, self.parents
        by_row = index.layout.by_class(referent_strength, np.uint8)
        weak_holders = index.of_rows(by_row > Strength.STRONG)
        queue = scratch.zeros(index.count, np.int32)
        search_strongly(graph, queue, levels, parents, control)
        roots = {Strength.CONSERVATIVE: graph.root_nodes(CONSERVATIVE), Strength.WEAK: graph.root_nodes(WEAK)}
        for level in list(Strength)[2:]:
            nodes = roots.get(level, np.zeros(0, np.int32))
            nodes = nodes[levels[nodes] == 0]
            first = np.concatenate([weak_holders[levels[weak_holders] != 0], nodes])
            levels[nodes], parents[nodes], queue[: len(first)] = level, ROOT, first
            mark_reachable(graph.edges, index.rows, by_row, level, queue, len(first), levels, parents, control)
        count_by_class(levels, index.sizes, levels, self.sums)
        self.sums[Strength.UNREACHABLE] = (index.count, index.size_of_all(slice(None))) - self.sums.sum(axis=0)

    def _report(self) -> None:
        """Report the broken references of what is surely alive. Garbage may refer to anything."""
        problems = self.index.layout.vm.problems
        for node, troubles in self.graph.problems.items():
            if self.levels[node] == Strength.STRONG:
                problems.repeat(troubles)
        if self.index.layout.shape.omits_objects:
            return
        holders, _ = self.graph.edges_where(lambda targets: targets == c.BROKEN, self.levels)
        explained = (problem for node in np.unique(holders) for problem in self._explain(int(node)))
        problems.repeat(islice(explained, MAX_EXPLAINED))
        if len(holders) > MAX_EXPLAINED:
            problems.report(f"{len(holders) - MAX_EXPLAINED:,} more references of live objects lead to no object")

    def _explain(self, node: int) -> Iterator[Problem]:
        index, references, vm = self.index, self.graph.references, self.index.layout.vm
        address = index.address(node)
        if index.layout.listed:
            count = counted(int(np.count_nonzero(self.graph.edges.of(node) == c.BROKEN)), "reference")
            whose = f"the {index.object(node).class_name} at {address:#x}"
            yield Problem(f"{whose} has {count} to where the dump has no object", address)
            return
        try:
            java_class = vm.objects.class_of(address)
            whose = f"of the {java_class.name} at {address:#x}"
            for part in references.stored(address):
                for position in np.flatnonzero((part.targets != 0) & (index.nodes_at(part.targets) < 0)).tolist():
                    if position >= part.weak:
                        slot = part.slots[position]
                        self.broken_slots.add(slot)
                        word = vm.memory.integer(slot, vm.objects.reference_size)
                        what = f"{part.label(position)} {whose} holds {word:#x} at {slot:#x}"
                        yield Problem(f"{what}: {self._why_broken(slot)}", slot)
            if not references.asks_vm(java_class):
                return
            for label, target in references.unstored(address).references:
                if index.node_at(target) is None:
                    yield Problem(f"{label} {whose} refers to {target:#x}, where there is no object", address)
        except Damaged as damage:
            yield Problem(f"the references of the object at {address:#x}: {damage}", address)

    def _why_broken(self, slot: int) -> str:
        objects = self.index.layout.vm.objects
        try:
            target = objects.reference_at(Slot(slot, "Ljava/lang/Object;"))
            objects.size_of(target)
        except Damaged as damage:
            return str(damage)
        return f"no object starts at {target:#x}"
