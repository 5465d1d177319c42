"""Short answers about one object."""

from collections.abc import Iterator
from typing import Any

from ddrshell.describe import class_link, loader_name, object_link, summary, thread_text, threads_text
from ddrshell.errors import ShellError
from ddrshell.jvm.admission import admissions
from ddrshell.jvm.classes import INTERFACE, JavaClass
from ddrshell.jvm.locking import Locking
from ddrshell.jvm.names import PRIMITIVES
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.subtypes import is_subtype
from ddrshell.jvm.threads import JavaThread
from ddrshell.records import Pointer, Record, record
from ddrshell.reports.element_references import referring_slots
from ddrshell.session import Session

SHOWN_SLOTS = 12


def answer(question: str, found: JavaObject, verdict: bool | None, reason: str, **fields: Any) -> Record:
    word = "unknown" if verdict is None else "yes" if verdict else "no"
    fields = {"question": question, "address": found, "answer": verdict, "reason": reason, **fields}
    return record("answer", f"{word}: {reason}", **fields)


def instanceof_answer(session: Session, found: JavaObject, type_text: str) -> Record:
    """The type may be an array class that the VM never had to make, so it is compared dimension by dimension."""
    base, dimensions = type_text.strip(), 0
    while base.endswith("[]"):
        base, dimensions = base.removesuffix("[]").rstrip(), dimensions + 1
    own = found.java_class
    if base in PRIMITIVES.values():
        if not dimensions:
            raise ShellError(f"no object is an instance of the primitive type {base}; try its box, or {base}[]")
        name = base + "[]" * dimensions
        verdict, detail = own.name == name, ""
    else:
        wanted = session.evaluate(base).as_class(session.vm)
        name, element = wanted.name + "[]" * dimensions, _element_class(own, dimensions)
        verdict = element is not None and is_subtype(element, wanted)
        detail = _namesake(session, element, wanted) if element and not verdict else ""
        if verdict and not own.is_array and own is not wanted:
            reason = f"{own.name} {'implements' if wanted.modifiers & INTERFACE else 'extends'} {name}"
            return answer("instanceof", found, True, reason, type=name)
    reason = f"{own.name} is {'' if verdict else 'not '}a subtype of {name}{detail}"
    return answer(
        "instanceof", found, verdict, f"its class is {name}" if verdict and own.name == name else reason, type=name
    )


def _element_class(java_class: JavaClass, dimensions: int) -> JavaClass | None:
    for _ in range(dimensions):
        if java_class.component is None:
            return None
        java_class = java_class.component
    return java_class


def _namesake(session: Session, own: JavaClass, wanted: JavaClass) -> str:
    for other in own.supertypes():
        if other.name == wanted.name:
            loader = loader_name(session.vm.objects, other.loader)
            return f", but of the one that another loader defined, {loader}  {class_link(other)}"
    return ""


def refers_to_answer(session: Session, found: JavaObject, target: JavaObject) -> Record:
    with session.problems.watched() as unread:
        slots = referring_slots(session, found, target.address)
    listed = slots.first
    what = f"{summary(target)}  {object_link(target.address)}"
    if slots.total:
        more = f" and {slots.total - SHOWN_SLOTS:,} more" if slots.total > SHOWN_SLOTS else ""
        labels = ", ".join(label for label, _ in listed[:SHOWN_SLOTS])
        reason = f"{labels}{more} refer{'s' * (slots.total == 1)} to {what}"
    else:
        part = "element" if found.java_class.is_array else "field"
        reason = f"no {part}{' that could be read' if unread else ''} refers to {what}"
    verdict = True if slots.total else None if unread else False
    via = [{"name": label, "slot": Pointer(address)} for label, address in listed]
    return answer("refers_to", found, verdict, reason, target=target, via=via, count=slots.total)


def can_lock_answers(session: Session, found: JavaObject, thread: JavaThread) -> Iterator[Record]:
    for lock, verdict, reason, obstacles in admissions(session.service(Locking), found, thread):
        can = "may or may not be able to" if verdict is None else "can" if verdict else "cannot"
        names = threads_text(obstacles, session.scope)
        text = f"{thread_text(thread)} {can} take the {lock}: {reason} {names}".rstrip()
        yield answer("can_lock", found, verdict, text, thread=thread, lock=lock, kept_out_by=list(obstacles))
