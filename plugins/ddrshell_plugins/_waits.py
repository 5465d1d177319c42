"""What commands on waits have in common."""

from collections.abc import Iterator

from ddrshell.api import JavaThread, Record, Service, Session, caveat, counted, frame_text
from ddrshell.internal import relevant_frame


def place_of(session: Session, thread: JavaThread) -> str:
    """Return the frame that says most of what a thread is doing."""
    frame = relevant_frame(session.frames(thread))
    return frame_text(frame) if frame else "no Java frame"


def monitor_caveats(session: Session) -> Iterator[Record]:
    """Yield what was not examined, as the dump has no monitors or its writer left something out."""
    yield from map(caveat, session.locks.omissions())
    if reason := session.missing(Service.MONITORS):
        blocked = sum(thread.state == "BLOCKED" for thread in session.threads())
        waiting = f", and {counted(blocked, 'thread')} BLOCKED on one may be deadlocked" if blocked else ""
        yield caveat(f"Monitors, joins and class initialisation were not examined{waiting}: {reason}.")
