from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Service, Session, counted, record
from ddrshell.model.trace import Trace


class SnapFileFields(Fields, kind="snap_file"):
    path: Path
    buffers: int
    bytes: int


def run(
    session: Session,
    file: Annotated[Path | None, "by default Snap.NAME.trc in the current folder, after the dump's name"] = None,
    *,
    overwrite: Annotated[bool, "replace the file if it exists"] = False,
) -> Iterator[Record]:
    """Write OpenJ9's trace buffers to a Snap file, for the JDK's traceformat or to send on.

    Example:
        !snaptrace extracted.trc
    """
    trace: Trace = session.require(Service.TRACE)
    path = file or Path(f"Snap.{session.core.path.name}.trc")
    with session.new_file(path, overwrite) as out:
        buffers = trace.write(out)
        size = out.tell()
    fields = SnapFileFields(path=path, buffers=buffers, bytes=size)
    yield record(fields, f"Wrote {path}: {counted(buffers, 'trace buffer')}.")
