"""The object graph: its edges, and its roots."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ddrshell.analysis.heap import roots as r
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.kernels.searching import reverse
from ddrshell.analysis.heap.references import References
from ddrshell.analysis.heap.roots import CONSERVATIVE, THREAD_ITSELF, WEAK, RootSources, RootTable
from ddrshell.analysis.heap.strength import Strength
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces, watched
from ddrshell.model.roots import RootGroup
from ddrshell.plumbing.problems import Problem


class Graph:
    def __init__(
        self, index: ObjectIndex, references: References, sources: RootSources, roots: RootTable, edges: Edges
    ) -> None:
        self.index, self.references, self.sources, self.roots, self.edges = index, references, sources, roots, edges
        self.problems: dict[int, list[Problem]] = {}  # by node; they matter only if it is alive

    def root_nodes(self, kind: int = 0) -> Array:
        """Return the roots that are CONSERVATIVE or WEAK, or by default neither: each once, in the order of sources."""
        flags = self.roots.flags & (WEAK if kind == WEAK else WEAK | CONSERVATIVE)
        nodes = self.roots.targets[flags == kind]
        distinct: Array = nodes[np.sort(np.unique(nodes, return_index=True)[1])]
        return distinct

    def roots_by_lifetime(self) -> tuple[Array, Array, Array]:
        """Return the exact, strong roots in three parts: the global ones, platform threads, and all that stacks hold.

        A virtual thread's object holds its stack, so it is in the last. No node comes twice.
        """
        entries, strong = self.roots, self.root_nodes()
        is_thread = (entries.flags & THREAD_ITSELF) != 0
        is_platform = entries.sources < len(self.index.layout.vm.known_threads())
        is_strong = (entries.flags & (WEAK | CONSERVATIVE)) == 0
        is_global = np.isin(entries.sources, (r.CLASSES, r.VM, r.CLASS_FIELD)) & is_strong
        # The VM has a global handle for each thread, which lasts only as long as the thread.
        lasting = np.isin(strong, entries.targets[is_global]) & ~np.isin(strong, entries.targets[is_thread])
        threads = np.isin(strong, entries.targets[is_thread & is_platform])
        return strong[lasting], strong[threads], strong[~lasting & ~threads]

    def thread_nodes(self) -> Array:
        nodes: Array = self.roots.targets[(self.roots.flags & THREAD_ITSELF) != 0]
        return nodes

    def groups_with(self, node: int) -> Iterator[RootGroup]:
        """Yield the reasons that an object is a root."""
        # np.unique would import numpy.ma, which a reopened heap does not otherwise need.
        for source in sorted(set(self.roots.sources[self.roots.targets == node].tolist())):
            yield from self._groups(source, node)

    def best_group(self, node: int) -> RootGroup:
        """Return a root's strongest group. In a tie, a thread's own object wins, then a class's or the VM's root."""
        entries = self.roots.where(self.roots.targets == node)
        is_other, is_local = (entries.flags & THREAD_ITSELF) == 0, ~np.isin(entries.sources, (r.CLASSES, r.VM))
        source = int(entries.sources[np.lexsort((is_local, is_other, entries.flags & (WEAK | CONSERVATIVE)))[0]])
        # Frames that were read in bulk are read anew for this, and damage may then end them sooner.
        groups = self._groups(source, node) or [
            RootGroup("frame", [self.index.address(node)], thread=self.sources.threads()[source], exact=False)
        ]
        return min(groups, key=lambda group: (group.weak, not group.exact))

    def inferred_groups(self) -> list[RootGroup]:
        """Return the roots that the dump does not record, and that were inferred."""
        nodes = {source: self.roots.targets[self.roots.sources == source] for source in r.INFERRED}
        return [_inferred_roots(source, self.index.addresses_of(own)) for source, own in nodes.items() if len(own)]

    def labels(self, holder: int, target: int) -> Iterator[tuple[str, bool]]:
        """Yield each way that one object refers to another, and whether it is weak."""
        return self.references.labels(self.index.address(holder), self.index.address(target))

    def edges_where(self, test: Callable[[Array], Array], levels: Array) -> tuple[Array, Array]:
        """Return the holder and the target of each edge whose target passes the test, and whose holder is STRONG."""
        (offsets, targets), parts = self.edges, [np.zeros((2, 0), np.int64)]
        for first, stop in pieces(len(targets)):
            edges = (np.flatnonzero(test(targets[first:stop])) + first).astype(np.uint32)
            holders = offsets.searchsorted(edges, "right") - 1
            parts.append(np.stack([holders, targets[edges]])[:, levels[holders] == Strength.STRONG])
        return tuple(np.concatenate(parts, axis=1))

    @cached_property
    def backward(self) -> Edges:
        back = Edges(scratch.zeros(self.index.count + 1, np.uint32), scratch.zeros(len(self.edges.targets), np.int32))
        watched("Reversing references", self.index.count, lambda control: reverse(self.edges, back, control))
        return back

    def _groups(self, source: int, node: int) -> list[RootGroup]:
        address = self.index.address(node)
        if source in r.INFERRED:
            return [_inferred_roots(source, [address])]
        return [group for group in self.sources.groups(source) if address in group.objects]


def _inferred_roots(source: int, addresses: list[int]) -> RootGroup:
    return RootGroup("inferred", addresses, r.INFERRED[source], exact=source in r.SURELY_INFERRED)
