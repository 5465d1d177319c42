from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Damaged, Record, Session, Value
from ddrshell.reports.element import DEFAULT_ELEMENTS, ElementReport
from ddrshell.reports.places import place_of


def run(
    session: Session,
    expression: Annotated[Value, "an object: a path, a class, a compressed reference, or an address in one"],
    *,
    range_: Annotated[str | None, f"the array elements to show, as FIRST..LAST (default: {DEFAULT_ELEMENTS})"] = None,
    reach: Annotated[bool, "add what the whole heap tells: live or not, retained size, referencing threads"] = False,
) -> Iterator[Record]:
    """Show an object: its class, fields, contents and monitor.

    Every field is listed with the class that declares it. A class shows its static fields, an array its elements, a
    String its text, a box its value, and an inner object its enclosing instance. An address inside an object names
    the object and the field, which takes a walk of the heap.

    Example:
        !elementinfo java.lang.System.out
        !elementinfo java.lang.Integer$IntegerCache.cache --range 128..131
        !elementinfo java.lang.Thread
        !elementinfo --reach java.lang.System.props
    """
    try:
        found, part = expression.as_object(session.vm), None
    except Damaged:
        place = place_of(session, expression.as_address()) if expression.is_typed_number else None
        if place is None:
            raise
        found, part = place
    report = ElementReport(session, found)
    if expression.is_typed_number:
        report.add_origin(expression.as_address(), part)
    report.add_contents(range_)
    if reach:
        from ddrshell.reports.retention import add_reach

        add_reach(report, session, found)
    yield report.record()
