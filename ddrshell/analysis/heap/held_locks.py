"""The java.util.concurrent locks that nobody waits for, which only the heap can list."""

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.javalib.synchronizers import OWNABLE


def all_locks(heap: HeapStages) -> list[int]:
    """Return the address of each reachable lock. A dead one's owner field may name another object by now."""
    reach = heap.reach()
    nodes = reach.index.instances(lambda java_class: java_class.extends(OWNABLE))
    return reach.index.addresses_of(nodes[reach.levels[nodes] != 0])
