from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Record, Service, Session, Total, counted, matcher, note
from ddrshell.internal import Group, Grouping, spelt_out

from ._heap_totals import total_record
from ._histograms import by_name, count_records, growth_records
from ._size_changes import comparable

ROWS = 25
OVERLAP = "RETAINED would be freed with all of a row's objects, so rows overlap. SHARE is of the live heap."
UNNAMED = "Only one of the dumps has the names of loaders, so a loader that has a name takes two rows."


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a name; * is a wildcard"] = None,
    *,
    live: Annotated[bool, "only strongly reachable objects"] = False,
    retained: Annotated[bool, "add what would be freed with all of a row's objects, and sort by it"] = False,
    by: Annotated[Grouping, "what to add up under"] = "class",
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Count the heap's objects and their bytes.

    The last line says whether garbage is included. ZGC and Shenandoah heaps cannot be walked, so there only what
    references lead to is counted. The retained size is exact: it has what the objects keep only together.

    Example:
        !histogram
        !histogram --live --by package
        !histogram --retained --by jar
        !histogram java.util.* --all
    """
    heap, limit = session.heap, session.scope.row_limit(ROWS, all_)
    counts = heap.histogram(live, by)
    matches = matcher(pattern and spelt_out(pattern, (group.name for group in counts)))

    def figures(dump: Session) -> tuple[dict[Group, Total], dict[Group, Total] | None]:
        every = counts if dump is session else dump.heap.histogram(live, by)
        totals = {group: total for group, total in every.items() if matches(group.name)}
        return totals, dump.heap.views.retained_by_group(by, diff is not None) if retained else None

    totals, kept = figures(session)
    if diff is not None:
        with comparable(session, diff, by) if retained else session.other(diff) as other:
            earlier = by_name(*figures(other))
            notes = dict.fromkeys(each.coverage(live) for each in (heap, other.heap))
            if by == "loader" and other.has(Service.FIELDS) != session.has(Service.FIELDS):
                notes[UNNAMED] = None
        yield from growth_records(earlier, by_name(totals, kept), by, limit)
        yield from map(note, notes)
        return
    partial = session.problems.partial
    whole = Total(*map(sum, zip(*totals.values(), strict=True)))
    live_bytes = sum(size for level, (_, size) in heap.totals().items() if level.is_live) if retained else None
    yield from count_records(totals, by, limit, live_bytes or whole.bytes, kept)
    if retained and totals:
        yield note(OVERLAP)
    groups = counted(len(totals), by, "classes" if by == "class" else None)
    text = f"{'Partial total' if partial else 'Total'}: {whole} in {groups}."
    yield total_record(session, whole, live, partial, text)
