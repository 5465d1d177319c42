from collections.abc import Iterator

from ddrshell.api import Pointer, Record, Session, record
from ddrshell.dump.memory import WORD
from ddrshell.heap.model import Heap
from ddrshell.text import counted


def run(session: Session) -> Iterator[Record]:
    """Look for bad headers, dangling references and broken ZGC colours.

    It checks every object's class and size, every root, and every reference of a strongly reachable object. Garbage
    may refer to anything, so its references are left alone.

    Example:
        !heapcheck
    """
    heap, memory = session.service(Heap), session.memory
    with session.problems.watched() as unread:
        heap.layout(), heap.roots()
    with session.problems.held_back() as met:
        reach, census = heap.reach(), heap.census()
    faults = 0
    for problem in dict.fromkeys(problem for problem in met if problem not in unread):
        message, address = problem
        if address is None or not memory.readable(address, WORD):  # The dump lacks it; the heap may be sound.
            session.problems.report(*problem)
            continue
        faults += 1
        word = f"{memory.u64(address):#018x}"
        lines = [f"{address:#x}  holds {word}", f"  {message}"]
        yield record("heap_fault", lines, address=Pointer(address), value=word, message=message)
    if not heap.unwalkable() and census.unwalked:
        skipped = f"{census.skipped_bytes:,} bytes of the heap could be checked only where references lead"
        session.problems.report(skipped, census.unwalked[0].start)
    objects, references = reach.index.count, len(reach.graph.edges.targets)
    text = f"{counted(faults, 'fault')} in {counted(objects, 'object')} and {counted(references, 'reference')}."
    partial = session.problems.partial
    lines = [text, "What could not be read was not checked."] if partial else [text]
    yield record("total", lines, faults=faults, count=objects, references=references, partial=partial)
