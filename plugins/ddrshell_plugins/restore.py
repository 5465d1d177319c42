from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, ShellError

from ._changes import transition


def run(session: Session, name: Annotated[str, "a name that !snapshot gave"]) -> Iterator[Record]:
    """Go back, or forward, to a snapshot's changes.

    Example:
        !restore before
    """
    snapshots, earlier = session.history.snapshots, session.changes
    if name not in snapshots:
        raise ShellError(f"there is no snapshot '{name}'; {', '.join(snapshots) or 'none'} can be restored")
    session.alter(snapshots[name])
    yield from transition(session, earlier)
