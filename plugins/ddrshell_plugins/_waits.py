"""What commands on waits have in common."""

from collections.abc import Iterator

from ddrshell.api import (
    Fields,
    JavaThread,
    Record,
    Service,
    Session,
    caveat,
    counted,
    frame_text,
    heading,
    record,
    thread_link,
    thread_text,
)
from ddrshell.internal import relevant_frame


class WorldStopFields(Fields, kind="world_stop"):
    name: str
    reached: bool
    requester: str | None
    reason: str | None
    unanswered: list[JavaThread]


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


def world_stop_records(session: Session) -> Iterator[Record]:
    with session.problems.guard("whether the VM is stopping its threads"):
        if stop := session.locks.world_stop():
            status = "held" if stop.reached else "requested, not yet reached"
            lines = [f"{stop.name[0].upper()}{stop.name[1:]}: {status}"]
            lines += [f"  {label} {text}" for label, text in (("by", stop.requester), ("for", stop.reason)) if text]
            for thread in stop.unanswered:
                lines += thread_lines(session, thread, "not answered by ")
            facts = {name: getattr(stop, name) for name in ("name", "reached", "requester", "reason")}
            yield from (record(WorldStopFields(**facts, unanswered=list(stop.unanswered)), lines), heading())


def thread_lines(session: Session, thread: JavaThread, prefix: str = "") -> list[str]:
    return [f"  {prefix}{thread_text(thread)}  {thread_link(thread)}", *where_lines(session, thread, "    ")]


def where_lines(session: Session, thread: JavaThread, indent: str) -> list[str]:
    frame = relevant_frame(session.frames(thread))
    return [f"{indent}at {frame_text(frame)}"] if frame else []
