from collections.abc import Iterator

from ddrshell.api import Fields, Record, Session, counted, record

from ._changes import transition


class OverlaySnapshotFields(Fields, kind="snapshot"):
    name: str
    changes: int


def run(session: Session) -> Iterator[Record]:
    """List what !set has changed, and the snapshots.

    Example:
        !changes
    """
    yield from transition(session, [])
    for name, changes in session.history.snapshots.items():
        yield record(
            OverlaySnapshotFields(name=name, changes=len(changes)),
            f"Snapshot {name}: {counted(len(changes), 'change')}",
        )
