from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from ddrshell.api import Case, Fields, FindingFields, Record, Session, ShellError, Unsupported, caveat, row
from ddrshell.internal import Namesakes
from ddrshell.notes import fingerprint
from ddrshell.plumbing.interrupts import interrupts_put_off
from ddrshell.plumbing.version import __version__

from .analyze.sections import Analysis

FORMAT = 1  # Users keep these files, so a column never changes its meaning.
FINDINGS = {"rank": int, "cause": str, "summary": str, "remedy": str, "threads": str, "classes": str}
DUMP = {"format": int, "ddrshell": str, "file": str, "vm": str, "java_version": str, "pid": int, "partial": bool}
DUMP |= {"altered": bool, "changes": str, "left_out": str, "notes": str}


class ExportedFields(Fields, kind="exported"):
    table: str
    path: Path
    rows: int


def run(
    session: Session,
    folder: Annotated[Path, "gets NAME.parquet for each table"],
    classes: Annotated[Sequence[Namesakes], "classes whose tables are written too"] = (),
    *,
    without: Annotated[Sequence[str], "TABLE", "leave out a table, such as the large refs; may be repeated"] = (),
    overwrite: Annotated[bool, "replace files that exist"] = False,
) -> Iterator[Record]:
    """Write the tables of '!sql' as Parquet, for Spark, DuckDB or any other engine.

    It adds the findings of '!analyze --heap', and last a table 'dump' that says which dump this is, whether '!set'
    had altered it, and what the files lack. Every row has the dump's identity in _dump.

    Example:
        !export tables java.lang.Thread --without refs
    """
    session.sql.require_engine()
    if unknown := [name for name in without if name not in session.sql.tables]:
        raise ShellError(f"there is no table {unknown[0]} to leave out; there are {', '.join(session.sql.tables)}")
    tables = [name for name in session.sql.tables if name not in without]
    tables += dict.fromkeys(namesakes[0].name for namesakes in classes)
    paths = _paths(folder, [*tables, "findings", "dump"], overwrite)
    identity, left_out = _identity(session), list(without)
    _other_files(folder, paths.values(), identity)
    records: list[Record] = []
    # No file gets its name before all are written, so that a failure leaves an older export as it was.
    with ExitStack() as written:
        for name, path in list(paths.items()):
            remarks: list[str] = []
            try:
                with ExitStack() as writing:
                    file = writing.enter_context(session.new_file(path, overwrite))
                    if name in tables:
                        count, remarks = session.sql.write_table(name, Path(file.name), identity)
                    else:
                        kinds = FINDINGS if name == "findings" else DUMP
                        rows = _findings(session) if name == "findings" else [_dump_row(session, left_out, records)]
                        session.sql.write_rows(kinds, rows, Path(file.name), identity)
                        count = len(rows)
                    written.push(writing.pop_all())
            except Unsupported as reason:
                records.append(caveat(f"There is no table {name}: {reason}."))
                left_out.append(name)
                del paths[name]
                continue
            records.append(row(ExportedFields(table=name, path=path, rows=count), {"rows": count, "file": path}))
            records += map(caveat, remarks)
        others = _other_files(folder, paths.values(), identity)  # Some tables may have dropped out.
        with interrupts_put_off():
            written.close()
    yield from records
    if others:
        yield caveat(f"{folder} also has older files, which are no part of this export: {', '.join(others)}.")


def _other_files(folder: Path, written: Collection[Path], identity: str) -> list[str]:
    """Return the names of the folder's other Parquet files. Refuse to mix in with tables of another dump."""
    from ddrshell.analysis.sql.parquet import identity_in

    others = sorted(file for file in folder.glob("*.parquet") if file.is_file() and file not in written)
    if foreign := [file.name for file in others if identity_in(file) not in (None, identity)]:
        raise ShellError(
            f"{folder} has tables of another dump that this export would not replace: {', '.join(foreign)}; "
            "delete them, or choose another folder"
        )
    return [file.name for file in others]


def _identity(session: Session) -> str:
    """Return the value of _dump. An altered dump has its own, so that its rows never join those of the real one."""
    if not session.changes:
        return fingerprint(session.core)
    digest = sha256(repr([(change.address, change.data) for change in session.changes]).encode())
    return f"{fingerprint(session.core)}-altered-{digest.hexdigest()[:8]}"


def _paths(folder: Path, tables: Sequence[str], overwrite: bool) -> dict[str, Path]:
    """Return each table's file. Unsafe characters are escaped, as is a first `.` or `_`, which Spark would skip."""
    names = [quote(name, safe="$", errors="replace") for name in tables]
    paths = [folder / f"{f'%{ord(name[0]):X}{name[1:]}' if name[0] in '._' else name}.parquet" for name in names]
    folded = [name.lower() for name in names]
    if twice := [name for name in tables if folded.count(name.lower()) > 1]:
        raise ShellError(f"{' and '.join(twice)} would be one file on some systems; export them to different folders")
    if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
        raise ShellError(f"{taken} exists; add --overwrite to replace it")
    return dict(zip(tables, paths, strict=True))


def _findings(session: Session) -> list[Sequence[object]]:
    sections = Analysis(Case(session, walks_heap=True)).run()
    typed = (each.typed for records in sections.values() for each in records if each.kind == "finding")
    found = [each for each in typed if isinstance(each, FindingFields)]
    return [
        (rank, each.cause, each.summary, each.remedy, "\n".join(each.threads), "\n".join(each.classes))
        for rank, each in enumerate(found, 1)
    ]


def _dump_row(session: Session, left_out: Sequence[str], records: Sequence[Record]) -> Sequence[object]:
    vm = session.vm
    return (
        FORMAT,
        __version__,
        str(session.core.path),
        vm.family,
        vm.info().java_version,
        vm.pid,
        session.problems.partial,
        bool(session.changes),
        "\n".join(f"{change.target}: {change.before} -> {change.after}" for change in session.changes),
        "\n".join(left_out),
        "\n".join(record.fields["message"] for record in records if record.is_caveat),
    )
