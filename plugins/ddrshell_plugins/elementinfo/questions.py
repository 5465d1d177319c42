"""Short answers about one object."""

from collections.abc import Iterator
from typing import Any

from ddrshell.api import (
    Fields,
    FindingFields,
    JavaClass,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Session,
    ShellError,
    class_link,
    counted,
    note,
    object_link,
    record,
    summary,
    thread_text,
)
from ddrshell.internal import is_subtype, loader_name, threads_text

SHOWN_SLOTS = 12
VERDICTS = {True: "yes", False: "no", None: "unknown"}
ABILITIES = {True: "can", False: "cannot", None: "may or may not be able to"}
PRIMITIVES = ("boolean", "byte", "char", "short", "int", "long", "float", "double", "void")


class Answer(Fields, kind="answer"):
    question: str
    address: JavaObject
    answer: bool | None
    reason: str
    type: str | None = None  # --instanceof
    target: JavaObject | None = None  # --refers-to, with the next two
    via: list[dict[str, Any]] | None = None
    count: int | None = None
    thread: JavaThread | None = None  # --can-lock, with the next two
    lock: str | None = None
    kept_out_by: list[JavaThread] | None = None
    findings: int | None = None  # --check


def answer(question: str, obj: JavaObject, verdict: bool | None, reason: str, **details: Any) -> Record:
    fields = Answer(question=question, address=obj, answer=verdict, reason=reason, **details)
    return record(fields, f"{VERDICTS[verdict]}: {reason}")


def check_records(session: Session, obj: JavaObject) -> Iterator[Record]:
    checked = list(session.heap.check_object(obj))
    flawed, whole = [part for part in checked if part.flaws], all(part.whole for part in checked)
    total = sum(len(part.flaws) for part in flawed)
    for part in flawed:
        for flaw in part.flaws:
            value = flaw.words(obj)
            title = f"{part.name}: {flaw.message}"
            where: dict[str, Any] = {"object": obj, "part": part.name, "address": Pointer(flaw.address)}
            fields = FindingFields(cause="damaged_object", summary=title, message=flaw.message, value=value, **where)
            yield record(fields, [title, f"  {flaw.address:#x} holds {value}"] if value else title)
    if flawed:
        most = "at least " if any(part.is_cut_short for part in flawed) else ""
        reason = f"{most}{counted(total, 'finding')}, in its {' and '.join(part.name for part in flawed)}"
    else:
        reason = "its header, class, size, references and lock agree" if whole else "no finding in what could be read"
    yield answer("check", obj, False if flawed else whole or None, reason, findings=total)
    if any(part.name == "references" for part in flawed):
        yield note("Garbage may refer to anything; --reach tells whether this object is live.")


def instanceof_answer(session: Session, obj: JavaObject, type_text: str) -> Record:
    """Answer --instanceof. The VM may never have made an array type, so it is compared dimension by dimension."""
    base, dimensions = type_text.strip(), 0
    while base.endswith("[]"):
        base, dimensions = base.removesuffix("[]").rstrip(), dimensions + 1
    own = obj.java_class
    if base in PRIMITIVES:
        if not dimensions:
            raise ShellError(f"no object is an instance of the primitive type {base}; try its box, or {base}[]")
        name = base + "[]" * dimensions
        verdict, detail = own.name == name, ""
    else:
        wanted = session.class_of(base)
        name, element = wanted.name + "[]" * dimensions, _element_class(own, dimensions)
        verdict = element is not None and is_subtype(element, wanted)
        if element is not None and not verdict and wanted.may_be_interface:
            reason = f"{own.name} does not extend {name}, and the dump does not record interfaces"
            return answer("instanceof", obj, None, reason, type=name)
        detail = _namesake(session, element, wanted) if element and not verdict else ""
        if verdict and not own.is_array and own is not wanted:
            reason = f"{own.name} {'implements' if wanted.is_interface else 'extends'} {name}"
            return answer("instanceof", obj, True, reason, type=name)
    reason = f"{own.name} is {'' if verdict else 'not '}a subtype of {name}{detail}"
    if verdict and own.name == name:
        reason = f"its class is {name}"
    return answer("instanceof", obj, verdict, reason, type=name)


def _element_class(java_class: JavaClass, dimensions: int) -> JavaClass | None:
    for _ in range(dimensions):
        if java_class.component is None:
            return None
        java_class = java_class.component
    return java_class


def _namesake(session: Session, own: JavaClass, wanted: JavaClass) -> str:
    """Return a remark if a supertype has the wanted name but another loader, or else nothing."""
    for other in own.supertypes():
        if other.name == wanted.name:
            loader = loader_name(session.loader_of(other))
            return f", but of the one that another loader defined, {loader}  {class_link(other)}"
    return ""


def refers_to_answer(session: Session, obj: JavaObject, target: JavaObject) -> Record:
    with session.problems.watched() as unread:
        slots = session.heap.slots_referring(obj, target)
    what = f"{summary(target)}  {object_link(target.address)}"
    if slots.total:
        more = f" and {slots.total - SHOWN_SLOTS:,} more" if slots.total > SHOWN_SLOTS else ""
        labels = ", ".join(label for label, _ in slots.first[:SHOWN_SLOTS])
        reason = f"{labels}{more} {'refers' if slots.total == 1 else 'refer'} to {what}"
    else:
        part = "element" if obj.java_class.is_array else "field"
        reason = f"no {part}{' that could be read' if unread else ''} refers to {what}"
    verdict = None if unread and not slots.total else slots.total > 0
    via = [{"name": label, "slot": Pointer(address)} for label, address in slots.first]
    return answer("refers_to", obj, verdict, reason, target=target, via=via, count=slots.total)


def can_lock_answers(session: Session, obj: JavaObject, thread: JavaThread) -> Iterator[Record]:
    for lock, verdict, reason, obstacles in session.locks.can_take(thread, obj):
        names = threads_text(obstacles, session.scope)
        text = f"{thread_text(thread)} {ABILITIES[verdict]} take the {lock}: {reason} {names}".rstrip()
        yield answer("can_lock", obj, verdict, text, thread=thread, lock=lock, kept_out_by=list(obstacles))
