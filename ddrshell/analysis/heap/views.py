"""`session.heap.views`: who is responsible for the memory. What takes a pass over the whole graph is remembered."""

from collections.abc import Callable, Sequence

import numpy as np

from ddrshell.analysis.heap import groups
from ddrshell.analysis.heap.histogram import grouped
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.owners import Ownership
from ddrshell.analysis.heap.retention import KeepingGraph, retained_nodes
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.thread_memory import ThreadMemory
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.javalib.library_classes import library_test
from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.packages import spelt_out
from ddrshell.plumbing.problems import remembered


class HeapViews:
    """`skip` has patterns of the classes that count as the library's, besides the usual ones."""

    def __init__(self, heap: HeapStages) -> None:
        self._heap, self.problems = heap, heap.problems

    def union(self, sets: Sequence[ObjectSet], addresses: Sequence[int]) -> ObjectSet:
        """Return the objects of these sets and at these addresses. An address may be spelt as a reference is stored."""
        index, objects = self._heap.index(), self._heap.vm.objects
        nodes = index.nodes_at(addresses)
        for position in np.flatnonzero(nodes < 0).tolist():
            nodes[position] = self._heap.node_of(objects.identify(addresses[position]))
        with_repeats = ObjectSet(index, np.concatenate([nodes, *(each._keys for each in sets)]))
        return ObjectSet.where(index, with_repeats.mask())

    def live(self, objects: ObjectSet) -> ObjectSet:
        return ObjectSet(self._heap.index(), objects._keys[self._heap.reach().live(objects._keys)])

    def histogram(self, objects: ObjectSet, by: Grouping) -> dict[Group, Total]:
        return grouped(self._heap, self._heap.index().counts(objects.mask()), by)

    def largest_first(self, objects: ObjectSet) -> ObjectSet:
        return ObjectSet(self._heap.index(), self._heap.dominators().largest_first(objects._keys))

    def retained_by_group(self, by: Grouping, by_name: bool) -> dict[Group, Total]:
        """Return what would be freed with all of each group's instances. With `by_name`, namesakes are one group."""
        return self.retained_by_groups((by,), by_name)[by]

    @remembered
    def retained_by_groups(self, groupings: tuple[Grouping, ...], by_name: bool) -> dict[Grouping, dict[Group, Total]]:
        """Return the same for several groupings in the time of one. The first must be by class."""
        return groups.retained_by_groups(self._heap, self._graph(), groupings, by_name)

    def retained_set(self, objects: ObjectSet) -> ObjectSet:
        """Return all that would be freed with these objects."""
        reach = self._heap.reach()
        return ObjectSet.where(reach.index, retained_nodes(self._graph(), reach.live(), objects._keys))

    def branches(self, level: ObjectSet, by: Grouping) -> list[groups.Branch]:
        """Return one level of the dominator tree by group."""
        return groups.branches(self._heap, level._keys, by)

    def under(self, level: ObjectSet, by: Grouping, name: str) -> ObjectSet | None:
        """Return the level of the dominator tree below one group, or None if this level has no such group."""
        nodes = groups.under_group(self._heap, level._keys, by, name)
        return None if nodes is None else self.largest_first(ObjectSet(self._heap.index(), nodes))

    def keepers(self, objects: ObjectSet, by: Grouping, skip: Sequence[str] | None) -> list[groups.Keepers]:
        """Return the nearest dominators that are not the library's, by group. If `skip` is None, the very nearest."""
        return groups.keepers(self._heap, self.live(objects), by, None if skip is None else self._library(skip))

    def ownership(self, skip: Sequence[str] = ()) -> Ownership:
        """Return the fields that own the objects. It has a word for each reference, so only the usual one is kept."""
        return Ownership(self._heap, self._graph(), self._library(skip)) if skip else self._usual_ownership()

    @remembered
    def threads(self) -> ThreadMemory:
        return ThreadMemory(self._heap, self._graph())

    def _library(self, skip: Sequence[str]) -> Callable[[JavaClass], bool]:
        names = [each.name for each in self._heap.layout().classes.values()]
        return library_test([spelt_out(pattern, names) for pattern in skip])

    @remembered
    def _usual_ownership(self) -> Ownership:
        return Ownership(self._heap, self._graph(), library_test())

    @remembered
    def _graph(self) -> KeepingGraph:
        return KeepingGraph.of(self._heap.reach())


@remembered
def views_of(heap: HeapStages) -> HeapViews:
    """Return the one instance that commands and SQL share."""
    return HeapViews(heap)
