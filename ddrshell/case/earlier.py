"""Which dumps show a process before a given one: those of its case, and those that `--earlier` names."""

from collections.abc import Sequence

from ddrshell.case.grouping import ALONE, CRASH_LOG, MAX_SERIES, Process
from ddrshell.case.identity import Shot, are_apart, seconds_between
from ddrshell.plumbing.errors import CannotOpen


def shots_before(shot: Shot, process: Process) -> list[Shot]:
    """Return the series before a snapshot. For a dump with a heap, which is large, return the first of its kind."""
    kind = shot.file.kind.name
    if kind not in ALONE:
        return process.series[: process.series.index(shot)][-MAX_SERIES:]
    alike = [each for each in process.shots if each.file.kind.name == kind != CRASH_LOG]
    return [each for each in alike[:1] if (seconds_between(each, shot) or 0) > 0]


def require_series(shots: Sequence[Shot]) -> None:
    """Raise CannotOpen unless nothing speaks against their being of one process, in this order."""
    for position, shot in enumerate(shots):
        for later in shots[position + 1 :]:
            given = f"--earlier {shot.file.path}"
            if are_apart(shot, later):
                ids = f" (id {shot.pid}, not {later.pid})" if shot.pid and later.pid and shot.pid != later.pid else ""
                raise CannotOpen(f"{given} is of another process than {later.file.path}{ids}")
            if shot.file.contents.core.samefile(later.file.contents.core) and shot.snapshot == later.snapshot:
                raise CannotOpen(f"{given} is the same dump as {later.file.path}")
            if (seconds := seconds_between(shot, later) or 0) < 0:
                raise CannotOpen(f"{given} was taken {-seconds:,.1f} s after {later.file.path}; give the oldest first")
