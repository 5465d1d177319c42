from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from ddrshell.api import (
    Fields,
    Pointer,
    Record,
    Session,
    Total,
    changes,
    counted,
    matcher,
    note,
    omitted,
    record,
    row,
    summed,
)
from ddrshell.internal import Bar, Group, Grouping

from ._heap_totals import total_record

ROWS = 25
LINKS = {"class": "!classinfo", "package": "", "loader": "!elementinfo"}


class HistogramGrowth(Fields, kind="total"):
    count_change: int
    bytes_change: int


class _Count(Fields):
    count: int
    bytes: int
    address: Pointer | None


class _Growth(Fields):
    count: int
    bytes: int
    count_change: int
    bytes_change: int


class ClassCount(_Count, kind="class_count"):
    class_: str


class PackageCount(_Count, kind="package_count"):
    package: str


class LoaderCount(_Count, kind="loader_count"):
    loader: str


class ClassChange(_Growth, kind="class_change"):
    class_: str


class PackageChange(_Growth, kind="package_change"):
    package: str


class LoaderChange(_Growth, kind="loader_change"):
    loader: str


FIELD = {"class": "class_", "package": "package", "loader": "loader"}
COUNTS: dict[str, Callable[..., Fields]] = {"class": ClassCount, "package": PackageCount, "loader": LoaderCount}
CHANGES: dict[str, Callable[..., Fields]] = {"class": ClassChange, "package": PackageChange, "loader": LoaderChange}


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a name; * is a wildcard"] = None,
    *,
    live: Annotated[bool, "only strongly reachable objects"] = False,
    by: Annotated[Literal["class", "package", "loader"], "what to add up under"] = "class",
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Count the heap's objects and their bytes.

    The last line says whether garbage is included. ZGC and Shenandoah heaps cannot be walked, so there only what
    references lead to is counted.

    Example:
        !histogram
        !histogram --live --by package
        !histogram java.util.* --all
    """
    heap, matches, limit = session.heap, matcher(pattern), session.scope.row_limit(ROWS, all_)
    totals = {group: total for group, total in heap.histogram(live, by).items() if matches(group.name)}
    if diff is not None:
        with session.other(diff) as other:
            earlier = other.heap.histogram(live, by)
            notes = dict.fromkeys(each.coverage(live) for each in (heap, other.heap))
        yield from _growth(totals, {group: total for group, total in earlier.items() if matches(group.name)}, by, limit)
        yield from map(note, notes)
        return
    partial = session.problems.partial
    whole = Total(*map(sum, zip(*totals.values(), strict=True)))
    for group, total in list(totals.items())[:limit]:
        link = Pointer(group.address, LINKS[by]) if group.address else None
        cells = {"objects": total.objects, "bytes": total.bytes, "share": Bar(total.bytes / whole.bytes)}
        name = f"{group.name}  {link}" if link and by == "loader" else group.name
        fields = COUNTS[by](**{FIELD[by]: group.name}, count=total.objects, bytes=total.bytes, address=link)
        yield row(fields, cells | {by: name})
    groups = counted(len(totals), by, "classes" if by == "class" else None)
    yield from omitted(len(totals), limit)
    text = f"{'Partial total' if partial else 'Total'}: {whole} in {groups}."
    yield total_record(session, whole, live, partial, text)


def _growth(now: dict[Group, Total], before: dict[Group, Total], by: Grouping, limit: int | None) -> Iterator[Record]:
    """Yield what has changed, by name, as addresses mean nothing across dumps."""
    earlier, later = (summed((group.name, total) for group, total in totals.items()) for totals in (before, now))
    changed = sorted(changes(earlier, later), key=lambda change: (-abs(change.growth[1]), change.key))
    for change in changed[:limit]:
        name, (objects, size), (more_objects, more_bytes) = change.key, change.after, change.growth
        cells = {"+objects": more_objects, "+bytes": more_bytes, "objects": objects, "bytes": size, by: name}
        figures = {"count": objects, "bytes": size, "count_change": more_objects, "bytes_change": more_bytes}
        yield row(CHANGES[by](**{FIELD[by]: name}, **figures), cells)
    objects, size = (sum(change.growth[column] for change in changed) for column in range(2))
    yield from omitted(len(changed), limit)
    text = f"Change: {objects:+,} objects, {size:+,} bytes."
    yield record(HistogramGrowth(count_change=objects, bytes_change=size), text)
