from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session

from ._changes import snapshot_record


def run(session: Session, name: Annotated[str, "any name; one that is in use is given anew"]) -> Iterator[Record]:
    """Give the present changes a name, for !restore.

    A snapshot lasts as long as the dump is open.

    Example:
        !snapshot before
    """
    session.history.snapshots[name] = session.changes
    yield snapshot_record(name, session.changes)
