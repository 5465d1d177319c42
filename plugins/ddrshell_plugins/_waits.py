"""How an edge of the wait graph reads."""

from collections.abc import Callable, Iterator

from ddrshell.api import Awaited, JavaObject, JavaThread, Record, Session, caveat, counted, frame_text, telling_frame

SHOWN_HOLDERS = 3
HOLDERS = {"turn": "kept for", "class": "being initialised by", "thread": "which is", "future": "being computed by"}


def wanted_words(wait: Awaited) -> str:
    words = {
        "class": "waiting for",
        "thread": "joining",
        "future": "waiting for",
        "carrier": "waiting for a carrier of",
    }
    return words.get(wait.what, f"{wait.relation} on")


def held_words(wait: Awaited) -> str:
    return HOLDERS.get(wait.what, "held for reading by" if wait.readers else "held by")


def wait_sentence(
    thread: JavaThread, wait: Awaited, name: Callable[[JavaThread], str], describe: Callable[[JavaObject], str]
) -> str:
    if wait.what == "thread" and wait.owner:
        return f"{name(thread)} is joining {name(wait.owner)}"
    text = f"{name(thread)} is {wanted_words(wait)} {describe(wait.lock)}"
    if wait.holders:
        others = [f"{len(wait.holders) - SHOWN_HOLDERS:,} more"] if len(wait.holders) > SHOWN_HOLDERS else []
        return f"{text}, {held_words(wait)} {' and '.join([*map(name, wait.holders[:SHOWN_HOLDERS]), *others])}"
    return f"{text}, whose task is queued" if wait.what == "future" else text


def place_of(session: Session, thread: JavaThread) -> str:
    frame = telling_frame(session.frames(thread))
    return frame_text(frame) if frame else "no Java frame"


def monitor_caveats(session: Session) -> Iterator[Record]:
    """For a dump that has no monitors."""
    if reason := session.locks.unrecorded:
        blocked = sum(thread.state == "BLOCKED" for thread in session.threads())
        waiting = f", and {counted(blocked, 'thread')} BLOCKED on one may be deadlocked" if blocked else ""
        yield caveat(f"Monitors, joins and class initialisation were not examined{waiting}: {reason}.")
