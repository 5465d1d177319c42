from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session
from ddrshell.reports.element import DEFAULT_ELEMENTS, ElementReport


def run(
    session: Session,
    expression: Annotated[JavaObject, "an object: a path, a class, an address or a compressed reference"],
    *,
    range_: Annotated[str | None, f"the array elements to show, as FIRST..LAST (default: {DEFAULT_ELEMENTS})"] = None,
) -> Iterator[Record]:
    """Show an object: its class, fields, contents and monitor.

    Every field is listed with the class that declares it. A class shows its static fields, an array its elements, a
    String its text, a box its value, and an inner object its enclosing instance.

    Example:
        !elementinfo java.lang.System.out
        !elementinfo java.lang.Integer$IntegerCache.cache --range 128..131
        !elementinfo java.lang.Thread
    """
    report = ElementReport(session, expression)
    report.add_contents(range_)
    yield report.record()
