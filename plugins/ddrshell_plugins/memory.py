from collections.abc import Iterator

from ddrshell.api import Fields, Record, Session, caveat, row, size_text
from ddrshell.internal import Bar


class MemoryAreaFields(Fields, kind="memory_area"):
    area: str
    used: int | None
    committed: int | None
    limit: int | None
    count: int | None
    option: str | None


def run(session: Session) -> Iterator[Record]:
    """Show the heap, metaspace, code cache, buffers, thread stacks and finalizer queue, each against its limit.

    It needs no tracking flag and no heap walk, so the heap's use includes garbage. The class space is a part of the
    metaspace. For thread stacks, COMMITTED is what is reserved. '!nativememinfo' shows the VM's other native memory.

    Example:
        !memory
    """
    areas, lacking = session.health.areas()
    for area in areas:
        sizes = {"used": area.used, "committed": area.committed, "limit": area.limit}
        cells = {title: None if size is None else size_text(size) for title, size in sizes.items()}
        fill = None if area.fill is None else Bar(min(area.fill, 1))
        fields = MemoryAreaFields(area=area.name, **sizes, count=area.members, option=area.option)
        yield row(fields, {"area": area.name, **cells, "count": area.members, "full": fill})
    yield from (caveat(f"Not known of the {name}: {reason}.") for name, reason in lacking.items())
