"""Objects that read as values, as lines and for JSON."""

from collections.abc import Iterator
from typing import Any

from ddrshell.api import JavaObject, Session, object_link, readable, thread_text
from ddrshell.internal import Pairs

from .containers import SHOWN_CHARACTERS, lines_of

LONGEST = 1 << 20


def readable_form(session: Session, obj: JavaObject, limit: int | None) -> tuple[list[str], Any] | None:
    """Return the lines and the JSON form of an object that reads as a value, or None for any other."""
    if obj.java_class.extends("java.lang.Throwable"):
        lines = list(_stack_trace(session, obj))
        return lines, "\n".join(lines)
    if obj.java_class.extends("java.lang.ThreadLocal"):
        return _thread_local(session, obj, limit)
    text = session.problems.attempt(f"the value of {obj.address:#x}", lambda: readable(obj, LONGEST + 1))
    if text is None:
        return None
    if len(text) > LONGEST:
        session.problems.report(f"only the first {LONGEST:,} characters of {obj.address:#x} were read", obj.address)
    is_cut = limit is not None and len(text) > SHOWN_CHARACTERS
    return [f"{text[:SHOWN_CHARACTERS]}... (--all shows the rest)" if is_cut else text], text[:LONGEST]


def with_readable(session: Session, value: Any) -> Any:
    """Return plain data with Java's own text in place of value objects, or None if that changes nothing."""
    changed = False

    def converted(data: Any) -> Any:
        nonlocal changed
        if isinstance(data, JavaObject):
            with session.problems.held_back(), session.problems.guard("a member"):  # `value` has its address.
                if (text := readable(data, SHOWN_CHARACTERS + 1)) is not None and len(text) <= SHOWN_CHARACTERS:
                    changed = True
                    return text
        if isinstance(data, Pairs):
            changed = True
            return [[converted(key), converted(item)] for key, item in data.entries]
        if isinstance(data, dict):
            return {key: converted(item) for key, item in data.items()}
        return [converted(item) for item in data] if isinstance(data, list) else data

    form = converted(value)
    return form if changed else None


def _stack_trace(session: Session, obj: JavaObject) -> Iterator[str]:
    for throwable, relation, depth, text, frames, shared, is_repeat in session.thrown(obj):
        indent, title = "    " * depth, f"[CIRCULAR REFERENCE: {text}]" if is_repeat else text
        yield f"{indent}{relation}: {title}" if relation else title
        if frames is None:
            yield f"{indent}    (its frames cannot be read from this dump)  {object_link(throwable.address)}"
        else:
            yield from (f"{indent}    at {place}" for place in frames[: len(frames) - shared])
            if shared:
                yield f"{indent}    ... {shared} more"


def _thread_local(session: Session, obj: JavaObject, limit: int | None) -> tuple[list[str], Any]:
    values = {thread: session.plain_start(value)[0] for thread, value in session.thread_local(obj).items()}
    lines = []
    for thread, value in list(values.items())[:limit]:
        first, *rest = lines_of(value, limit)
        lines += [f"{thread_text(thread)}: {first}", *rest]
    if limit is not None and len(values) > limit:
        lines.append(f"... {len(values) - limit:,} more (--all shows them)")
    forms = [{"thread": thread, "value": with_readable(session, value) or value} for thread, value in values.items()]
    return lines or [f"No thread has a value of it{session.problems.among('threads')}."], forms
