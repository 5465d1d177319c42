"""Objects by class, package, loader or jar: what each group retains, its branch of the dominator tree, its keepers."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.histogram import grouper
from ddrshell.analysis.heap.kernels.columns import SIZE_SHIFT
from ddrshell.analysis.heap.kernels.owning import climb
from ddrshell.analysis.heap.kernels.retaining import Labels
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.references import CLASS, LOADER
from ddrshell.analysis.heap.retention import NONE, KeepingGraph, retention
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject

UNREADABLE = Group("(unreadable)", 0)
NO_KEEPER = Group("(no single object)", 0)


class Branch(NamedTuple):
    """The objects of one group on one level of the dominator tree."""

    group: Group
    total: Total
    retained: Total
    largest: JavaObject


class Keepers(NamedTuple):
    group: Group
    keepers: int
    kept: Total
    largest: JavaObject | None  # the keeper that has most bytes of them


class GroupNumbers:
    """Numbers the groups, from 1. With `by_name`, those of one name are one group, as they must be across dumps."""

    def __init__(self, heap: HeapStages, by: Grouping, by_name: bool = False) -> None:
        self._heap, self._by, self._by_name, self._group_of = heap, by, by_name, grouper(heap, by)
        self._numbers = {UNREADABLE: 0}
        self.of_rows = heap.index().layout.by_class(lambda each: self._number(self._group_of(each)), np.int32)

    @property
    def groups(self) -> list[Group]:
        return list(self._numbers)

    def of_holders(self, nodes: Array) -> Array:
        """Return each node's group. A Class object stands for its class, and by loader, a loader for itself."""
        index = self._heap.index()
        rows = index.rows[nodes]
        numbers: Array = self.of_rows[rows]
        is_special = index.layout.by_class(self._is_special, np.bool_)
        for position in np.flatnonzero(is_special[rows]).tolist():
            with self._heap.problems.guard(f"the object at {index.address(nodes[position]):#x}"):
                numbers[position] = self._number(self._group_of_holder(index.object(nodes[position])))
        return numbers

    def _is_special(self, java_class: JavaClass) -> bool:
        return java_class.name == CLASS or (self._by == "loader" and java_class.extends(LOADER))

    def _group_of_holder(self, holder: JavaObject) -> Group:
        if holder.class_name != CLASS:
            return Group(loader_name(holder), holder.address)
        mirrored = holder.mirrored_class
        group = self._group_of(mirrored or holder.java_class)
        return group._replace(name=f"class {group.name}") if mirrored and self._by == "class" else group

    def _number(self, group: Group) -> int:
        return self._numbers.setdefault(Group(group.name, 0) if self._by_name else group, len(self._numbers))


def retained_by_groups(
    heap: HeapStages, graph: KeepingGraph, groupings: Sequence[Grouping], by_name: bool
) -> dict[Grouping, dict[Group, Total]]:
    """Return what would be freed with all the instances of each group that has a live one, the largest first.

    One search serves all the groupings. If they are several, the first must be by class, which tells the others.
    """
    numbered = [GroupNumbers(heap, by, by_name) for by in groupings]
    starts = list(accumulate((len(each.groups) for each in numbered), initial=0))
    labels = [(each.of_rows + start) * (each.of_rows != 0) for each, start in zip(numbered, starts, strict=False)]
    totals = retention(graph, Labels(heap.index().rows, np.column_stack(labels), NONE), starts[-1]).totals.tolist()
    retained = {}
    for by, numbers, start in zip(groupings, numbered, starts, strict=False):
        sizes = zip(numbers.groups, totals[start:], strict=False)
        live = ((group, Total(*total)) for group, total in sizes if total[0])
        retained[by] = dict(sorted(live, key=lambda item: (-item[1].bytes, item[0])))
    return retained


