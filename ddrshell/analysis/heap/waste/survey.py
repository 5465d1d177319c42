"""Runs every search for waste, and adds up what they find."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.members import described
from ddrshell.analysis.heap.object_sets import LazySequence
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.waste.boxes import boxes
from ddrshell.analysis.heap.waste.classes import duplicate_classes
from ddrshell.analysis.heap.waste.collections import wasteful_collections
from ddrshell.analysis.heap.waste.contents import duplicate_strings, repetitive_arrays
from ddrshell.analysis.heap.waste.holders import THE_JVM
from ddrshell.analysis.heap.waste.kinds import KINDS, OF_COLLECTIONS, WasteKind
from ddrshell.analysis.heap.waste.live_heap import NONE, LiveHeap, Wasted
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import is_collection, standard_class
from ddrshell.javalib.library_classes import lasting_name
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.plumbing.problems import remembered
from ddrshell.plumbing.progress import progress

# A String's or a collection's array is accounted for before the arrays are searched.
SEARCHES: Sequence[Callable[[LiveHeap], Iterator[Wasted]]] = (
    duplicate_strings,
    wasteful_collections,
    repetitive_arrays,
    boxes,
    duplicate_classes,
)
NEED_FIELDS = (duplicate_strings, wasteful_collections)


class WasteRows(NamedTuple):
    """A row for each object and kind of waste. The columns are as in Wasted."""

    kinds: Array  # places in KINDS
    nodes: Array
    saves: Array
    holders: Array
    originals: Array
    members: Array
    slots: Array


class Findings(NamedTuple):
    rows: WasteRows
    holder_names: Sequence[str]
    gaps: Mapping[str, Sequence[WasteKind]]  # sentences on what was not looked at, and for which kinds


class WasteGroup(NamedTuple):
    """The objects of one class that have one kind of waste, and one holder."""

    kind: WasteKind
    holder: str
    class_name: str
    objects: int
    saves: int
    example: JavaObject  # the one that saves the most
    rows: Array


class WastedValue(NamedTuple):
    """One object of a group, or all its copies of one value."""

    group: WasteGroup
    example: JavaObject
    objects: int
    saves: int
    original: JavaObject | None
    members: int | None
    slots: int | None


class Waste:
    def __init__(self, heap: HeapStages) -> None:
        self._heap, self.problems = heap, heap.problems

    @remembered
    def findings(self) -> Findings:
        heap, lack = LiveHeap(self._heap), self._heap.vm.missing(Service.FIELDS)
        parts: list[WasteRows] = []
        with progress("Looking for waste", len(SEARCHES)) as show:
            for done, search in enumerate(SEARCHES):
                if not (lack and search in NEED_FIELDS):
                    parts += map(_rows, search(heap))
                show(done + 1)
        if lack:
            unseen = "Strings, collections and arrays of primitives were not looked at"
            heap.gaps[f"{unseen}, and a holder is only a class: {lack}."] = KINDS
        elif len(unread := heap.instances(lambda each: is_collection(each) and not standard_class(each))):
            heap.gaps[f"Left out, as there is no reader for them: {described(heap.index, unread)}."] = OF_COLLECTIONS
        return Findings(WasteRows(*map(np.concatenate, zip(*parts, strict=True))), heap.holders.names, heap.gaps)

    def groups(self) -> list[WasteGroup]:
        """Return the groups, those that save the most first. Classes of one name count as one."""
        (rows, holders, _), index = self.findings(), self._heap.index()
        numbers: dict[str, int] = {}
        named = index.layout.by_class(lambda each: numbers.setdefault(lasting_name(each.name), len(numbers)), np.int64)
        names, classes = list(numbers), named[index.rows[rows.nodes]]
        keys = (rows.holders.astype(np.int64) * len(names) + classes) * len(KINDS) + rows.kinds
        order, starts = _runs(keys)
        groups = []
        for own in np.split(order, starts[1:]) if len(order) else ():
            saves = rows.saves[own]
            best = own[saves.argmax()]
            name = KINDS[rows.kinds[best]], holders[rows.holders[best]], names[classes[best]]
            groups.append(WasteGroup(*name, len(own), int(saves.sum()), index.object(rows.nodes[best]), own))
        return sorted(groups, key=lambda group: (-group.saves, -group.objects, group[:3]))

    def values(self, groups: Sequence[WasteGroup]) -> Sequence[WastedValue]:
        """Return the objects of some groups, with the copies of one value together; those that save the most first."""
        rows, index = self.findings().rows, self._heap.index()
        if not groups:
            return []
        chosen = np.concatenate([group.rows for group in groups])
        numbers = np.repeat(np.arange(len(groups)), [group.objects for group in groups])
        order, starts = _runs(numbers << 32 | np.where(rows.originals == NONE, rows.nodes, rows.originals)[chosen])
        saves, counts = np.add.reduceat(rows.saves[chosen[order]], starts), np.diff(starts, append=len(order))

        def value(run: int) -> WastedValue:
            first = order[starts[run]]
            node, original, members, slots = (
                None if column[chosen[first]] == NONE else column.item(chosen[first])
                for column in (rows.nodes, rows.originals, rows.members, rows.slots)
            )
            kept = None if original is None else index.object(original)
            group, example = groups[numbers[first]], index.object(node or 0)
            return WastedValue(group, example, counts.item(run), saves.item(run), kept, members, slots)

        return LazySequence(np.argsort(-saves, kind="stable"), value)


def _rows(wasted: Wasted) -> WasteRows:
    """Return the rows of what a search found, less what the JVM holds for itself."""
    kept = wasted.holders != THE_JVM
    columns = (np.broadcast_to(column, len(kept)) for column in (KINDS.index(wasted.kind), *wasted[1:]))
    kinds = (np.uint8, np.int32, np.int64, np.int32, np.int32, np.int32, np.int32)
    return WasteRows(*(column[kept].astype(kind) for column, kind in zip(columns, kinds, strict=True)))


def _runs(keys: Array) -> tuple[Array, Array]:
    """Return the positions in the order of their keys, and where each key starts in that order."""
    order = np.argsort(keys, kind="stable")
    return order, np.flatnonzero(np.diff(keys[order], prepend=-1))
