from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, ShellError, counted, note, record, size_text
from ddrshell.case.gathering import FORMATS, LIBRARY
from ddrshell.model.services import CORE, HPROF
from ddrshell.notes import Notes, StoredNotes, encoded
from ddrshell.target.containers.contents import DDR_BLOB, NOTES, PassedOver
from ddrshell.target.containers.packing import Packed, needed_modules, write_pack
from ddrshell.target.dump import Dump
from ddrshell.target.modules import Module
from ddrshell.target.process import Target


class PackFields(Fields, kind="pack"):
    path: Path
    bytes: int
    dumps: list[str]
    files: list[str]
    missing: list[str]


def run(
    session: Session,
    file: Annotated[Path, "the archive to write, such as case-42.tar.zst"],
    *,
    overwrite: Annotated[bool, "replace the file if it exists"] = False,
) -> Iterator[Record]:
    """Write one archive that opens on a machine with no JDK.

    It is a zstd-compressed tar of every dump of the case, the libraries that match a core, your notes, and a class
    archive or DDR blob if a core lacks one. It holds every secret that they do, and a log goes in whole.

    Example:
        !pack case-42.tar.zst
    """
    dumps, found, notes = list[Packed](), dict[object, Module](), 0
    for name, core in _dumps(session):
        if isinstance(core, Path):
            dumps.append(Packed(name, core))
            continue
        core.watch.require_in_place()
        own = Notes(core).all()
        extras: dict[str, bytes | Path] = {NOTES: encoded(StoredNotes(own, []))} if own else {}
        if isinstance(core, Target) and core.ddr_blob:
            extras[DDR_BLOB] = core.ddr_blob
        extras |= core.trace_formats
        dumps.append(Packed(name, core.plain_path, extras))
        found |= {(module.path, module.local_path): module for module in needed_modules(core)}
        notes += len(own)
    modules, others = list(found.values()), _passed_over(session)
    with session.new_file(file, overwrite) as out:
        write_pack(out, dumps, modules, others)
        size = out.tell()
    packed = [module.path for module in modules if not isinstance(module.file, str)]
    missing = [module for module in modules if isinstance(module.file, str)]
    what = "the core" if others is None else counted(len(dumps), "dump")
    text = f"Wrote {file}: {what}, {counted(len(packed), 'file')} and {counted(notes, 'note')}; {size_text(size)}."
    absent, names = [module.path for module in missing], [dump.name for dump in dumps]
    yield record(PackFields(path=file, bytes=size, dumps=names, files=packed, missing=absent), text)
    if others:
        yield note(f"Of the {counted(len(others), 'file')} that '!case' lists as passed over, it has only the names.")
    if session.changes:
        yield note("The core in it is as it was written, without the changes of !set.")
    if missing:
        listed = ", ".join(module.name for module in missing[:8]) + (", ..." if len(missing) > 8 else "")
        yield note(
            f"No matching copy of {counted(len(missing), 'file')} is here ({listed}), so the archive answers just as "
            "the core does now. To add them, open the core with --java-home or --sysroot."
        )


def _dumps(session: Session) -> Iterator[tuple[str, Dump | Path]]:
    """Yield each dump of the case with its name: open if it may have notes or libraries, and else as a file."""
    if not session.has_case:
        yield session.core.name, session.core
        return
    for file in session.case_files.distinct:
        dump: Dump | Path = file.contents.core
        if file is session.case_file:
            dump = session.core
        elif not file.kind.marks:
            with suppress(ShellError):  # It goes in as it is, as a later release may read it.
                dump = session.case_files.open(file)
        yield file.name, dump


def _passed_over(session: Session) -> list[PassedOver] | None:
    """Return the case's other files. Return None for one core or HPROF file, whose pack every release can read."""
    if not session.has_case and session.vm.kind in (CORE, HPROF):
        return None
    return [each for each in session.case_files.passed_over if each.reason not in (LIBRARY, FORMATS)]
