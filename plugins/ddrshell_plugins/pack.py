from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, counted, note, record, size_text
from ddrshell.notes import StoredNotes, encoded
from ddrshell.target.containers.contents import NOTES
from ddrshell.target.containers.packing import needed_modules, write_pack
from ddrshell.target.process import Target


class PackFields(Fields, kind="pack"):
    path: Path
    bytes: int
    files: list[str]
    missing: list[str]


def run(
    session: Session,
    file: Annotated[Path, "the archive to write, such as case-42.tar.zst"],
    *,
    overwrite: Annotated[bool, "replace the file if it exists"] = False,
) -> Iterator[Record]:
    """Write one archive that opens on a machine with no JDK.

    It is a zstd-compressed tar of the core, the libraries that match it, your notes, and a class archive or DDR blob
    if the core lacks one. It holds every secret that the core does.

    Example:
        !pack case-42.tar.zst
    """
    modules = needed_modules(session.core) if isinstance(session.core, Target) else []
    notes = session.notes.all()
    with session.new_file(file, overwrite) as out:
        write_pack(out, session.core, modules, {NOTES: encoded(StoredNotes(notes, []))} if notes else {})
        size = out.tell()
    packed = [module.path for module in modules if not isinstance(module.file, str)]
    missing = [module for module in modules if isinstance(module.file, str)]
    text = (
        f"Wrote {file}: the core, {counted(len(packed), 'file')} and {counted(len(notes), 'note')}; {size_text(size)}."
    )
    yield record(PackFields(path=file, bytes=size, files=packed, missing=[module.path for module in missing]), text)
    if session.changes:
        yield note("The core in it is as it was written, without the changes of !set.")
    if missing:
        names = ", ".join(module.name for module in missing[:8]) + (", ..." if len(missing) > 8 else "")
        yield note(
            f"No matching copy of {counted(len(missing), 'file')} is here ({names}), so the archive answers just as "
            "the core does now. To add them, open the core with --java-home or --sysroot."
        )
