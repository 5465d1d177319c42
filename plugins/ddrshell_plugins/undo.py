from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session

from ._changes import transition


def run(
    session: Session, *, all_: Annotated[bool, "go back to the dump as it was written"] = False
) -> Iterator[Record]:
    """Take back the last !set or !restore.

    Example:
        !undo --all
    """
    earlier = session.changes
    if all_:
        session.alter([])
    else:
        session.undo()
    yield from transition(session, earlier)
