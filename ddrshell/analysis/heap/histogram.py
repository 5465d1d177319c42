"""Counts of objects under a name: a class's, a package's or a loader's."""

from collections.abc import Callable

from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.text import size_text


def grouped(heap: Heap, counts: Array, by: Grouping = "class") -> dict[Group, Total]:
    """The largest first. `counts` has objects and bytes by row."""
    groups: dict[Grouping, Callable[[JavaClass], Group]] = {
        "class": lambda found: Group(found.name, found.address),
        "package": lambda found: Group(found.name.partition("/")[0].rpartition(".")[0] or "(no package)", 0),
        "loader": lambda found: _loader(heap, found.loader if found.mirror else 0),
    }
    classes, totals = heap.layout().classes, dict[Group, Total]()
    for row, (objects, size) in enumerate(counts[1 : len(classes) + 1].tolist(), 1):
        if objects:
            group = Group("(unreadable)", 0)
            with heap.problems.guard(f"the class {classes[row].name}"):
                group = groups[by](classes[row])
            totals[group] = totals.get(group, Total()).plus(objects, size)
    return dict(sorted(totals.items(), key=lambda item: (-item[1].bytes, item[0])))


def histogram(heap: Heap, live: bool, by: Grouping) -> dict[Group, Total]:
    return grouped(heap, heap.index().counts(heap.reach().live()) if live else heap.census().counts, by)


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
    return "Garbage is included; --live leaves it out."


def _loader(heap: Heap, address: int) -> Group:
    return Group(loader_name(heap.vm.objects.wrap(address)), address)
