"""The java.util.concurrent locks that nobody waits for, which only the heap can list."""

from ddrshell.analysis.heap.stages import Heap
from ddrshell.javalib.synchronizers import OWNABLE


def all_locks(heap: Heap) -> list[int]:
    """Garbage is left out: its owner field may name another object by now."""
    reach = heap.reach()
    nodes = reach.index.instances(lambda java_class: java_class.extends(OWNABLE))
    return reach.index.addresses_of(nodes[reach.levels[nodes] != 0])
