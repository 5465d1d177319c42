from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, counted, matcher, note, omitted, string_text

from ._string_table import interned, string_record, table_notes

ROWS = 25


def run(
    session: Session,
    pattern: Annotated[str | None, "part of the text, in any case; with * as a wildcard, the whole of it"] = None,
    *,
    all_: Annotated[bool, f"every string, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """List the interned strings. This takes no walk of the heap.

    The table is weak, so some of them may be garbage.

    Example:
        !dumpstringtable java.*
    """
    is_wanted, limit = matcher(pattern), session.scope.row_limit(ROWS, all_)
    matches = searched = 0
    for string, length in interned(session):
        searched += 1
        with session.problems.guard(f"the interned string at {string.address:#x}"):
            if not pattern or is_wanted(string_text(string)):
                matches += 1
                if limit is None or matches <= limit:
                    yield string_record(string, length)
    yield from omitted(matches, limit)
    among = (f"{matches:,} of " if pattern else "") + counted(searched, "interned string")
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {among}.")
    yield from table_notes(session)
