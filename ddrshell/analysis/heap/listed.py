"""The index and the graph of a heap whose dump lists objects and references, and has no memory to walk."""

from collections.abc import Iterator, Sequence

import numpy as np

from ddrshell.analysis.heap.description import REFERENCE, HeapLayout
from ddrshell.analysis.heap.graph import Graph
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.linking import GRAPH_BYTES, MAX_EDGES, root_nodes
from ddrshell.analysis.heap.references import References, address_array
from ddrshell.analysis.heap.rootless import infer_all_roots
from ddrshell.analysis.heap.roots import RootSources
from ddrshell.analysis.heap.strength import KINDS, Strength, referent_strength
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.model.heap_shape import ListedHeap
from ddrshell.model.roots import CLASS_FIELD_LABEL
from ddrshell.plumbing.errors import ShellError

QUEUE = "java.lang.ref.ReferenceQueue"
THREAD_LOCAL = "java.lang.ThreadLocal"
THREAD_LOCAL_ENTRY = "java.lang.ThreadLocal$ThreadLocalMap$Entry"


class ListedIndex(ObjectIndex):
    """An object's node is its place in the dump."""

    def __init__(self, layout: HeapLayout, listed: ListedHeap) -> None:
        super().__init__(layout, np.zeros(0, np.int64), np.array([len(listed.rows)]), listed.rows, listed.sizes)
        self.listed, self.addresses, self._single_addresses = listed, listed.addresses, 0

    def nodes_at(self, addresses: Sequence[int] | Array) -> Array:
        return self.listed.nodes_at(address_array(addresses))

    def node_around(self, address: int) -> int | None:
        node = self.listed.node_from(address)
        return node if node is not None and address < self.address(node) + self.size(node) else None


class ListedGraph(Graph):
    def labels(self, holder: int, target: int) -> Iterator[tuple[str, bool]]:
        own = self.edges.of(holder)
        if len(own) and own[0] == c.WEAK - target:
            yield "its referent", True
        if target in own:
            yield self.label(holder, target), False

    def label(self, holder: int, target: int) -> str:
        """Return what can be said of a strong reference without the name of its field."""
        source, address = self.index.object(holder), self.index.address(target)
        if address == self.references.class_kept_by_instances(source.java_class):
            return "its class"
        held = self.index.object(target).mirrored_class
        if mirrored := source.mirrored_class:
            if address == mirrored.loader:
                return "its loader"
            return "a class that it uses" if held else CLASS_FIELD_LABEL
        if held and held.loader == source.address:
            return "a class that it defined"
        return "an element" if source.java_class.is_array else "a field"


def listed_graph(index: ObjectIndex, references: References, sources: RootSources, listed: ListedHeap) -> Graph:
    """Build the graph from the dump's references, and infer its weak references and its roots."""
    scratch.require_room(index.count * GRAPH_BYTES, f"the graph of {index.count:,} objects")
    graph = ListedGraph(index, references, sources, root_nodes(index, sources), _edges(index, references, listed))
    holders = _with_referents(graph)
    strengths = index.layout.by_class(referent_strength, np.uint8)[index.rows[holders]]
    # A collection clears a weak or phantom reference unless something else keeps its referent, which so needs a root.
    is_cleared_at_once = np.isin(strengths, (Strength.WEAK, Strength.PHANTOM))
    _weaken(graph.edges, holders[is_cleared_at_once])
    infer_all_roots(graph)
    _weaken(graph.edges, holders[~is_cleared_at_once])
    return graph


def _edges(index: ObjectIndex, references: References, listed: ListedHeap) -> Edges:
    """Return the dump's references, and those that keep a class that can be unloaded: its instances' and loader's."""
    layout = index.layout
    kept = layout.by_class(references.class_kept_by_instances, np.int64)
    added = np.where(kept != 0, index.nodes_at(kept), c.BROKEN).astype(np.int32)
    loaders = index.nodes_at(layout.by_class(lambda each: each.loader, np.int64))
    is_defined = (added >= 0) & (loaders >= 0)
    order = np.argsort(loaders[is_defined], kind="stable")
    loaders, defined = loaders[is_defined][order], added[is_defined][order]
    total = listed.references + len(defined) + int(np.array(listed.counts())[added >= 0, 0].sum())
    if total > MAX_EDGES:
        raise ShellError(f"the heap has {total:,} references; the limit is {MAX_EDGES:,}")
    offsets, targets = scratch.zeros(index.count + 1, np.uint32), scratch.zeros(total, np.int32)
    np.add.at(offsets, loaders + 1, 1)
    listed.link(added, offsets, targets)
    from_end = loaders.searchsorted(loaders, "right") - np.arange(len(loaders)) + (added[index.rows[loaders]] >= 0)
    targets[offsets[loaders + 1] - from_end] = defined
    return Edges(offsets, targets[: offsets[-1]])


def _with_referents(graph: Graph) -> Array:
    """Return the Reference objects whose first reference is taken for their referent.

    `referent` is the first field and `queue` the second, but a null is not listed. So in one that has been cleared, the
    first is its queue, or a subclass's own field. In doubt a reference stays strong.
    """
    index, (offsets, targets) = graph.index, graph.edges
    by_class = index.layout.by_class
    nodes = index.instances(lambda each: each.extends(REFERENCE))
    rows, firsts = index.rows[nodes], offsets[nodes].astype(np.int64)
    counts = offsets[nodes + 1] - firsts - (by_class(graph.references.class_kept_by_instances, np.int64) != 0)[rows]
    if not len(targets):
        return nodes[:0]

    def leads_to(number: int, name: str) -> Array:
        held = targets.take(firsts + number, mode="clip")
        fits = by_class(lambda each: each.extends(name), np.bool_)[index.rows[held.clip(0)]]
        mask: Array = (counts > number) & (held >= 0) & fits
        return mask

    has_queue, most = leads_to(1, QUEUE), np.zeros(len(index.layout.classes) + 1, np.int64)
    np.maximum.at(most, rows, counts)
    is_full = (counts == most[rows]) & ~np.isin(rows, rows[has_queue | leads_to(0, QUEUE)])
    has_referent = has_queue | is_full | by_class(lambda each: each.name in KINDS, np.bool_)[rows]
    is_entry = by_class(lambda each: each.name == THREAD_LOCAL_ENTRY, np.bool_)[rows]
    has_referent[is_entry] = leads_to(0, THREAD_LOCAL)[is_entry]
    holders: Array = nodes[has_referent & (counts > 0) & ~leads_to(0, QUEUE)]
    return holders


def _weaken(edges: Edges, holders: Array) -> None:
    """Make the first edge of each of these nodes weak. One that leads nowhere is no damage."""
    firsts = edges.offsets[holders]
    edges.targets[firsts] = c.WEAK - np.where(edges.targets[firsts] < 0, holders, edges.targets[firsts])
