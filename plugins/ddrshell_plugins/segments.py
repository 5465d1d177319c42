from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Fields, Pointer, Record, Session, ShellError, counted, heading, note, omitted, row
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


class LoaderSegmentFields(Fields, kind="loader_segments"):
    address: Pointer  # of the J9ClassLoader
    name: str
    ram_segments: int
    ram_bytes: int
    rom_segments: int
    rom_bytes: int


def run(
    session: Session,
    list_: Annotated[Address | None, "the address of a J9MemorySegmentList; by default, the VM's own four"] = None,
    *,
    all_: Annotated[bool, f"every segment, not the first {ROWS} of each list"] = False,
    loaders: Annotated[bool, "add up each class loader's segments of RAM and ROM classes"] = False,
) -> Iterator[Record]:
    """List OpenJ9's memory segments, with their use and the totals of each list.

    Segments that a broken link hides come last, from the list's pool.

    Example:
        !segments
        !segments --loaders
    """
    if loaders:
        if list_ is not None:
            raise ShellError("--loaders takes no list")
        yield from _by_loader(session, all_)
        return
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


def _by_loader(session: Session, lifted: bool) -> Iterator[Record]:
    loaders = sorted(session.vm.tables.loader_segments(), key=lambda each: -sum(each.ram) - sum(each.rom))
    limit = session.scope.row_limit(ROWS, lifted)
    for address, name, ram, rom in loaders[:limit]:
        fields = LoaderSegmentFields(
            address=Pointer(address, "!j9classloader"),
            name=name,
            ram_segments=len(ram),
            ram_bytes=sum(ram),
            rom_segments=len(rom),
            rom_bytes=sum(rom),
        )
        cells = {"RAM": len(ram), "RAM bytes": sum(ram), "ROM": len(rom), "ROM bytes": sum(rom)}
        yield row(fields, {**cells, "loader": Pointer(address), "name": name})
    yield from omitted(len(loaders), limit)
    sizes = [size for each in loaders for size in (*each.ram, *each.rom)]
    total = f"{counted(sum(sizes), 'byte')} in {counted(len(sizes), 'segment')} of {counted(len(loaders), 'loader')}"
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {total}.", bytes=sum(sizes))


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
