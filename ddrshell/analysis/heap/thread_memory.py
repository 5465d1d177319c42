"""What each thread, each of its frames and each thread-local keeps alive."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.claiming import claim
from ddrshell.analysis.heap.kernels.retaining import CUT, Labels
from ddrshell.analysis.heap.listed import QUEUE, THREAD_LOCAL, THREAD_LOCAL_ENTRY
from ddrshell.analysis.heap.object_sets import LazySequence
from ddrshell.analysis.heap.reach import ROOT
from ddrshell.analysis.heap.references import CLASS
from ddrshell.analysis.heap.retention import NONE, KeepingGraph, retention
from ddrshell.analysis.heap.rootless import THREAD
from ddrshell.analysis.heap.roots import THREAD_ITSELF
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Total
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import watched
from ddrshell.javalib.library_classes import lasting_name
from ddrshell.model.bulk import enumerate_items
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

MAP = "java.lang.ThreadLocal$ThreadLocalMap"
FIELD_HOLDER = "java.lang.Thread$FieldHolder"  # It has one of a thread's maps (Thread.java, JDK 25).
STACK_CHUNK = "jdk.internal.vm.StackChunk"
MAX_UNWOUND = 2000  # threads whose frames are named; each takes about a millisecond
MAX_NAMED_KEYS = 10_000  # ThreadLocal objects whose instance fields are named
KEY_LEVELS = (Strength.STRONG, Strength.CONSERVATIVE, Strength.SOFT)  # Any other key goes at the next collection.


class ThreadSize(NamedTuple):
    thread: JavaThread | None  # None if the dump has only its object
    object: JavaObject | None
    retained: Total
    in_frames: int | None  # bytes
    in_thread_locals: int


class FrameSize(NamedTuple):
    thread: JavaThread
    depth: int | None  # 0 is the innermost
    frame: Frame | None  # None for the JNI locals and monitors that are in none
    retained: int
    largest: JavaObject  # the local under which it has most


class LocalName(NamedTuple):
    field: str | None  # that has the ThreadLocal; None if the key is gone
    stale_class: str | None = None  # then, the value's


class LocalSize(NamedTuple):
    """The entries of one ThreadLocal in all threads, or only one of them."""

    name: LocalName
    entries: int
    retained: Total
    thread: JavaThread | None  # This and the rest are of the entry that retains most.
    key: JavaObject | None
    value: JavaObject | None


class Entries(NamedTuple):
    """The entries of the threads' ThreadLocalMaps. A key or a value is a node, or negative if there is none."""

    threads: Array  # places in the list of threads
    nodes: Array
    keys: Array
    values: Array


def outermost_first(heap: HeapStages, source: int) -> Iterator[tuple[int | None, Frame | None, Array]]:
    """Yield the depth, the frame and the nodes of each root on a thread's stack. Those in no frame come last."""
    sources = heap.root_sources()
    groups = [group for group in sources.groups(source) if group.kind != "thread" and not group.weak]
    with heap.problems.held_back():  # The roots report what matters to them.
        depths = {frame: depth for depth, frame in enumerate(heap.vm.threads.frames(sources.threads()[source]))}
    placed = [(depths.get(group.frame) if group.frame else None, group) for group in groups]
    for depth, group in sorted(placed, key=lambda each: 1 if each[0] is None else -each[0]):
        nodes = heap.index().nodes_at(group.objects)
        yield depth, group.frame, nodes[nodes >= 0]


