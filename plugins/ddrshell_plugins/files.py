from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.facts.descriptors import descriptor_table, open_files
from ddrshell.api import Fields, JavaObject, Record, Session, caveat, counted, note, object_link, omitted, row

SHOWN = 100


class DescriptorFields(Fields, kind="descriptor"):
    number: int | None
    type: str | None = None
    target: str | None
    local: str | None = None
    state: str | None = None
    address: JavaObject | None = None
    class_: str | None = None
    dropped: bool | None = None


def run(session: Session, *, all_: Annotated[bool, "every descriptor"] = False) -> Iterator[Record]:
    """List the open files and sockets, each with its path or its peer, its state and the object that owns it.

    It walks the heap. 'dropped' means that the owner is garbage and was never closed. A socket's state is what Java has
    seen of it. Descriptors that native code opened are listed only under --pid, which also tells their limit.

    Example:
        !files
    """
    files, table = open_files(session.vm, session.heap), descriptor_table(session.vm)
    listed = [
        DescriptorFields(
            number=each.number,
            type=each.kind,
            target=each.target,
            local=each.local,
            state=each.state,
            address=each.owner,
            class_=each.owner.class_name,
            dropped=is_dropped,
        )
        for each, is_dropped in files
    ]
    if table:
        known = {each.number for each in listed}
        listed += [DescriptorFields(number=at, target=link.text) for at, link in table.links.items() if at not in known]
        listed.sort(key=lambda each: each.number or 0)
    limit = session.scope.row_limit(SHOWN, all_)
    yield from map(_row, listed[:limit])
    yield from omitted(len(listed), limit)
    dropped = sum(file.is_dropped for file in files)
    total = f"Java objects have {counted(len(files), 'descriptor')} open{session.problems.among('objects')}"
    total += f"; {dropped:,} were dropped without being closed." if dropped else "."
    if table:
        total += f" The process has {len(table.links):,}" + (f" of at most {table.limit:,}." if table.limit else ".")
    yield note(total, open=len(table.links) if table else None, limit=table.limit if table else None)
    if not table:
        yield caveat(
            "Not seen: descriptors that native code opened, or whose objects have been collected. "
            "The dump does not tell the limit; 'ddrshell --pid PID' has it, and every descriptor."
        )
    if reason := session.heap.hidden_garbage():
        yield caveat(f"Dropped owners may be missed: {reason}.")


def _row(each: DescriptorFields) -> Record:
    cells = {
        "fd": each.number,
        "type": each.type,
        "path or peer": each.target,
        "local": each.local,
        "state": f"{each.state}, dropped" if each.dropped else each.state,
        "owner": f"{each.class_}  {object_link(each.address.address)}" if each.address else None,
    }
    return row(each, cells)
