"""Memory by the field that owns it: the nearest of the program's fields on each object's root path."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ddrshell.analysis.heap import roots as r
from ddrshell.analysis.heap.description import is_weak, reference_fields
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels import owning as k
from ddrshell.analysis.heap.kernels.retaining import EMPTY, IS_FULL, REST, USED, Labels, Sets
from ddrshell.analysis.heap.object_sets import LazySequence, ObjectSet
from ddrshell.analysis.heap.reach import ROOT
from ddrshell.analysis.heap.retention import NO_KINDS, NONE, KeepingGraph, retention, with_sets
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.thread_memory import MAX_UNWOUND, outermost_first
from ddrshell.analysis.heap.totals import Total
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.javalib.library_classes import lasting_name
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service

# The program has no field of its own above its thread-locals.
THREAD_FIELDS = (
    "java.lang.Thread.threadLocals",
    "java.lang.Thread.inheritableThreadLocals",
    "java.lang.Thread$FieldHolder.terminatingThreadLocals",
)


class Owner(NamedTuple):
    name: str  # `Class.field`, `Class.*` if the dump names no fields, a method, or words in brackets
    kind: Literal["field", "static", "local", "root", "gap"]

    def __str__(self) -> str:
        return {"static": f"static {self.name}", "local": f"local in {self.name}"}.get(self.kind, self.name)


NOBODY = Owner("", "root")
GAP = Owner("...", "gap")
THREADS = Owner("(Thread objects)", "root")
THE_VM = Owner("(classes, JNI globals and the VM)", "root")
INFERRED = Owner("(inferred roots)", "root")
IN_NO_FRAME = Owner("(JNI locals and monitors)", "root")
MORE_THREADS = Owner(f"(frames of threads after the first {MAX_UNWOUND:,})", "root")


class Owned(NamedTuple):
    path: tuple[Owner, ...]  # The last is the owner.
    total: Total
    largest: JavaObject

    @property
    def text(self) -> str:
        return " > ".join(map(str, self.path))


class Ownership:
    """Labels the edges that are owners' fields, and the roots. Owners of one name are one, whatever their loaders."""

    def __init__(self, heap: HeapStages, graph: KeepingGraph, is_skipped: Callable[[JavaClass], bool]) -> None:
        self._heap, self._graph, self._is_skipped = heap, graph, is_skipped
        self._reach, self._index = heap.reach(), heap.index()
        self._labels = {NOBODY: 0, GAP: k.GAP}
        self._of_edges = scratch.zeros(len(graph.edges.targets), np.int32)
        if heap.vm.has(Service.FIELDS):
            self._label_fields()
            self._label_statics()
        else:
            self._label_holders()
        self._of_roots = self._root_labels()
        self.owners = list(self._labels)

    def owned(self, objects: ObjectSet | None = None, whole_paths: bool = False) -> Sequence[Owned]:
        """Divide the live ones of these objects, or of all, among owners or paths of owners; the largest first."""
        paths, rows = self._paths(True) if whole_paths else self._last_steps
        chosen = self._reach.live() if objects is None else self._reach.live() & objects.mask()
        totals = np.zeros((len(rows), 3), np.int64)
        k.tally(paths, chosen, self._index.sizes, totals)

        def made(path: int) -> Owned:
            objects, size, largest = totals[path].tolist()
            steps = []
            while path != EMPTY:
                steps.append(self.owners[rows.item(path, k.LABEL)])
                path = rows.item(path, REST)
            return Owned(tuple(reversed(steps)), Total(objects, size), self._index.object(largest))

        used = np.flatnonzero(totals[:, k.OBJECTS])
        return LazySequence(used[np.argsort(-totals[used, k.BYTES], kind="stable")], made)

    def objects_of(self, owners: Collection[Owner]) -> ObjectSet:
        is_wanted = np.array([owner in owners for owner in self.owners])
        return ObjectSet.where(self._index, is_wanted[self.of_nodes()])

    def of_nodes(self) -> Array:
        """Return the place of each node's owner among `owners`; 0 if it is not live."""
        paths, rows = self._last_steps
        labels: Array = rows[:, k.LABEL][paths]
        return labels

    @cached_property
    def retained(self) -> dict[Owner, Total]:
        """Return what would be freed if a field were null in every object."""
        labels, count = Labels(NONE, NO_KINDS, self._of_edges), len(self.owners)
        totals = retention(self._graph, labels, count, self._of_roots, beside=lambda: self._last_steps).totals
        return {owner: Total(*total) for owner, total in zip(self.owners, totals.tolist(), strict=True) if total[0]}

    @cached_property
    def _last_steps(self) -> tuple[Array, Array]:
        return self._paths(False)

    def _paths(self, whole: bool) -> tuple[Array, Array]:
        """Return each node's path, and the rows of the paths. Unless they are `whole`, each has only its last step."""
        count, parents, live, labels = self._index.count, self._reach.parents, self._reach.live(), self._of_parent_edges
        starts_anew = np.array([owner.kind == "static" or not whole for owner in self.owners])

        def trace(sets: Sets, control: Array) -> tuple[Array, Array] | None:
            stack, paths = scratch.zeros(count, np.int32), scratch.zeros(count, np.int32)
            k.trace_paths(sets, parents, live, labels, starts_anew, stack, paths, control)
            return None if sets.counts[IS_FULL] else (paths, sets.rows[: sets.counts[USED]])

        return with_sets("Following root paths", count if whole else 0, len(self.owners), trace)

    @cached_property
    def _of_parent_edges(self) -> Array:
        """Return for each node the label of the last step of its root path."""
        labels, parents, roots = scratch.zeros(self._index.count, np.int32), self._reach.parents, self._graph.roots
        edges = self._reach.graph.edges
        self._each_piece(lambda first, stop: k.label_nodes(first, stop, edges, self._of_edges, parents, labels))
        is_local = ~np.isin(roots.sources, (r.CLASSES, r.VM))
        best_first = np.lexsort((is_local, (roots.flags & r.THREAD_ITSELF) == 0, roots.flags & r.CONSERVATIVE))
        nodes, firsts = np.unique(roots.targets[best_first], return_index=True)
        starts_path = parents[nodes] == ROOT
        labels[nodes[starts_path]] = self._of_roots[best_first[firsts]][starts_path]
        return labels

    def _label(self, owner: Owner) -> int:
        return self._labels.setdefault(owner, len(self._labels))

    def _field_label(self, field: JavaField) -> int:
        name = f"{lasting_name(field.declared_in.name)}.{field.name}"
        is_owner = name in THREAD_FIELDS or not (self._is_skipped(field.declared_in) or is_weak(field))
        return self._label(Owner(name, "field")) if is_owner else 0

    def _label_fields(self) -> None:
        index, layout, tables = self._index, self._index.layout, self._index.layout.tables
        firsts, counts = tables.rules[: len(layout.classes) + 1, c.FIRST_FIELD : c.FIELDS + 1].T
        of_fields, has_labels = np.zeros((firsts + counts).max(), np.int32), np.zeros(len(counts), np.bool_)
        for row in np.flatnonzero(counts).tolist():
            with self._heap.problems.guard(f"the fields of {layout.classes[row].name}"):
                by_offset = {field.offset: self._field_label(field) for field in reference_fields(layout.classes[row])}
                places = slice(firsts[row], firsts[row] + counts[row])
                of_fields[places] = [by_offset.get(offset, 0) for offset in tables.field_offsets[places].tolist()]
                has_labels[row] = of_fields[places].any()
        addresses, memory = index.addresses, self._heap.vm.memory
        if 2 * np.count_nonzero(is_read := has_labels[index.rows]) > index.count:
            memory.prepare_all()
        else:
            memory.prepare(addresses[is_read], index.sizes[is_read].astype(np.int64) << c.SIZE_SHIFT)
        arrays = index.rows, has_labels, of_fields, self._graph.edges.offsets, self._of_edges
        self._each_piece(lambda first, stop: k.label_fields(tables, first, addresses[:stop], *arrays))

    def _label_statics(self) -> None:
        objects, edges = self._heap.vm.objects, self._reach.graph.edges
        statics: list[tuple[int, int, int]] = []  # the Class object, the target and the label

        def add(java_class: JavaClass) -> None:
            for field in java_class.static_fields if java_class.mirror else ():
                is_declared = not field.name.startswith("<")  # An HPROF file lists the VM's own among the statics.
                if field.is_reference and is_declared and (target := objects.reference_at(objects.static_slot(field))):
                    label = self._label(Owner(f"{lasting_name(java_class.name)}.{field.name}", "static"))
                    statics.append((java_class.mirror, target, label))

        self._heap.problems.guard_each(self._heap.vm.classes.all(), add, lambda each: f"the statics of {each.name}")
        holders, targets = (self._index.nodes_at([each[column] for each in statics]).tolist() for column in range(2))
        previous, places = -1, dict[int, list[int]]()
        for holder, target, (_, _, label) in zip(holders, targets, statics, strict=True):
            if holder >= 0 and target >= 0:
                if holder != previous:
                    previous, places = holder, {}
                    for place, held in enumerate(edges.of(holder).tolist(), edges.offsets.item(holder)):
                        places.setdefault(held, []).append(place)
                if places.get(target):  # Two fields with one target have an edge each.
                    self._of_edges[places[target].pop(0)] = label

    def _label_holders(self) -> None:
        """Give all the references of a class's objects one label, for a dump that names no fields."""
        index, offsets = self._index, self._graph.edges.offsets

        def label_of(java_class: JavaClass) -> int:
            is_skipped = self._is_skipped(java_class)
            return 0 if is_skipped else self._label(Owner(f"{lasting_name(java_class.name)}.*", "field"))

        by_row = index.layout.by_class(label_of, np.int32)
        for first, stop in pieces(index.count):
            counts = np.diff(offsets[first : stop + 1])
            self._of_edges[offsets[first] : offsets[stop]] = np.repeat(by_row[index.rows[first:stop]], counts)
        classes = self._heap.vm.classes.all()
        for java_class, node in zip(classes, index.nodes_at([each.mirror for each in classes]).tolist(), strict=True):
            if node >= 0:
                label = self._label(Owner(f"{lasting_name(java_class.name)}.*", "static"))
                self._of_edges[offsets[node] : offsets[node + 1]] = label

    def _root_labels(self) -> Array:
        roots = self._graph.roots
        labels = np.full(len(roots.targets), self._label(MORE_THREADS), np.int32)
        labels[np.isin(roots.sources, (r.CLASSES, r.VM, r.CLASS_FIELD))] = self._label(THE_VM)
        labels[np.isin(roots.sources, (r.DOUBTFUL_CLASS_FIELD, r.UNKNOWN_HOLDER, r.UNREFERENCED))] = self._label(
            INFERRED
        )
        labels[(roots.flags & r.THREAD_ITSELF) != 0] = self._label(THREADS)
        on_stacks = np.flatnonzero((labels == self._label(MORE_THREADS)) & (roots.sources < MAX_UNWOUND))
        places = list(zip(roots.sources[on_stacks].tolist(), roots.targets[on_stacks].tolist(), strict=True))
        named: dict[tuple[int, int], int] = {}
        for source in sorted({source for source, _ in places}):
            for _, frame, nodes in outermost_first(self._heap, source):
                method = frame and f"{lasting_name(frame.method.class_name)}.{frame.method.name}"
                label = self._label(Owner(method, "local") if method else IN_NO_FRAME)
                for node in nodes.tolist():
                    named.setdefault((source, node), label)
        labels[on_stacks] = [named.get(place) or self._label(IN_NO_FRAME) for place in places]
        return labels

    def _each_piece(self, work: Callable[[int, int], None]) -> None:
        def run(piece: tuple[int, int], control: Array) -> None:
            work(*piece)
            control[DONE] += piece[1] - piece[0]

        in_parallel("Naming references", self._index.count, run, pieces(self._index.count))