class ThreadMemory:
    """A thread has three labels: for all of it, for its frames, and for its thread-locals. Each name has one too."""

    def __init__(self, heap: HeapStages, graph: KeepingGraph) -> None:
        self._heap, self._graph, self._index, self._reach = heap, graph, heap.index(), heap.reach()
        self.threads: Sequence[JavaThread | None] = heap.root_sources().threads()
        self.objects = self._index.nodes_at([thread.object for thread in heap.root_sources().threads()])
        if not heap.vm.has(Service.THREADS):
            nodes = self._index.instances(lambda each: each.extends(THREAD))
            self.objects = nodes[self._reach.live(nodes)]
            self.threads = [None] * len(self.objects)
        count, with_object = len(self.threads), np.flatnonzero(self.objects >= 0)
        with_map, maps = self._maps(with_object)
        self.entries = self._entries(with_map, maps)
        self.names, self.name_of_entries = self._names()
        self._first_name, roots = 1 + 3 * count, graph.roots
        of_nodes = scratch.zeros(self._index.count, np.int32)
        of_nodes[self.objects[with_object]], of_nodes[maps] = 1 + with_object, 1 + 2 * count + with_map
        of_nodes[self.entries.nodes] = self._first_name + self.name_of_entries
        of_threads = np.where((roots.sources >= 0) & (roots.sources < count), roots.sources + np.int64(1), 0)
        of_frames = np.where((of_threads != 0) & ((roots.flags & THREAD_ITSELF) == 0), of_threads + count, 0)
        total = self._first_name + len(self.names)
        labels = Labels(of_nodes, np.arange(total, dtype=np.int32).reshape(-1, 1), self._cut_edges(of_frames))
        self._retention = retention(graph, labels, total, of_threads, of_frames)
        self._totals = self._retention.totals[1 : self._first_name].reshape(3, count, 2)

    def of_threads(self, thread: JavaThread | None = None) -> Sequence[ThreadSize]:
        """Return what would be freed if a thread ended and its object were dropped, the largest first."""
        whole, frames, thread_locals = self._totals

        def made(at: int) -> ThreadSize:
            in_frames = frames.item(at, 1) if self.threads[at] else None
            total = Total(*whole[at].tolist())
            return ThreadSize(
                self.threads[at], self._object(self.objects[at]), total, in_frames, thread_locals.item(at, 1)
            )

        return LazySequence(self._places(thread, whole[:, 1]), made)

    def of_frames(self, thread: JavaThread | None = None) -> tuple[list[FrameSize], int]:
        """Return what would be freed as each frame returned, the largest first, and how many threads were left out.

        What only a thread's frames keep goes with the outermost one that reaches it.
        """
        self._heap.vm.require(Service.FRAME_SLOTS)
        count, sizes = len(self.threads), self._totals[1, :, 1]
        places = [at for at in self._places(thread, sizes).tolist() if sizes[at]]
        roots = [(at, *root) for at in places[:MAX_UNWOUND] for root in outermost_first(self._heap, at)]
        seeds = np.concatenate([NONE, *(nodes for *_, nodes in roots)])
        is_stack = np.zeros(len(self._retention.totals), np.bool_)
        is_stack[1 + count : 1 + 2 * count] = True
        taken, claimed = ~self._retention.retained_by(is_stack), np.zeros(len(seeds), np.int64)
        spare = scratch.zeros(len(taken), np.bool_), scratch.zeros(len(taken), np.int32)
        arrays = self._graph.edges, self._graph.sizes, seeds, taken, *spare, claimed, np.zeros(len(seeds), np.bool_)
        watched("Dividing stacks among frames", len(taken), lambda control: claim(*arrays, control))
        by_frame: dict[tuple[int, int | None, Frame | None], list[tuple[int, int]]] = {}
        figures = iter(claimed.tolist())
        for at, depth, frame, nodes in roots:
            own = zip(nodes.tolist(), figures, strict=False)
            by_frame.setdefault((at, depth, frame), []).extend((size, node) for node, size in own if size)
        listed = self._heap.root_sources().threads()
        rows = (
            FrameSize(listed[at], depth, frame, sum(size for size, _ in own), self._index.object(max(own)[1]))
            for (at, depth, frame), own in by_frame.items()
            if own
        )
        return sorted(rows, key=lambda row: -row.retained), max(len(places) - MAX_UNWOUND, 0)

    def of_thread_locals(self) -> list[LocalSize]:
        """Return what would be freed if a ThreadLocal were removed from every thread, the largest first."""
        order = np.lexsort((self.entries.values < 0, -self._heap.dominators().bytes_of(self.entries.nodes)))
        names, firsts, counts = np.unique(self.name_of_entries[order], return_index=True, return_counts=True)
        totals = self._retention.totals[self._first_name + names].tolist()
        figures = zip(order[firsts].tolist(), counts.tolist(), totals, strict=True)
        rows = (self._local(at, count, Total(*total)) for at, count, total in figures)
        return sorted(rows, key=lambda row: -row.retained.bytes)

    def entries_of(self, thread: JavaThread) -> Sequence[LocalSize]:
        """Return each of one thread's entries with what it retains, the largest first."""
        tree, nodes = self._heap.dominators(), self.entries.nodes
        own = np.flatnonzero(self.entries.threads == self.threads.index(thread))
        order = own[np.argsort(-tree.bytes_of(nodes[own]), kind="stable")]
        return LazySequence(order, lambda at: self._local(at, 1, tree.total(nodes[at : at + 1])))

    def stale_entries(self) -> int:
        return int(np.count_nonzero(self.entries.keys < 0))

    def _local(self, at: int, count: int, retained: Total) -> LocalSize:
        place, _, key, value = (column.item(at) for column in self.entries)
        name = self.names[self.name_of_entries.item(at)]
        return LocalSize(name, count, retained, self.threads[place], self._object(key), self._object(value))

    def _object(self, node: int) -> JavaObject | None:
        return self._index.object(node) if node >= 0 else None

    def _places(self, thread: JavaThread | None, sizes: Array) -> Array:
        return np.array([self.threads.index(thread)]) if thread else np.argsort(-sizes, kind="stable")

    def _edges_of(self, nodes: Array) -> tuple[Array, Array]:
        """Return, for each edge of these nodes, the position of its node and its own place among all edges."""
        offsets = self._graph.edges.offsets
        holders, places = enumerate_items(offsets[nodes + 1].astype(np.int64) - offsets[nodes])
        return holders, offsets[nodes][holders] + places

    def _are(self, nodes: Array, name: str) -> Array:
        fits = self._index.layout.by_class(lambda each: each.extends(name), np.bool_)
        mask: Array = (nodes >= 0) & fits[self._index.rows[nodes.clip(0)]]
        return mask

    def _held(self, nodes: Array, name: str) -> tuple[Array, Array]:
        """Return the position of the holder, and the target, of each strong reference to an object of this class."""
        holders, edges = self._edges_of(nodes)
        targets = self._graph.edges.targets[edges]
        fits = self._are(targets, name)
        return holders[fits], targets[fits]

    def _maps(self, threads: Array) -> tuple[Array, Array]:
        """Return the thread and the node of each ThreadLocalMap."""
        with_holder, holders = self._held(self.objects[threads], FIELD_HOLDER)
        positions, maps = self._held(np.append(self.objects[threads], holders), MAP)
        return np.append(threads, threads[with_holder])[positions], maps

    def _entries(self, threads: Array, maps: Array) -> Entries:
        """Read the maps from the graph, which every dump has. Source: java/lang/ThreadLocal.java, JDK 5 to 25."""
        in_maps, tables = self._held(maps, f"{THREAD_LOCAL_ENTRY}[]")
        in_tables, nodes = self._held(tables, THREAD_LOCAL_ENTRY)
        holders, edges = self._edges_of(nodes)
        targets, (keys, values) = self._reach.graph.edges.targets[edges], np.full((2, len(nodes)), -1, np.int32)
        referents = np.where(targets <= c.WEAK, c.WEAK - targets, -1)
        is_key = self._are(referents, THREAD_LOCAL) & np.isin(self._reach.levels[referents], KEY_LEVELS)
        keys[holders[is_key]] = referents[is_key]
        # Its other strong references are a Reference's `queue` and `next`.
        is_value = (targets >= 0) & (targets != nodes[holders]) & ~self._are(targets, QUEUE)
        values[holders[is_value]] = targets[is_value]
        return Entries(threads[in_maps][in_tables], nodes, keys, values)

    def _names(self) -> tuple[list[LocalName], Array]:
        """Return the distinct names of the entries, and each one's place among them."""
        index, (_, _, keys, values) = self._index, self.entries
        value_rows = np.where(values >= 0, index.rows[values], 0)
        kinds, inverse = np.unique(np.where(keys >= 0, keys, ~value_rows), return_inverse=True)
        names: dict[LocalName, int] = {}
        are_few, places = len(kinds) <= MAX_NAMED_KEYS, []
        for kind in kinds.tolist():
            if kind >= 0:
                name = LocalName(self._field_with(kind, are_few))
            else:
                name = LocalName(None, index.layout.classes[~kind].name if ~kind else "null")
            places.append(names.setdefault(name, len(names)))
        return list(names), np.array(places, np.int32)[inverse]

    def _field_with(self, key: int, names_fields: bool) -> str:
        """Return the field that is last on a ThreadLocal's root path, or else what can be said of it."""
        index, parent = self._index, self._reach.parents.item(key)
        holder = index.layout.classes.get(index.rows.item(parent)) if parent != ROOT else None
        if holder is None or holder.is_array:
            return f"a {index.layout.classes[index.rows.item(key)].name} in {holder.name if holder else 'a root'}"
        if holder.name != CLASS and not names_fields:
            return f"{lasting_name(holder.name)}.*"
        with self._heap.problems.guard(f"the object at {index.address(parent):#x}"):
            holder = index.object(parent).mirrored_class or holder
        via = self._reach.edge_label(parent, key)[0].replace("static ", ".", 1)
        return lasting_name(holder.name) + (via if via.startswith(".") else ".*")

    def _cut_edges(self, of_frames: Array) -> Array:
        """Cut the edges from a virtual thread's stack chunks to its locals, or no frame of it would keep anything."""
        chunks = self._index.instances(lambda each: each.name == STACK_CHUNK)
        if not len(chunks):
            return NONE
        labels, edges = scratch.zeros(len(self._graph.edges.targets), np.int32), self._edges_of(chunks)[1]
        labels[edges[np.isin(self._graph.edges.targets[edges], self._graph.roots.targets[of_frames != 0])]] = CUT
        return labels
