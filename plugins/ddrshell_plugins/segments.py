from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Fields, Pointer, Record, Session, counted, heading, note, omitted, row
from ddrshell.model.vm_tables import Segment

ROWS = 25


class SegmentFields(Fields, kind="segment"):
    address: Pointer  # of the J9MemorySegment
    list_: str | None
    start: Pointer
    end: Pointer
    size: int
    used: int | None
    type: int
    flags: list[str]
    use: str


def run(
    session: Session,
    list_: Annotated[Address | None, "the address of a J9MemorySegmentList; by default, the VM's own four"] = None,
    *,
    all_: Annotated[bool, f"every segment, not the first {ROWS} of each list"] = False,
) -> Iterator[Record]:
    """List OpenJ9's memory segments, with their use and the totals of each list.

    Segments that a broken link hides come last, from the list's pool.

    Example:
        !segments
    """
    tables, limit = session.vm.tables, session.scope.row_limit(ROWS, all_)
    names = {address: name for name, address in tables.segment_lists().items()}
    for number, address in enumerate(names if list_ is None else [list_]):
        name = names.get(address)
        with session.problems.watched() as unread:
            segments = list(tables.segments(address))
        yield heading(*[""] * bool(number), f"{name or 'segments'}  {Pointer(address, '!j9memorysegmentlist')}")
        yield from (_row(name, segment) for segment in segments[:limit])
        yield from omitted(len(segments), limit)
        size, uses = sum(segment.size for segment in segments), [segment.used for segment in segments]
        used = None if None in uses else sum(filter(None, uses))
        share = "how many are in use is not known" if used is None else f"{used:,} in use"
        total = f"{counted(size, 'byte')} in {counted(len(segments), 'segment')}; {share}"
        yield note(f"{'Partial total' if unread else 'Total'}: {total}.", list=name, bytes=size, used=used)


def _row(name: str | None, segment: Segment) -> Record:
    fields = SegmentFields(
        address=Pointer(segment.address),
        list_=name,
        start=Pointer(segment.start),
        end=Pointer(segment.end),
        size=segment.size,
        used=segment.used,
        type=segment.type,
        flags=list(segment.flags),
        use=segment.use,
    )
    cells = {"segment": fields.address, "start": fields.start, "size": segment.size, "used": segment.used}
    return row(fields, {**cells, "use": segment.use})
