from collections.abc import Iterator

from ddrshell.api import Fields, Pointer, Record, Session, counted, record


class CheckTotalFields(Fields, kind="total"):
    faults: int
    count: int
    references: int
    partial: bool


class HeapFaultFields(Fields, kind="heap_fault"):
    address: Pointer
    value: str
    message: str
    slot: Pointer | None


def run(session: Session) -> Iterator[Record]:
    """Look for bad headers, dangling references and broken ZGC colours.

    It checks every object's class and size, every root, and every reference of a strongly reachable object. Garbage
    may refer to anything, so its references are left alone.

    Example:
        !heapcheck
    """
    faults, objects, references = session.heap.check()
    for address, word, message, in_slot in faults:
        value, slot = f"{word:#018x}", Pointer(address) if in_slot else None
        fields = HeapFaultFields(address=Pointer(address), value=value, message=message, slot=slot)
        yield record(fields, [f"{address:#x}  holds {value}", f"  {message}"])
    text = f"{counted(len(faults), 'fault')} in {counted(objects, 'object')} and {counted(references, 'reference')}."
    partial = session.problems.partial
    lines = [text, "What could not be read was not checked."] if partial else [text]
    yield record(CheckTotalFields(faults=len(faults), count=objects, references=references, partial=partial), lines)
