"""Counts of objects under a name: a class's, a package's or a loader's."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ddrshell.describe import loader_name
from ddrshell.heap.kernels.tables import Array
from ddrshell.heap.model import Heap
from ddrshell.jvm.classes import JavaClass
from ddrshell.text import counted, size_text

Grouping = Literal["class", "package", "loader"]


class Total(NamedTuple):
    objects: int = 0
    bytes: int = 0

    def plus(self, objects: int, size: int) -> "Total":
        return Total(self.objects + objects, self.bytes + size)

    def __str__(self) -> str:
        return f"{counted(self.objects, 'object')}, {size_text(self.bytes)}"


class Group(NamedTuple):
    name: str
    address: int  # of the class or the loader; 0 for a package and the boot loader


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
    """Says which objects a count includes."""
    if live:
        others = heap.reach().totals().items()
        left_out = [f"{size_text(size)} {level.word}" for level, (_, size) in others if size and not level.is_live]
        return "Only strongly reachable objects are counted" + (f"; not {', '.join(left_out)}." if left_out else ".")
    if reason := heap.unwalkable():
        return f"Garbage is not included, only what references lead to: {reason}."
    return "Garbage is included; --live leaves it out."


def _loader(heap: Heap, address: int) -> Group:
    return Group(loader_name(heap.vm.objects, address), address)
