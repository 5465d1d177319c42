from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, counted, record, size_text


class HeapdumpFields(Fields, kind="heapdump"):
    file: str
    bytes: int
    count: int
    classes: int
    threads: int
    left_out: int
    includes_garbage: bool
    partial: bool


def run(
    session: Session,
    file: Annotated[Path, "where to write; a name that ends in .gz is compressed"],
    *,
    live: Annotated[bool, "only strongly reachable objects"] = False,
    overwrite: Annotated[bool, "replace the file if it exists"] = False,
) -> Iterator[Record]:
    """Write the heap as an HPROF file, for Eclipse MAT or VisualVM.

    It has classes, objects, roots and thread stacks, and an object's id is its address. What the VM keeps alive
    through no field, such as a class's constants, is in an array under an added field, <held by VM>.
    VisualVM needs a .gz file unpacked first.

    Example:
        !heapdump heap.hprof
        !heapdump live.hprof.gz --live --overwrite
    """
    heap = session.heap
    with session.new_file(file, overwrite) as output:
        size, objects, classes, threads, classless = heap.write_hprof(output, file, live)
    partial = session.problems.partial
    counts = f"{counted(objects, 'object')}, {counted(classes, 'class', 'classes')}, {counted(threads, 'thread')}"
    remark = ", which is partial" if partial else ""
    lines = [f"Wrote {file}{remark}: {size_text(size)}; {counts}.", heap.coverage(live)]
    if classless:
        lines.append(f"Left out {counted(classless, 'object')} whose class has no Class object, such as archived ones.")
    contents = {"bytes": size, "count": objects, "classes": classes, "threads": threads, "left_out": classless}
    garbage = not live and not heap.hidden_garbage()
    yield record(HeapdumpFields(file=str(file), includes_garbage=garbage, partial=partial, **contents), lines)
