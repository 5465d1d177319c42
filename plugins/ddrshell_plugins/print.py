from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import (
    Damaged,
    Entries,
    Fields,
    Items,
    JavaClass,
    JavaObject,
    Pairs,
    Pointer,
    Record,
    Session,
    ShellError,
    Unsupported,
    Value,
    c_reading,
    object_text,
    quoted,
    record,
    size_of,
    value_text,
)

SHOWN_ITEMS, SHOWN_CHARACTERS, WIDTH = 100, 2000, 78
SHOWN_BY_ALL, PIPED_ITEMS = 50_000, 10_000_000
Line = tuple[int, str]  # depth, text


class JavaValueFields(Fields, kind="value"):
    value: Any
    address: JavaObject | None
    slot: Pointer | None
    truncated: bool
    length: int | None  # of a collection that is truncated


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
    if reading := c_reading(session, expression):
        link = str(reading.link) if reading.link else None
        fields = CValue(value=reading.value, address=reading.link, text=reading.text, names=reading.names, link=link)
        yield record(fields, str(reading))
        return
    if isinstance(content, JavaClass) or (expression.is_typed_number and _is_address(session, expression)):
        content = session.object_of(expression)
    whole = session.scope.every_line
    if whole and isinstance(content, JavaObject) and (size := size_of(content) or 0) > PIPED_ITEMS:
        raise ShellError(
            f"{expression.text} has {size:,} items, and a pipe or a file takes at most {PIPED_ITEMS:,}; "
            "'!elementinfo --range' reads any part of an array"
        )
    is_literal = isinstance(content, str) and not expression.slot
    limit = session.scope.text_limit(SHOWN_ITEMS, all_)
    wanted = limit if session.scope.only_text else None
    value, truncated = (content, False) if is_literal else session.plain_start(content, whole, wanted)
    lines = ["  " * depth + text for depth, text in _lines(value, limit)]
    if expression.is_typed_number and isinstance(content, int):
        lines = [f"{content} ({content:#x})"]
    if truncated:
        if whole and not session.problems.partial:
            session.problems.report(f"{expression.text} is too large, so only its start was read")
        lines.append("This is only the start of the value; '!elementinfo --range' reads any part of an array.")
    address = content if isinstance(content, JavaObject) else None
    slot = expression.slot and Pointer(expression.slot.address)
    length = value.total if isinstance(value, Items | Entries | Pairs) and truncated else None
    yield record(JavaValueFields(value=value, address=address, slot=slot, truncated=truncated, length=length), lines)


def _is_address(session: Session, expression: Value) -> bool:
    """A small or decimal number is arithmetic; one written as an address must be an object, or the command fails."""
    if not session.has_dump or expression.text.endswith(".length") or expression.as_integer() <= 0xFFFF:
        return False
    try:
        session.object_of(expression)
    except (Damaged, Unsupported):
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
    total = value.total if isinstance(value, Items | Entries | Pairs) else size
    if total != len(parts):
        parts.append([(0, _rest(len(parts), size, total, len(parts) == limit))])
    if all(len(part) == 1 and "!elementinfo" not in part[0][1] for part in parts):
        texts = [part[0][1] for part in parts]
        if len(flat := opening + ", ".join(texts) + closing) <= WIDTH:
            return [(0, flat)]
        if isinstance(value, list):
            return [(0, opening), *((1, line) for line in _filled(texts)), (0, closing)]
    return [(0, opening), *((depth + 1, text) for part in parts for depth, text in part), (0, closing)]


def _rest(shown: int, read: int, total: int | None, is_limited: bool) -> str:
    if total == read or (total is not None and is_limited and shown < total <= SHOWN_BY_ALL):
        return f"... {total - shown:,} more (--all shows them)"
    if total is None or total < shown:
        return (
            f"... more than {read - shown:,} more" if read > shown else "... more" + " (--all shows more)" * is_limited
        )
    return f"... {total - shown:,} more"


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
