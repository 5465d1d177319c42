from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from ddrshell.api import Pointer, Record, Session, note, record, row
from ddrshell.heap.model import Heap
from ddrshell.records import Bar, omitted
from ddrshell.reports.histogram import Group, Grouping, Total, coverage, histogram
from ddrshell.text import counted, matcher

ROWS = 25
LINKS = {"class": "!classinfo", "package": "", "loader": "!elementinfo"}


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
    heap, matches, limit = session.service(Heap), matcher(pattern), session.scope.row_limit(ROWS, all_)
    totals = {group: total for group, total in histogram(heap, live, by).items() if matches(group.name)}
    if diff is not None:
        with session.other(diff) as other:
            earlier = histogram(other.service(Heap), live, by)
            notes = dict.fromkeys(coverage(each, live) for each in (heap, other.service(Heap)))
        yield from _growth(totals, {group: total for group, total in earlier.items() if matches(group.name)}, by, limit)
        yield from map(note, notes)
        return
    partial = session.problems.partial
    whole = Total(*map(sum, zip(*totals.values(), strict=True)))
    for group, total in list(totals.items())[:limit]:
        link = Pointer(group.address, LINKS[by]) if group.address else None
        cells = {"objects": total.objects, "bytes": total.bytes, "share": Bar(total.bytes / whole.bytes)}
        name = f"{group.name}  {link}" if link and by == "loader" else group.name
        fields = {by: group.name, "count": total.objects, "bytes": total.bytes, "address": link}
        yield row(f"{by}_count", cells | {by: name}, **fields)
    groups = counted(len(totals), by, "classes" if by == "class" else None)
    yield from omitted(len(totals), limit)
    lines = [f"{'Partial total' if partial else 'Total'}: {whole} in {groups}.", coverage(heap, live)]
    garbage = not live and not heap.unwalkable()
    yield record("total", lines, count=whole.objects, bytes=whole.bytes, includes_garbage=garbage, partial=partial)


def _growth(now: dict[Group, Total], before: dict[Group, Total], by: Grouping, limit: int | None) -> Iterator[Record]:
    """By name, as addresses mean nothing across dumps."""
    present, change = dict[str, Total](), dict[str, Total]()
    for group, total in now.items():
        present[group.name] = change[group.name] = present.get(group.name, Total()).plus(*total)
    for group, total in before.items():
        change[group.name] = change.get(group.name, Total()).plus(-total.objects, -total.bytes)
    changed = sorted((name for name in change if any(change[name])), key=lambda name: (-abs(change[name].bytes), name))
    for name in changed[:limit]:
        (objects, size), (more_objects, more_bytes) = present.get(name, Total()), change[name]
        cells = {"+objects": more_objects, "+bytes": more_bytes, "objects": objects, "bytes": size, by: name}
        fields = {by: name, "count": objects, "bytes": size, "count_change": more_objects, "bytes_change": more_bytes}
        yield row(f"{by}_change", cells, **fields)
    objects, size = (sum(total[column] for total in change.values()) for column in range(2))
    yield from omitted(len(changed), limit)
    text = f"Change: {objects:+,} objects, {size:+,} bytes."
    yield record("total", text, count_change=objects, bytes_change=size)
