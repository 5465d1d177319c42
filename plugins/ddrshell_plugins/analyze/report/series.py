"""What a series of dumps, or the light looks before a snapshot, show of a process at each moment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from ddrshell.analysis.facts.clocks import seconds_between, stamp_of
from ddrshell.api import Case, Service, Unsupported, size_text
from ddrshell.case.grouping import MAX_SERIES
from ddrshell.target.readings import Look

from ..sections import Analysis

AREAS = ("heap", "metaspace", "code cache", "direct buffers")
Figures = dict[tuple[str, str], int]  # by a plot's title and a line's name
THREADS, DESCRIPTORS = "Threads", "Open files and sockets"  # The others are of bytes.


class Plot(NamedTuple):
    title: str
    lines: dict[str, list[int | None]]  # None where that moment does not tell

    def amount(self, value: int | None) -> str:
        if value is None:
            return "-"
        return f"{value:,}" if self.title in (THREADS, DESCRIPTORS) else size_text(value)


class Series(NamedTuple):
    caption: str
    times: Sequence[float]  # seconds since the first moment; or its number from 1, if not every one has a time
    is_timed: bool
    plots: list[Plot]

    def time_text(self, time: float) -> str:
        if not self.is_timed:
            return f"dump {time:.0f}"
        if self.times[-1] >= 7200:
            return f"{time / 3600:,.1f} h"
        return f"{time:.1f} s" if self.times[-1] < 20 else f"{time:,.0f} s"


def series_of(analysis: Analysis) -> Iterator[Series]:
    case, session = analysis.case, analysis.session
    own = [*case.earlier, case]
    shots = session.case_files.process_of(session.shot).series if analysis.together and session.shot else []
    if len(shots) > 1 and not session.is_watched:
        # Thread dumps go on after the open one, or lie beside a heap dump.
        cut = f", the last of {len(shots):,}" if len(shots) > MAX_SERIES else ""
        yield from _of_dumps(analysis, [case.of(shot) for shot in shots[-MAX_SERIES:]], cut)
        own = [] if session.shot in shots else own
    yield from _of_dumps(analysis, own)
    if session.has(Service.PROCESS) and len(looks := session.target.readings.looks) > 1:
        times = [look.time - looks[0].time for look in looks]
        caption = f"{len(looks):,} looks at the running process. Its threads include the JVM's own."
        yield _series(caption, times, list(map(_of_look, looks)))


def _of_dumps(analysis: Analysis, cases: Sequence[Case], cut: str = "") -> Iterator[Series]:
    if len(cases) < 2:
        return
    stamps, moments = [stamp_of(case.session.vm) for case in cases], list[Figures]()
    for case in cases:
        moments.append({})
        with analysis.part("a dump of the series"):
            moments[-1].update(_of_dump(case))
    times = [0, *(seconds_between(stamps[0], stamp) or 0 for stamp in stamps[1:])]
    by_files = times[-1] and not all(stamp.uptime or stamp.time for stamp in stamps)
    caption = f"{len(cases):,} dumps{cut}." + (" Their times are those of the files." if by_files else "")
    if (series := _series(caption, times, moments)).plots:
        yield series


def _of_dump(case: Case) -> Iterator[tuple[tuple[str, str], int]]:
    facts = case.facts
    with suppress(Unsupported):
        yield (THREADS, "all"), len(facts.frames)
        doing = Counter(facts.work.activities.values())
        yield (THREADS, "not idle"), doing.total() - doing["idle"]
        yield (THREADS, "waiting for a lock"), doing["contending"]
        yield (THREADS, "waiting for I/O"), doing["reading"]
    with suppress(Unsupported):
        for name in AREAS:
            if (area := facts.areas.get(name)) and area.used is not None:
                yield (name.capitalize(), "used"), area.used
    with suppress(Unsupported):
        yield ("Heap", "live"), facts.live_bytes


def _of_look(look: Look) -> Figures:
    return {
        (THREADS, "all"): len(look.threads),
        (THREADS, "running"): sum(thread.is_running for thread in look.threads.values()),
        ("Memory", "resident"): look.resident,
        (DESCRIPTORS, "all"): look.descriptors,
    }


def _series(caption: str, times: Sequence[float], moments: Sequence[Figures]) -> Series:
    """Return the lines that have two points, and are not always zero."""
    plots: dict[str, Plot] = {}
    for title, name in dict.fromkeys(key for moment in moments for key in moment):
        values = [moment.get((title, name)) for moment in moments]
        if any(values) and len(values) - values.count(None) > 1:
            plots.setdefault(title, Plot(title, {})).lines[name] = values
    is_timed = all(before < after for before, after in pairwise(times))
    return Series(caption, times if is_timed else range(1, len(times) + 1), is_timed, list(plots.values()))
