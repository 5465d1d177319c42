from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Record, Session, ShellError, record
from ddrshell.heap.model import Heap
from ddrshell.outputs import new_file
from ddrshell.reports.histogram import coverage
from ddrshell.text import counted, size_text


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
    from ddrshell.heap.hprof.writer import write_hprof

    heap = session.service(Heap)
    try:
        with new_file(file, session.own_files, overwrite) as output:
            size, objects, classes, threads, classless = write_hprof(heap, output, file, live)
    except OSError as error:
        raise ShellError(f"cannot write to {file}: {error.strerror}") from error
    partial = session.problems.partial
    counts = f"{counted(objects, 'object')}, {counted(classes, 'class', 'classes')}, {counted(threads, 'thread')}"
    lines = [f"Wrote {file}{', which is partial' * partial}: {size_text(size)}; {counts}.", coverage(heap, live)]
    if classless:
        lines.append(f"Left out {counted(classless, 'object')} whose class has no Class object, such as archived ones.")
    fields = {"count": objects, "classes": classes, "threads": threads, "left_out": classless}
    garbage = not live and not heap.unwalkable()
    yield record("heapdump", lines, file=str(file), bytes=size, **fields, includes_garbage=garbage, partial=partial)
