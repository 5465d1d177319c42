from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Damaged, JavaObject, JavaThread, Record, Session, ShellError, Value

from . import questions
from .report import SHOWN_ELEMENTS, ElementReport


def run(
    session: Session,
    expression: Annotated[Value, "an object: a path, a class, a compressed reference, or an address in one"],
    *,
    range_: Annotated[
        str | None, f"the array elements to show, as FIRST..LAST (default: 0..{SHOWN_ELEMENTS - 1})"
    ] = None,
    reach: Annotated[bool, "add what the whole heap tells: live or not, retained size, referencing threads"] = False,
    instanceof: Annotated[str | None, "ask whether it is of this class, interface or array type"] = None,
    refers_to: Annotated[JavaObject | None, "ask which of its fields or elements refer to this object"] = None,
    can_lock: Annotated[JavaThread | None, "ask whether this thread could lock it without waiting"] = None,
    check: Annotated[bool, "ask whether its header, class, size, references and lock agree"] = False,
) -> Iterator[Record]:
    """Show an object: its class, fields, contents and monitor.

    Every field is listed with the class that declares it. A class shows its static fields, an array its elements, a
    String its text, a box its value, and an inner object its enclosing instance. An address inside an object names
    the object and the field, which takes a walk of the heap. A plugin's view of the class comes last.

    A question gets a short answer in place of the report. For a java.util.concurrent lock, --can-lock is about that
    lock and not its monitor.

    Example:
        !elementinfo java.lang.System.out
        !elementinfo java.lang.Integer$IntegerCache.cache --range 128..131
        !elementinfo java.lang.Thread
        !elementinfo --reach java.lang.System.out
        !elementinfo java.lang.System.out --instanceof java.io.Closeable
        !elementinfo java.lang.System --refers-to java.lang.System.out
        !elementinfo java.lang.System.out --can-lock main
        !elementinfo java.lang.System.out --check
    """
    asks = instanceof is not None or refers_to is not None or can_lock is not None or check
    if asks and (reach or range_ is not None):
        raise ShellError(f"{'--reach' if reach else '--range'} belongs to the report, which a question replaces")
    try:
        obj, part = session.object_of(expression), None
    except Damaged:
        if not expression.is_typed_number:
            raise
        address = expression.as_address()
        # A check is of the header at that very address.
        place = (session.wrap(address), None) if check else session.heap.place_of(address)
        if place is None:
            raise
        obj, part = place
    if asks:
        if check:
            yield from questions.check_records(session, obj)
        if instanceof is not None:
            yield questions.instanceof_answer(session, obj, instanceof)
        if refers_to is not None:
            yield questions.refers_to_answer(session, obj, refers_to)
        if can_lock is not None:
            yield from questions.can_lock_answers(session, obj, can_lock)
        return
    report = ElementReport(session, obj)
    if expression.is_typed_number:
        report.add_origin(expression.as_address(), part)
    report.add_contents(range_)
    if reach:
        report.add_reach()
    report.add_views()
    yield report.record()
