from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Case, Fields, MemoryArea, Record, Service, Session, caveat, note, row, size_text
from ddrshell.internal import Bar

from ._collector import collector_records


class MemoryAreaFields(Fields, kind="memory_area"):
    area: str
    used: int | None
    committed: int | None
    limit: int | None
    count: int | None
    option: str | None


def run(session: Session, *, heap: Annotated[bool, "also Deflaters and Inflaters"] = False) -> Iterator[Record]:
    """Show the heap, metaspace, code cache, buffers, thread stacks and finalizer queue, each against its limit.

    It needs no tracking flag and no heap walk, so the heap's use includes garbage. The class space is a part of the
    metaspace. For thread stacks, COMMITTED is what is reserved. '!nativememinfo' shows the VM's other native memory.

    In a core, 'malloc' is what the C library has from the system, with direct buffers in it, and COUNT is its arenas.
    For 'process', USED is what is resident, and COMMITTED is malloc's memory with what the JVM's areas use.

    Last come the collector's counts and times, and what is lost at the ends of regions behind large objects.

    Example:
        !memory
    """
    areas, lacking = session.health.areas()
    remarks = [caveat(f"Not known of the {name}: {reason}.") for name, reason in lacking.items()]
    facts = Case(session, walks_heap=heap).facts
    if heap:
        for group in facts.native_owners:
            name = f"{'dropped' if group.is_dropped else 'live'} {group.owner_class}"
            areas.append(MemoryArea(name, group.bytes, members=group.objects))
        remarks.append(note("The sizes for Deflater and Inflater are estimates. Dropped ones wait for a collection."))
    if session.has(Service.PROCESS) and session.has(Service.OBJECTS):
        process, limit = facts.footprint, facts.memory_limit
        if process.malloc is None:
            remarks.append(caveat("Not known of malloc: it is not glibc's, or the core lacks its variables."))
        else:
            used = process.malloc - facts.malloc_use.free if facts.malloc_use else None
            areas.append(MemoryArea("malloc", used, process.malloc, members=process.arenas))
        size, source = limit or (None, None)
        areas.append(MemoryArea("process", process.resident, process.committed, size, option=source))
        remarks.append(note(_process_text(process.counted, process.resident, source)))
    for area in areas:
        sizes = {"used": area.used, "committed": area.committed, "limit": area.limit}
        cells = {title: None if size is None else size_text(size) for title, size in sizes.items()}
        fill = None if area.fill is None else Bar(min(area.fill, 1))
        fields = MemoryAreaFields(area=area.name, **sizes, count=area.members, option=area.option)
        yield row(fields, {"area": area.name, **cells, "count": area.members, "full": fill})
    yield from remarks
    yield from collector_records(session)


def _process_text(counted: int, resident: int | None, source: str | None) -> str:
    text = f"The JVM counts {size_text(counted)} as in use. The process's limit is {source or 'not known'}."
    return text if resident else f"{text} Only --pid tells what is resident, and the container's limit."
