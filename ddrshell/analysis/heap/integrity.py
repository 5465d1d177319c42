"""Checks every object's header, and the references of all that is alive."""

from typing import NamedTuple

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.model.services import Service
from ddrshell.target.memory import WORD


class HeapFault(NamedTuple):
    address: int
    word: int
    message: str
    in_slot: bool  # The word is a field's or an element's reference, and not a header.


class HeapCheck(NamedTuple):
    faults: list[HeapFault]
    objects: int
    references: int


def check_heap(heap: HeapStages) -> HeapCheck:
    """Return the heap's faults. What the dump lacks is a problem and no fault, as the heap may be intact."""
    heap.vm.require(Service.FIELDS)
    problems, memory = heap.problems, heap.vm.memory
    with problems.watched() as unread:
        heap.layout(), heap.roots()
    with problems.held_back() as met:
        reach, census = heap.reach(), heap.census()
    faults = []
    for message, address in dict.fromkeys(problem for problem in met if problem not in unread):
        if address is None or not memory.readable(address, WORD):
            problems.report(message, address)
        else:
            faults.append(HeapFault(address, memory.u64(address), message, address in reach.broken_slots))
    if not heap.unwalkable() and census.unwalked:
        skipped = f"{sum(map(len, census.unwalked)):,} bytes of the heap could be checked only where references lead"
        problems.report(skipped, census.unwalked[0].start)
    return HeapCheck(faults, reach.index.count, len(reach.graph.edges.targets))
