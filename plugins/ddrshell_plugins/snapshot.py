from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Session, counted, record


class SnapshotFields(Fields, kind="snapshot"):
    name: str
    changes: int


def run(session: Session, name: Annotated[str, "any name; one that is in use is given anew"]) -> Iterator[Record]:
    """Give the present changes a name, for !restore.

    A snapshot lasts as long as the dump is open.

    Example:
        !snapshot before
    """
    changes = session.history.snapshots[name] = session.changes
    yield record(SnapshotFields(name=name, changes=len(changes)), f"Snapshot {name}: {counted(len(changes), 'change')}")
