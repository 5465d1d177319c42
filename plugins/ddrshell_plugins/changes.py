from collections.abc import Iterator

from ddrshell.api import Record, Session, record
from ddrshell.reports.changes import transition
from ddrshell.text import counted


def run(session: Session) -> Iterator[Record]:
    """List what !set has changed, and the snapshots.

    Example:
        !changes
    """
    yield from transition(session, [])
    for name, changes in session.history.snapshots.items():
        yield record("snapshot", f"Snapshot {name}: {counted(len(changes), 'change')}", name=name, changes=len(changes))
