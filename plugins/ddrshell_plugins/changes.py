from collections.abc import Iterator
from itertools import starmap

from ddrshell.api import Record, Session

from ._changes import snapshot_record, transition


def run(session: Session) -> Iterator[Record]:
    """List what !set has changed, and the snapshots.

    Example:
        !changes
    """
    yield from transition(session, [])
    yield from starmap(snapshot_record, session.history.snapshots.items())
