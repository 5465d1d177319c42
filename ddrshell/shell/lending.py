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
ON_MONITORS = ("!deadlock", "!threadmonitors")  # An HPROF file answers these, but only for java.util.concurrent.
Run = Callable[[Session], Iterator[Record]]


def may_lend(stage: Arguments) -> bool:
    """Return whether a command only reads, and is given no address: that would mean another object in another dump."""
    return stage.command.role == "plugin" and not must_finish(stage) and not any(map(ADDRESS.search, stage.words))


def answered(session: Session, stage: Arguments, run: Run) -> Iterator[Record]:
    """Yield the open dump's answer; or if it has none, that of the most telling other dump which has."""
    try:
        records = _started(run(session))
    except Unsupported as lack:
        lent = _lent(session, run)
        if lent is None:
            if others := ", ".join(f"'!case {shot.file.number}' ({kind})" for kind, shot in session.nearest().items()):
                lack.add_note(f"other dumps of this process: {others}")
            raise
        yield from lent
        return
    if stage.command.name not in ON_MONITORS or session.has(Service.MONITORS):
        yield from records
        return
    own = list(records)
    yield from own
    cycles = [sorted(map(str, each.fields["threads"])) for each in own if each.kind == "deadlock"]
    if lent := _lent(session, run):
        yield heading()
        yield from (r for r in lent if r.kind != "deadlock" or sorted(map(str, r.fields["threads"])) not in cycles)


def _lent(session: Session, run: Run) -> Iterator[Record] | None:
    for shot in session.nearest().values():
        with session.problems.held_back() as problems, suppress(Unsupported, CannotOpen):
            other = session.beside(shot)
            if not _has_moved_on(session, other):
                records = _started(run(other))
                break
    else:
        return None
    session.problems.repeat(problem._replace(message=f"{shot.file.name}: {problem.message}") for problem in problems)
    return chain([_source(session, shot)], records)


def _has_moved_on(session: Session, other: Session) -> bool:
    """Return whether a dump that has threads and no monitors is not in the state that another's monitors describe."""
    from ddrshell.analysis.facts.joined import positions

    if session.has(Service.MONITORS) or not (session.has(Service.THREADS) and other.has(Service.MONITORS)):
        return False
    ours, theirs = (
        positions((thread for thread in each.threads(virtual=False) if thread.state == "BLOCKED"), each.frames)
        for each in (session, other)
    )
    return session.has(Service.OBJECTS) and ours != theirs


def _source(session: Session, shot: Shot) -> Record:
    seconds = seconds_between(session.shot, shot) if session.shot else None
    when = f", taken {abs(seconds):,.0f} s {'later' if seconds > 0 else 'earlier'}" if seconds else ""
    text = f"From {shot.file.name}{when}. Its addresses hold only after '!case {shot.file.number}'."
    return caveat(text, file=shot.file.name)


def _started(records: Iterator[Record]) -> Iterator[Record]:
    """Return the same records, after running their command as far as the first."""
    first = next(records, None)
    return chain([first] if first else [], records)
