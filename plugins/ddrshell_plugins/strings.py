from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from ddrshell.api import JavaObject, Record, Session, note, record, row
from ddrshell.describe import object_text
from ddrshell.heap.duplicates import StringSearch
from ddrshell.heap.model import Heap
from ddrshell.heap.strings import Pattern, is_string
from ddrshell.jvm.strings import string_length, string_text
from ddrshell.records import caveat, omitted
from ddrshell.reports.histogram import coverage
from ddrshell.text import counted

ROWS = 25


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
    heap, limit = session.service(Heap), session.scope.row_limit(ROWS, all_)
    index = heap.index()
    strings = index.instances(is_string)
    if live:
        strings = strings[heap.reach().live(strings)]
    search = StringSearch(index, strings, Pattern.like(pattern) if pattern else None)
    among = (f"{len(search.nodes):,} of " if pattern else "") + counted(len(strings), "String")
    if duplicates or pattern is None:
        groups = search.duplicates()
        for node, copies, wasted in islice(zip(*(column.data for column in groups), strict=True), limit):
            example = index.object(node)
            cells = {"copies": copies, "wasted": wasted, "example": object_text(example)}
            yield row("duplicate", cells, **_fields(example), copies=copies, wasted=wasted)
        rows, waste = len(groups.examples), counted(int(groups.wasted.sum()), "byte")
        total = f"{waste} wasted on {counted(rows, 'repeated text')} in {among}"
    else:
        for node in search.nodes[:limit].data:
            found = index.object(node)
            yield record("string", object_text(found), **_fields(found))
        rows, total = len(search.nodes), among
    yield from omitted(rows, limit)
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {total}.")
    yield note(coverage(heap, live))
    if search.unreadable:
        why = "half-built or damaged" if live else "garbage may outlive its array; '!heapcheck' finds damage"
        yield caveat(f"Left out, with no text to read: {counted(search.unreadable, 'String')} ({why}).")


def _fields(string: JavaObject) -> dict[str, Any]:
    return {"address": string, "text": string_text(string), "length": string_length(string)}
