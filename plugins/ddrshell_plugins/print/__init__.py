from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from ddrshell.api import (
    Damaged,
    Fields,
    JavaClass,
    JavaObject,
    Pointer,
    Record,
    Session,
    ShellError,
    Unsupported,
    Value,
    record,
)
from ddrshell.internal import Entries, Items, Pairs, c_reading, stated_size

from .containers import lines_of
from .raw_bytes import as_text, saved
from .readable_forms import readable_form, with_readable

SHOWN_ITEMS = 100
PIPED_ITEMS = 10_000_000  # More would not fit in memory as plain data.


class JavaValueFields(Fields, kind="value"):
    value: Any
    address: JavaObject | None
    slot: Pointer | None
    truncated: bool
    length: int | None  # of a collection that is truncated
    readable: Any = None  # `value` with Java's own text in place of addresses, if that differs


class CValue(Fields, kind="value"):
    value: Any
    address: Pointer | None
    text: str | None
    names: list[str]
    link: str | None
    slot: None = None
    truncated: bool = False


def run(
    session: Session,
    expression: Annotated[Value, "a field, an element, an object or a number"],
    *,
    all_: Annotated[bool, f"show more than {SHOWN_ITEMS} items of each list, and long text whole"] = False,
    text: Annotated[bool, "show the bytes of a byte[], a ByteBuffer or a stream as UTF-8, or a char[] as text"] = False,
    save: Annotated[Path | None, "write those bytes to a file"] = None,
    overwrite: Annotated[bool, "replace that file if it exists"] = False,
) -> Iterator[Record]:
    """Show just the value of an expression.

    A box gives its number, a String its text and an enum its name. Arrays and the standard collections and maps give
    their contents. The class library's numbers, times, atomics, builders, files and addresses read as Java prints them,
    a Throwable with its stack trace and causes, and a ThreadLocal as each thread's value. The collections and values of
    Scala, Kotlin, Clojure, Groovy, Guava, Caffeine and Netty are read too. Any other object gives its address. A number
    is read as an object if one is there. After a pipe, a path goes on from each object.

    Example:
        !print java.lang.Integer.MAX_VALUE
        !print java.lang.Integer$IntegerCache.cache[130]
        !print 0x7f00+0x20
        !instances java.lang.Thread --live | !print .name
    """
    if text or save:
        obj = session.object_of(expression)
        yield saved(session, obj, save, overwrite) if save else as_text(session, obj, all_)
        return
    content = expression.content
    if reading := c_reading(session, expression):
        link = str(reading.link) if reading.link else None
        c_value = CValue(value=reading.value, address=reading.link, text=reading.text, names=reading.names, link=link)
        yield record(c_value, str(reading))
        return
    if isinstance(content, JavaClass) or (expression.is_typed_number and _is_address(session, expression)):
        content = session.object_of(expression)
    whole = session.scope.every_line
    if whole and isinstance(content, JavaObject) and (size := stated_size(content) or 0) > PIPED_ITEMS:
        raise ShellError(
            f"{expression.text} has {size:,} items, and a pipe or a file takes at most {PIPED_ITEMS:,}; "
            "'!elementinfo --range' reads any part of an array"
        )
    is_literal = isinstance(content, str) and not expression.is_stored
    limit = session.scope.text_limit(SHOWN_ITEMS, all_)
    wanted = limit if session.scope.only_text else None
    value, truncated = (content, False) if is_literal else session.plain_start(content, whole, wanted)
    lines, form = lines_of(value, limit), with_readable(session, value) if wanted is None else None
    if isinstance(value, JavaObject) and (shown := readable_form(session, value, limit)):
        lines, form = shown
    if expression.is_typed_number and isinstance(content, int):
        lines = [f"{content} ({content:#x})"]
    if truncated:
        if whole and not session.problems.partial:
            session.problems.report(f"{expression.text} is too large, so only its start was read")
        lines.append("This is only the start of the value; '!elementinfo --range' reads any part of an array.")
    address = content if isinstance(content, JavaObject) else None
    slot = expression.slot and Pointer(expression.slot.address)
    length = value.total if isinstance(value, Items | Entries | Pairs) and truncated else None
    fields = JavaValueFields(value=value, address=address, slot=slot, truncated=truncated, length=length, readable=form)
    yield record(fields, lines)


def _is_address(session: Session, expression: Value) -> bool:
    """Return whether a typed number means an object. One written as an address does, even if none is there."""
    if not session.has_dump or expression.text.endswith(".length") or expression.as_integer() <= 0xFFFF:
        return False
    try:
        session.object_of(expression)
    except (Damaged, Unsupported):
        return expression.text.isalnum() and expression.text != str(expression.content)
    return True
