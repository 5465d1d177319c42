"""How an edge of the wait graph reads."""

from collections.abc import Callable

from ddrshell.api import Awaited, JavaObject, JavaThread, Session, frame_text, telling_frame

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
        return f"{text}, {held_words(wait)} {' and '.join(map(name, wait.holders[:3]))}"
    return f"{text}, whose task is queued" if wait.what == "future" else text


def place_of(session: Session, thread: JavaThread) -> str:
    frame = telling_frame(session.frames(thread))
    return frame_text(frame) if frame else "no Java frame"
