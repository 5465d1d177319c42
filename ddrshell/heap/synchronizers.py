"""The java.util.concurrent locks that nobody waits for, which only the heap can list."""

from ddrshell.heap.model import Heap
from ddrshell.jvm.synchronizers import OWNABLE


def all_locks(heap: Heap) -> list[int]:
    """Garbage is left out: its owner field may name another object by now."""
    reach = heap.reach()
    nodes = reach.index.instances(lambda java_class: java_class.extends(OWNABLE))
    addresses: list[int] = reach.index.addresses[nodes[reach.levels[nodes] != 0]].tolist()
    return addresses