def branches(heap: HeapStages, nodes: Array, by: Grouping) -> list[Branch]:
    """Return the groups of these nodes, none of which dominates another; the one that retains most first."""
    index, tree, numbers = heap.index(), heap.dominators(), GroupNumbers(heap, by)
    keys, retained = numbers.of_holders(nodes), tree.bytes_of(nodes)
    sums = _sums(keys, 1, index.sizes[nodes].astype(np.int64) << SIZE_SHIFT, tree.members_of(nodes), retained)
    groups, largest = numbers.groups, _largest(keys, retained, nodes)
    rows = (
        Branch(groups[key], Total(*figures[:2]), Total(*figures[2:]), index.object(largest[key]))
        for key, figures in sums.items()
    )
    return sorted(rows, key=lambda branch: (-branch.retained.bytes, branch.group))


def under_group(heap: HeapStages, nodes: Array, by: Grouping, name: str) -> Array | None:
    """Return what those of the nodes that are in the group of this name immediately dominate; None if none is."""
    numbers, tree = GroupNumbers(heap, by, by_name=True), heap.dominators()
    keys = numbers.of_holders(nodes)
    if Group(name, 0) not in numbers.groups or not len(members := nodes[keys == numbers.groups.index(Group(name, 0))]):
        return None
    is_member = scratch.zeros(len(tree.above) + 2, np.bool_)  # TOP and UNREACHED are the last two.
    is_member[members] = True
    return heap.index().select(lambda part: is_member[tree.above[part]])


def keeper_nodes(
    heap: HeapStages, nodes: Array, is_skipped: Callable[[JavaClass], bool] | None, also_skipped: Array = NONE
) -> Array:
    """Return each live node's nearest dominator that is not skipped, or else its outermost; negative if it has none.

    The test does not apply to a Class object, as that stands for static fields.
    """
    index, above = heap.index(), heap.dominators().above
    stops = index.layout.by_class(lambda each: each.name == CLASS or not (is_skipped and is_skipped(each)), np.uint8)
    found, stops = scratch.zeros(len(nodes), np.int32), stops[index.rows]
    stops[also_skipped] = False
    climb(above, stops, np.ascontiguousarray(nodes, np.int32), scratch.zeros(len(above), np.int32), found)
    return found


def keepers(
    heap: HeapStages, objects: ObjectSet, by: Grouping, is_skipped: Callable[[JavaClass], bool] | None
) -> list[Keepers]:
    """Return the groups of the keepers of these live objects, the one that has most of their bytes first."""
    index, nodes, numbers = heap.index(), objects._keys, GroupNumbers(heap, by)
    found = keeper_nodes(heap, nodes, is_skipped, nodes if is_skipped else NONE)
    has_keeper = found >= 0
    sizes = index.sizes[nodes[has_keeper]].astype(np.int64) << SIZE_SHIFT
    counts = np.bincount(found[has_keeper])
    distinct = np.flatnonzero(counts)
    kept_bytes = np.bincount(found[has_keeper], sizes)[distinct].astype(np.int64)
    keys = numbers.of_holders(distinct)
    groups, largest = numbers.groups, _largest(keys, kept_bytes, distinct)
    rows = [
        Keepers(groups[key], count, Total(*kept), index.object(largest[key]))
        for key, (count, *kept) in _sums(keys, 1, counts[distinct], kept_bytes).items()
    ]
    if not has_keeper.all():
        rows.append(Keepers(NO_KEEPER, 0, ObjectSet(index, nodes[~has_keeper]).total, None))
    return sorted(rows, key=lambda row: (-row.kept.bytes, row.group))


def _sums(keys: Array, *columns: Array | int) -> dict[int, list[int]]:
    """Return the sums of the columns under each key that occurs."""
    occurring = np.flatnonzero(np.bincount(keys))
    sums = np.zeros((len(columns), keys.max(initial=0) + 1), np.int64)
    for total, column in zip(sums, columns, strict=True):
        np.add.at(total, keys, column)
    return dict(zip(occurring.tolist(), sums[:, occurring].T.tolist(), strict=True))


def _largest(keys: Array, sizes: Array, nodes: Array) -> Array:
    """Return, by key, the lowest of the nodes that have the largest size."""
    most = np.zeros(keys.max(initial=0) + 1, np.int64)
    np.maximum.at(most, keys, sizes)
    lowest, is_largest = np.full(len(most), np.iinfo(np.int64).max), sizes == most[keys]
    np.minimum.at(lowest, keys[is_largest], nodes[is_largest].astype(np.int64))
    return lowest
