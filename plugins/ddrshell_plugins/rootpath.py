from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session, Strength, note

from ._root_paths import gap_notes, path_records, reachability_text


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
    yield from path_records(session, expression, whole=all_)
    if session.heap.strength(expression) != Strength.STRONG:
        yield note(f"{expression.address:#x} is {reachability_text(session, expression)}.")
        yield from gap_notes(session)
