from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session, note
from ddrshell.heap.model import Heap
from ddrshell.heap.reach import Strength
from ddrshell.reports.paths import gap_notes, path_records, reachability_text


def run(
    session: Session,
    expression: Annotated[JavaObject, "an object"],
    *,
    all_: Annotated[bool, "every step of a long path"] = False,
) -> Iterator[Record]:
    """Show why an object is alive: the shortest strong path from a root.

    If there is none, it shows the strongest path that there is, and says which soft, weak or phantom reference lies
    on it.

    Example:
        !rootpath java.lang.System.out.charOut
    """
    heap = session.service(Heap)
    node, reach = heap.node_of(expression), heap.reach()
    yield from path_records(reach, node, whole=all_)
    if reach.strength(node) != Strength.STRONG:
        yield note(f"{expression.address:#x} is {reachability_text(reach, node)}.")
        yield from gap_notes(reach)
