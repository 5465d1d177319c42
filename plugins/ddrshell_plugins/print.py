from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import JavaClass, JavaObject, Pointer, Record, Session, Value, record
from ddrshell.describe import object_text, value_text
from ddrshell.errors import Damaged
from ddrshell.expressions.natives import REFERENCES
from ddrshell.jvm.values import Pairs, PlainValues
from ddrshell.reports.structures import StructureReport
from ddrshell.text import quoted

SHOWN_ITEMS, SHOWN_CHARACTERS, WIDTH = 100, 2000, 78
Line = tuple[int, str]  # depth, text


def run(
    session: Session,
    expression: Annotated[Value, "a field, an element, an object or a number"],
    *,
    all_: Annotated[bool, f"show more than {SHOWN_ITEMS} items of each list, and long text whole"] = False,
) -> Iterator[Record]:
    """Show just the value of an expression.

    A box gives its number, a String its text and an enum its name. Arrays and the standard collections and maps give
    their contents. Any other object gives its address. A number is read as an object if one is there.

    Example:
        !print java.lang.Integer.MAX_VALUE
        !print java.lang.Integer$IntegerCache.cache[130]
        !print 0x7f00+0x20
    """
    content = expression.content
    if expression.variable and expression.variable.shape.kind not in REFERENCES:
        reading = StructureReport(session).read(expression.variable)
        yield record("value", str(reading), **reading.fields(), address=reading.link, slot=None, truncated=False)
        return
    if isinstance(content, JavaClass) or (expression.is_typed_number and _is_address(session, expression)):
        content = expression.as_object(session.vm)
    values = PlainValues(session.problems)
    value = values.of(content) if not isinstance(content, str) or expression.slot else content
    lines = ["  " * depth + text for depth, text in _lines(value, None if all_ else SHOWN_ITEMS)]
    if expression.is_typed_number and isinstance(content, int):
        lines = [f"{content} ({content:#x})"]
    if values.truncated:
        lines.append("This is only the start of the value; '!elementinfo --range' reads any part of an array.")
    address = content if isinstance(content, JavaObject) else None
    slot = expression.slot and Pointer(expression.slot.address)
    yield record("value", lines, value=value, address=address, slot=slot, truncated=values.truncated)


def _is_address(session: Session, expression: Value) -> bool:
    """A small or decimal number is arithmetic; one written as an address must be an object, or the command fails."""
    if not session.has_dump or expression.text.endswith(".length") or expression.as_integer() <= 0xFFFF:
        return False
    try:
        expression.as_object(session.vm)
    except Damaged:
        return expression.text.isalnum() and expression.text != str(expression.content)
    return True


def _lines(value: Any, limit: int | None) -> list[Line]:
    """A container stands on one line if it fits, and otherwise has an item on each."""
    if type(value) is str:
        return [(0, quoted(value, limit and SHOWN_CHARACTERS))]
    if not isinstance(value, list | dict | Pairs):
        return [(0, object_text(value) if isinstance(value, JavaObject) else value_text(value))]
    if isinstance(value, list):
        (opening, closing), size, parts = "[]", len(value), [_lines(item, limit) for item in value[:limit]]
    else:
        entries = value.entries if isinstance(value, Pairs) else list(value.items())
        (opening, closing), size, parts = "{}", len(entries), [_entry(*entry, limit) for entry in entries[:limit]]
    if size > len(parts):
        parts.append([(0, f"... {size - len(parts):,} more (--all shows them)")])
    if all(len(part) == 1 and "!elementinfo" not in part[0][1] for part in parts):
        texts = [part[0][1] for part in parts]
        if len(flat := opening + ", ".join(texts) + closing) <= WIDTH:
            return [(0, flat)]
        if isinstance(value, list):
            return [(0, opening), *((1, line) for line in _filled(texts)), (0, closing)]
    return [(0, opening), *((depth + 1, text) for part in parts for depth, text in part), (0, closing)]


def _entry(key: Any, value: Any, limit: int | None) -> list[Line]:
    (*before, (depth, last)), ((_, first), *after) = _lines(key, limit), _lines(value, limit)
    return [*before, (depth, f"{last}{' ' if isinstance(key, JavaObject) else ''}: {first}"), *after]


def _filled(texts: list[str]) -> Iterator[str]:
    line = texts[0]
    for text in texts[1:]:
        if len(line) + len(text) + 4 > WIDTH:
            yield f"{line},"
            line = text
        else:
            line += f", {text}"
    yield line
