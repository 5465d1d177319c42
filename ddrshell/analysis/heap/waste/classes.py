"""Classes that several loaders define."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from ddrshell.analysis.heap.waste.live_heap import LiveHeap, Wasted


def duplicate_classes(heap: LiveHeap) -> Iterator[Wasted]:
    """Yield the Class objects of all but one live class of each name. Each is held by its loader's class.

    The one that stays is the boot loader's, or else that of the loader with the most classes.
    """
    index, vm = heap.index, heap.index.layout.vm
    rows: list[tuple[int, int, int]] = []

    @cache
    def defined() -> Counter[int]:
        return Counter(each.loader for each in vm.classes.all())

    @cache
    def rank(loader: int) -> tuple[bool, int, str]:
        return bool(loader), -defined()[loader], vm.objects.class_of(loader).name if loader else ""

    for name, namesakes in vm.classes.by_name().items():
        if len(namesakes) > 1 and not name.endswith("[]"):
            with vm.problems.guard(f"the class {name}"):
                nodes = index.nodes_at([each.mirror for each in namesakes])
                is_live = (nodes >= 0) & heap.reach.live(nodes.clip(0))
                live = [(each, node) for each, node, lives in zip(namesakes, nodes, is_live, strict=True) if lives]
                kept = sorted({each.loader: (rank(each.loader), node) for each, node in live}.values())
                rows += [(node, heap.holders.number(loader), kept[0][1]) for (*_, loader), node in kept[1:]]
    nodes, holders, originals = np.array(rows, np.int64).reshape(-1, 3).T
    yield Wasted("duplicate_class", nodes, heap.sizes(nodes), holders, originals)
