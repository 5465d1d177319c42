"""Classes that several loaders define."""

from collections.abc import Iterator

import numpy as np

from ddrshell.analysis.heap.waste.live_heap import LiveHeap, Wasted
from ddrshell.model.classes import JavaClass


def duplicate_classes(heap: LiveHeap) -> Iterator[Wasted]:
    """Yield the Class objects of all but one live class of each name. Each is held by its loader's class."""
    index, vm = heap.index, heap.index.layout.vm
    rows: list[tuple[int, int, int]] = []

    def loader_name(java_class: JavaClass) -> str:
        return vm.objects.class_of(java_class.loader).name if java_class.loader else ""

    for name, namesakes in vm.classes.by_name().items():
        if len(namesakes) > 1 and not name.endswith("[]"):
            with vm.problems.guard(f"the class {name}"):
                nodes = index.nodes_at([each.mirror for each in namesakes])
                is_live = (nodes >= 0) & heap.reach.live(nodes.clip(0))
                live = [(each, node) for each, node, kept in zip(namesakes, nodes, is_live, strict=True) if kept]
                by_loader = {each.loader: (loader_name(each), node) for each, node in live}
                definitions = sorted(by_loader.values())
                rows += [(node, heap.holders.number(loader), definitions[0][1]) for loader, node in definitions[1:]]
    nodes, holders, originals = np.array(rows, np.int64).reshape(-1, 3).T
    yield Wasted("duplicate_class", nodes, heap.sizes(nodes), holders, originals)
