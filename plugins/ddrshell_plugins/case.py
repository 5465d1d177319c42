from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Session, ShellError, caveat, counted, heading, note, omitted, record, row
from ddrshell.case.files import CaseFiles
from ddrshell.case.grouping import Process
from ddrshell.case.identity import CaseFile

SHOWN = 40  # snapshots of one process
SHOWN_REASONS = 20
SHOWN_NAMES = 3  # of the files that were passed over for one reason


class ProcessFields(Fields, kind="process"):
    process: int
    pid: int | None
    started: str | None


class CaseDumpFields(Fields, kind="case_dump"):
    number: int
    file: str
    format: str
    process: int
    snapshot: int
    line: int | None
    time: str | None
    event: str | None
    grouped_by: str | None
    open: bool


class PassedOverFields(Fields, kind="passed_over"):
    file: str
    reason: str
    may_be_dump: bool


def run(
    session: Session,
    dump: Annotated[str | None, "a number or a part of a name from the list; it is opened in place of this one"] = None,
    *,
    snapshot: Annotated[int | None, "N", "which of that file's snapshots; by default the last"] = None,
    all: Annotated[bool, "list every snapshot, and every file that was passed over"] = False,
) -> Iterator[Record]:
    """List the dumps of a folder or an archive by process and time, or move to another of them.

    A star marks the open dump. Moving drops the changes of !set.

    Example:
        !case
        !case 1
    """
    files = session.case_files
    if dump or snapshot is not None:
        file = _named(files, dump) if dump else session.case_file
        session.move(file, snapshot)
        core = session.core
        which = f", snapshot {core.snapshot} of {core.snapshots}" if core.snapshots > 1 else ""
        yield note(f"Opened {file.name} ({file.kind.name}){which}.", file=file.name, snapshot=core.snapshot)
        return
    for process in files.processes:
        if process.number > 1:
            yield heading()
        yield from _process_records(session, process, session.scope.row_limit(SHOWN, all))
    yield from _passed_over_records(files, session.scope.row_limit(SHOWN_NAMES, all))


def _named(files: CaseFiles, word: str) -> CaseFile:
    exact = [file for file in files.files if word in (str(file.number), file.name)]
    matches = exact[:1] or [file for file in files.files if word in file.name and not word.isdigit()]
    if len(matches) != 1:
        raise ShellError(f"{len(matches) or 'none'} of the case's dumps can be meant by '{word}'; '!case' lists them")
    return matches[0]


def _process_records(session: Session, process: Process, limit: int | None) -> Iterator[Record]:
    started = next(filter(None, (shot.moment.started for shot in process.shots)), None)
    text = f"Process {process.number}: {f'id {process.pid}' if process.pid else 'its id is not known'}"
    fields = ProcessFields(process=process.number, pid=process.pid, started=started.isoformat() if started else None)
    yield record(fields, text + (f", started {started:%Y-%m-%d %H:%M:%S %Z}".rstrip() if started else ""))
    for shot in process.shots[-(limit or 0) :]:
        file, moment, ground = shot.file, shot.moment, process.grounds.get(shot)
        is_series = len(session.case_files.shots(file)) > 1
        cells = {
            "dump": f"{'*' if shot is session.shot else ' '} {file.number}",
            "kind": file.kind.name,
            "taken": f"{shot.time:%Y-%m-%d %H:%M:%S %Z}".rstrip() if shot.time else None,
            "for": moment.event,
            "file": file.name + (f":{moment.line}, snapshot {shot.snapshot}" if is_series else ""),
            "grouped by": ground,
        }
        listed = CaseDumpFields(
            number=file.number,
            file=file.name,
            format=file.kind.name,
            process=process.number,
            snapshot=shot.snapshot,
            line=moment.line,
            time=shot.time.isoformat() if shot.time else None,
            event=moment.event,
            grouped_by=ground,
            open=shot is session.shot,
        )
        yield row(listed, cells)
    yield from omitted(len(process.shots), limit)


def _passed_over_records(files: CaseFiles, limit: int | None) -> Iterator[Record]:
    by_reason: dict[tuple[str, bool], list[str]] = {}
    for name, reason, is_loss in dict.fromkeys([*files.losses, *files.passed_over]):
        by_reason.setdefault((reason, is_loss), []).append(name)
    if by_reason:
        yield heading("", "Passed over")
    shown, left_out = list(by_reason)[: SHOWN_REASONS if limit else None], sum(map(len, by_reason.values()))
    for reason, is_loss in shown:
        for name in by_reason[reason, is_loss][:limit]:
            left_out -= 1
            yield record(PassedOverFields(file=name, reason=reason, may_be_dump=is_loss), f"  {name}: {reason}")
    if left_out:
        yield caveat(f"--all shows the other {counted(left_out, 'file')}.", omitted=left_out)
