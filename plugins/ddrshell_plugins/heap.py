from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Session, heading, labelled, record, row
from ddrshell.internal import Space


class HeapTotalFields(Fields, kind="heap_total"):
    committed: int
    used: int | None
    maximum: int | None


class HeapSummaryFields(Fields, kind="heap_summary"):
    space: str
    count: int
    committed: int
    used: int | None


class HeapSpaceFields(Fields, kind="heap_space"):
    address: Pointer
    end: Pointer
    space: str
    committed: int
    used: int | None


def run(
    session: Session, *, regions: Annotated[bool, "list each space, region or page with its addresses"] = False
) -> Iterator[Record]:
    """Show how the Java heap is divided, and how full each part is.

    Sizes are in bytes. What is used includes garbage, and the whole of each buffer that a thread allocates from;
    '!histogram' counts the objects. ZGC's committed memory that belongs to no page is left out.

    Example:
        !heap
        !heap --regions
    """
    spaces = session.heap.spaces()
    yield from map(_space_record, spaces) if regions else _records_by_kind(spaces)
    committed, used, maximum = _committed(spaces), _used(spaces), session.heap.capacity()
    width = len(f"{max(committed, maximum or 0):,}")
    of_maximum = f", {used / maximum:.1%} of the maximum" if used is not None and maximum else ""
    figures = [
        ("Used", "unknown" if used is None else f"{used:>{width},} bytes{of_maximum}"),
        ("Committed", f"{committed:>{width},} bytes"),
        ("Maximum", "unknown" if maximum is None else f"{maximum:>{width},} bytes"),
    ]
    yield heading()
    yield record(HeapTotalFields(committed=committed, used=used, maximum=maximum), labelled(figures, indent=0))


def _records_by_kind(spaces: Sequence[Space]) -> Iterator[Record]:
    kinds: dict[str, list[Space]] = {}
    for space in spaces:
        kinds.setdefault(space.kind, []).append(space)
    for kind in sorted(kinds, key=lambda kind: (kind == "free", kind)):
        count, committed, used = len(kinds[kind]), _committed(kinds[kind]), _used(kinds[kind])
        cells = {"space": kind, "count": count, "committed": committed, "used": used, "full": _full(used, committed)}
        yield row(HeapSummaryFields(space=kind, count=count, committed=committed, used=used), cells)


def _space_record(space: Space) -> Record:
    committed = space.end - space.start
    start, end, used = Pointer(space.start), Pointer(space.end), space.used
    cells = {"start": start, "end": end, "space": space.kind, "committed": committed, "used": used}
    cells["full"] = _full(used, committed)
    return row(HeapSpaceFields(address=start, end=end, space=space.kind, committed=committed, used=used), cells)


def _committed(spaces: Sequence[Space]) -> int:
    return sum(space.end - space.start for space in spaces)


def _used(spaces: Sequence[Space]) -> int | None:
    return None if any(space.used is None for space in spaces) else sum(space.used or 0 for space in spaces)


def _full(used: int | None, committed: int) -> str | None:
    return f"{used / committed:>6.1%}" if used is not None and committed else None
