from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaObject,
    Record,
    Session,
    caveat,
    counted,
    note,
    object_text,
    omitted,
    record,
    row,
    string_text,
)
from ddrshell.internal import string_length

ROWS = 25


class DuplicateFields(Fields, kind="duplicate"):
    address: JavaObject
    text: str
    length: int
    copies: int
    wasted: int


class StringFields(Fields, kind="string"):
    address: JavaObject
    text: str
    length: int


def run(
    session: Session,
    pattern: Annotated[str | None, "part of the text, in any case; with * as a wildcard, the whole of it"] = None,
    *,
    duplicates: Annotated[bool, "group equal texts; the default if there is no pattern"] = False,
    live: Annotated[bool, "only strongly reachable Strings"] = False,
    all_: Annotated[bool, f"every row, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """Search the heap's Strings, or list the duplicates that waste the most.

    The waste is what would be freed if one String served for all the copies. Strings that already share an array
    waste only their own few bytes.

    Example:
        !strings
        !strings --live --duplicates java.*
        !strings *.jar --all
    """
    strings, limit = session.heap.strings(pattern, live), session.scope.row_limit(ROWS, all_)
    among = (f"{len(strings.matches):,} of " if pattern else "") + counted(strings.searched, "String")
    if duplicates or pattern is None:
        texts, waste = strings.duplicates()
        for example, copies, wasted in texts[:limit]:
            text, length = string_text(example), string_length(example)
            fields = DuplicateFields(address=example, text=text, length=length, copies=copies, wasted=wasted)
            yield row(fields, {"copies": copies, "wasted": wasted, "example": object_text(example)})
        rows = len(texts)
        total = f"{counted(waste, 'byte')} wasted on {counted(rows, 'repeated text')} in {among}"
    else:
        for obj in strings.matches[:limit]:
            yield record(StringFields(address=obj, text=string_text(obj), length=string_length(obj)), object_text(obj))
        rows, total = len(strings.matches), among
    yield from omitted(rows, limit)
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {total}.")
    yield note(session.heap.coverage(live))
    if strings.unreadable:
        why = "half-built or damaged" if live else "garbage may outlive its array; '!heapcheck' finds damage"
        yield caveat(f"Left out, with no text to read: {counted(strings.unreadable, 'String')} ({why}).")
