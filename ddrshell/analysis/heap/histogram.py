"""Counts of objects under a name: a class's, a package's or a loader's."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.text import size_text

if TYPE_CHECKING:
    from ddrshell.compiled.arrays import Array

Counts = Iterable[tuple[JavaClass, int, int]]  # objects and bytes


def grouped(heap: Heap, counts: "Array", by: Grouping = "class") -> dict[Group, Total]:
    """The largest first. `counts` has objects and bytes by row."""
    return _grouped(heap, _by_class(heap, counts), by)


def _by_class(heap: Heap, counts: "Array") -> Counts:
    classes = heap.layout().classes
    rows = enumerate(counts[1 : len(classes) + 1].tolist(), 1)
    return [(classes[row], objects, size) for row, (objects, size) in rows if objects]


def _counted(heap: Heap) -> Counts:
    """The census, which for a large heap is kept among the dump's facts."""
    key = heap.cache_key("census")
    facts, name = heap.vm.target.facts, key.name if key else "census"
    if stored := facts.stored(name):
        return [(heap.vm.classes.at(address), objects, size) for address, objects, size in stored]
    with heap.problems.watched() as met:
        counts = _by_class(heap, heap.census().counts)
    if not met and heap.is_worth_keeping(sum(objects for _, objects, _ in counts)):
        facts.get(name, lambda: [(found.address, objects, size) for found, objects, size in counts])
    return counts


def _grouped(heap: Heap, counts: Counts, by: Grouping) -> dict[Group, Total]:
    groups: dict[Grouping, Callable[[JavaClass], Group]] = {
        "class": lambda found: Group(found.name, found.address),
        "package": lambda found: Group(found.name.partition("/")[0].rpartition(".")[0] or "(no package)", 0),
        "loader": lambda found: _loader(heap, found),
    }
    totals, group_of = dict[Group, Total](), groups[by]
    for java_class, objects, size in counts:
        group = group_of(java_class)
        totals[group] = totals[group].plus(objects, size) if group in totals else Total(objects, size)
    return dict(sorted(totals.items(), key=lambda item: (-item[1].bytes, item[0])))


def histogram(heap: Heap, live: bool, by: Grouping) -> dict[Group, Total]:
    return grouped(heap, heap.index().counts(heap.reach().live()), by) if live else _grouped(heap, _counted(heap), by)


def coverage(heap: Heap, live: bool) -> str:
    """Says which objects a count includes, and what their sizes assume."""
    return " ".join(filter(None, [_included(heap, live), heap.vm.heap_shape.size_basis()]))


def _included(heap: Heap, live: bool) -> str:
    if live:
        others = heap.reach().totals().items()
        left_out = [f"{size_text(size)} {level.word}" for level, (_, size) in others if size and not level.is_live]
        return "Only strongly reachable objects are counted" + (f"; not {', '.join(left_out)}." if left_out else ".")
    if reason := heap.unwalkable():
        return f"Garbage is not included, only what references lead to: {reason}."
    return " ".join(filter(None, ["Garbage is included; --live leaves it out.", heap.vm.heap_shape.garbage_caveat()]))


def _loader(heap: Heap, java_class: JavaClass) -> Group:
    with heap.problems.guard(f"the class {java_class.name}"):
        address = java_class.loader if java_class.mirror else 0
        return Group(loader_name(heap.vm.objects.wrap(address)), address)
    return Group("(unreadable)", 0)
