"""Has another dump of the same process answer a command that the open one cannot."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from ddrshell.api.records import Record, caveat, heading
from ddrshell.api.session import Session
from ddrshell.case.identity import Shot, seconds_between
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import CannotOpen, Unsupported
from ddrshell.shell.line_files import must_finish
from ddrshell.shell.parse.arguments import Arguments

ADDRESS = re.compile(r"0x[0-9a-f]|\b(?=[a-f]{0,15}[0-9])[0-9a-f]{7,16}\b", re.IGNORECASE)
# A dump without the service answers these in part, and one with it gives the rest.
COMPLETED_BY = {
    "!deadlock": Service.MONITORS,
    "!threadmonitors": Service.MONITORS,
    "!memory": Service.VM_MEMORY,
    "!registers": Service.THREADS,  # A core whose VM is lost has those of the abort, and not those of the fault.
}
ON_MONITORS = ("!deadlock", "!threadmonitors", "!monitors")
Run = Callable[[Session], Iterator[Record]]


def may_lend(stage: Arguments) -> bool:
    """Return whether a command only reads, and is given no address: that would mean another object in another dump."""
    return stage.command.role == "plugin" and not must_finish(stage) and not any(map(ADDRESS.search, stage.words))


def answered(session: Session, command: str, run: Run) -> Iterator[Record]:
    """Yield the open dump's answer; or if it has none, that of the most telling other dump which has."""
    service = COMPLETED_BY.get(command)
    try:
        records = _started(run(session))
    except Unsupported as lack:
        if lent := _lent(session, command, run, None):
            yield from lent
            return
        if others := ", ".join(f"'!case {shot.file.number}' ({kind})" for kind, shot in session.nearest().items()):
            lack.add_note(f"other dumps of this process: {others}")
        raise
    cycles = []
    for each in records:
        cycles += [_cycle(each)] if each.kind == "deadlock" else []
        yield each
    if service and not session.has(service) and (lent := _lent(session, command, run, service)):
        yield heading()
        yield from (each for each in lent if each.kind != "deadlock" or _cycle(each) not in cycles)


def _cycle(deadlock: Record) -> list[str]:
    return sorted(map(str, deadlock.fields["threads"]))


def _lent(session: Session, command: str, run: Run, service: Service | None) -> Iterator[Record] | None:
    for shot in session.nearest().values():
        with session.problems.held_back() as problems, suppress(Unsupported, CannotOpen):
            other = session.beside(shot)
            if (not service or other.has(service)) and not (command in ON_MONITORS and _has_moved_on(session, other)):
                records = _started(run(other))
                break
    else:
        return None
    session.problems.repeat(problem._replace(message=f"{shot.file.name}: {problem.message}") for problem in problems)
    return chain([_source(session, shot)], records)


def _has_moved_on(session: Session, other: Session) -> bool:
    """Return whether other threads are blocked, or at other places, in an HPROF file than in the dump with monitors."""
    from ddrshell.analysis.facts.joined import positions

    if not (session.has(Service.THREADS) and session.has(Service.OBJECTS)):
        return False
    ours, theirs = (
        positions((thread for thread in each.threads(virtual=False) if thread.state == "BLOCKED"), each.frames)
        for each in (session, other)
    )
    return ours != theirs


def _source(session: Session, shot: Shot) -> Record:
    seconds = seconds_between(session.shot, shot) if session.shot else None
    when = f", taken {abs(seconds):,.0f} s {'later' if seconds > 0 else 'earlier'}" if seconds else ""
    text = f"From {shot.file.name}{when}. Its addresses hold only after '!case {shot.file.number}'."
    return caveat(text, file=shot.file.name)


def _started(records: Iterator[Record]) -> Iterator[Record]:
    """Return the same records, after running their command as far as the first."""
    first = next(records, None)
    return chain([first] if first else [], records)
