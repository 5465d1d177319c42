from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Fields, Pointer, Record, Session, counted, note, omitted, record
from ddrshell.model.vm_tables import Segment

ROWS = 25


class OverlapFields(Fields, kind="segment_overlap"):
    address: Pointer  # of the J9MemorySegment that starts later
    other: Pointer
    start: Pointer
    end: Pointer


def run(
    session: Session,
    which: Annotated[Literal["all", "virtual"] | None, "with the shared cache's metadata; or only virtual ones"] = None,
    *,
    all_: Annotated[bool, f"every overlap, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """Find OpenJ9's memory segments that overlap.

    The segment of the shared class cache's metadata is left out unless you ask for all, as it lies inside another.

    Example:
        !findoverlappingsegments
    """
    tables = session.vm.tables
    segments = [segment for address in tables.segment_lists().values() for segment in tables.segments(address)]
    if which == "virtual":
        segments = [segment for segment in segments if "VIRTUAL" in segment.flags]
    elif which is None:
        segments = [segment for segment in segments if "SHARED_META" not in segment.flags]
    overlaps, furthest = [], None  # Each is compared with the one that reaches furthest of those before it.
    for segment in sorted(segments, key=lambda segment: (segment.start, -segment.end)):
        if furthest and segment.start < min(furthest.end, segment.end):
            overlaps.append(_record(segment, furthest))
        if furthest is None or segment.end > furthest.end:
            furthest = segment
    limit = session.scope.row_limit(ROWS, all_)
    yield from overlaps[:limit]
    yield from omitted(len(overlaps), limit)
    if not overlaps:
        yield note(f"No two of {counted(len(segments), 'segment')} overlap{session.problems.among('segments')}.")


def _record(segment: Segment, other: Segment) -> Record:
    links = [Pointer(each.address, "!j9memorysegment") for each in (segment, other)]
    start, end = Pointer(segment.start), Pointer(min(segment.end, other.end))
    lines = [f"{start} to {end} is in two segments", f"  {other.use}  {links[1]}", f"  {segment.use}  {links[0]}"]
    return record(OverlapFields(address=links[0], other=links[1], start=start, end=end), lines)
