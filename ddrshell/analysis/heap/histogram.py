"""Counts of objects under a name: a class's, a package's, a loader's or a jar's."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.javalib.code_sources import CodeSources
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.model.roots import NO_ROOTS
from ddrshell.model.services import Service
from ddrshell.plumbing.text import size_text
from ddrshell.target.cache.folders import FACTS
from ddrshell.target.cache.values import recall, remember

if TYPE_CHECKING:
    from ddrshell.compiled.arrays import Array

Counts = Iterable[tuple[JavaClass, int, int]]  # objects and bytes


def grouped(heap: HeapStages, counts: "Array", by: Grouping = "class") -> dict[Group, Total]:
    """Return the totals of each group, the largest first. `counts` has objects and bytes by row."""
    return _totals(heap, _counts_by_class(heap, counts), by)


def _counts_by_class(heap: HeapStages, counts: "Array") -> Counts:
    classes = heap.layout().classes
    rows = enumerate(counts[1 : len(classes) + 1].tolist(), 1)
    return [(classes[row], objects, size) for row, (objects, size) in rows if objects]


def _census(heap: HeapStages) -> Counts:
    """Return the count of every object by class. That of a large heap is cached."""
    if (totals := heap.vm.heap_shape.totals()) is not None:
        return totals
    key = heap.cache_key("census")
    if key and (cached := recall(FACTS, key)):
        return [(heap.vm.classes.at(address), objects, size) for address, objects, size in json.loads(cached)]
    with heap.problems.watched() as met:
        counts = _counts_by_class(heap, heap.census().counts)
    if key and not met and heap.is_worth_caching(sum(objects for _, objects, _ in counts)):
        remember(FACTS, key, json.dumps([(each.address, objects, size) for each, objects, size in counts]).encode())
    return counts


def _totals(heap: HeapStages, counts: Counts, by: Grouping) -> dict[Group, Total]:
    totals: dict[Group, Total] = {}
    group_of = grouper(heap, by)
    for java_class, objects, size in counts:
        group = group_of(java_class)
        totals[group] = totals[group].plus(objects, size) if group in totals else Total(objects, size)
    return dict(sorted(totals.items(), key=lambda item: (-item[1].bytes, item[0])))


def histogram(heap: HeapStages, live: bool, by: Grouping) -> dict[Group, Total]:
    return grouped(heap, heap.index().counts(heap.reach().live()), by) if live else _totals(heap, _census(heap), by)


def coverage(heap: HeapStages, live: bool) -> str:
    """Return sentences on which objects a count includes, and on what their sizes assume."""
    return " ".join(filter(None, [_reachability_remark(heap, live), heap.vm.heap_shape.size_basis()]))


def _reachability_remark(heap: HeapStages, live: bool) -> str:
    if live:
        others = heap.reach().totals().items()
        left_out = [f"{size_text(size)} {level.word}" for level, (_, size) in others if size and not level.is_live]
        counted = "Only strongly reachable objects are counted" + (f"; not {', '.join(left_out)}." if left_out else ".")
        return counted if heap.vm.has(Service.ROOTS) else f"{counted} {NO_ROOTS}"
    if not heap.vm.has(Service.ROOTS):
        return "Any garbage is included, as the dump has no roots to tell it by."
    if reason := heap.unwalkable():
        return f"Garbage is not included, only what references lead to: {reason}."
    return " ".join(filter(None, ["Garbage is included; --live leaves it out.", heap.vm.heap_shape.garbage_caveat()]))


def grouper(heap: HeapStages, by: Grouping) -> Callable[[JavaClass], Group]:
    """Return the function that gives a class's group."""
    if by == "class":
        return lambda java_class: Group(java_class.name, java_class.address)
    if by == "package":
        return lambda java_class: Group(java_class.name.partition("/")[0].rpartition(".")[0] or "(no package)", 0)
    sources = CodeSources(heap.vm) if by == "jar" else None
    name_of = cache(lambda loader: loader_name(heap.vm.objects.wrap(loader)))

    def group_of(java_class: JavaClass) -> Group:
        with heap.problems.guard(f"the class {java_class.name}"):
            if sources:
                return Group(sources.of(java_class), 0)
            address = java_class.loader if java_class.mirror else 0
            return Group(name_of(address), address)
        return Group("(unreadable)", 0)

    return group_of
