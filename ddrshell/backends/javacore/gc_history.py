"""The collections in a javacore's GC history, whose entries have a time of day."""

import re
from collections.abc import Iterable

from ddrshell.model.gc_history import GcHistory, GcKind, GcRun, GcTotal
from ddrshell.model.vitals import Clock

DAY = 24 * 3600
EDGE = re.compile(r"(\d\d):(\d\d):(\d\d):(\d{1,9}) GMT \S++ - [ *<>]*+(Local|Global)GC (start|end)")
COUNT = re.compile(r"(global|scavenge)count=(\d{1,20})")
FREE = re.compile(r"memory=(\d{1,20})/(\d{1,20})")
KINDS: dict[str, GcKind] = {"Local": "young", "Global": "full", "scavenge": "young", "global": "full"}


def gc_history(entries: Iterable[str], clock: Clock) -> GcHistory:
    """Return the collections in entries that come oldest first. Their clock starts at the midnight before the first."""
    runs: list[GcRun] = []
    counts: dict[GcKind, int] = {}
    began: dict[GcKind, float] = {}
    time: float | None = None
    for entry in entries:
        if edge := EDGE.match(entry):
            time = _next(time, int(edge[1]) * 3600 + int(edge[2]) * 60 + float(f"{edge[3]}.{edge[4]}"))
            kind = KINDS[edge[5]]
            counts |= {KINDS[name]: int(count) for name, count in COUNT.findall(entry)}
            if edge[6] == "start":
                began[kind] = time
            elif kind in began:
                free = FREE.search(entry)
                runs.append(GcRun(kind, began.pop(kind), time, None, int(free[2]) - int(free[1]) if free else None))
    now = None
    if clock.started and clock.started.tzinfo and clock.uptime is not None:
        now = _next(time, (clock.started.timestamp() + clock.uptime) % DAY)
    return GcHistory([GcTotal(kind, count) for kind, count in sorted(counts.items(), reverse=True)], runs, now)


def _next(time: float | None, of_day: float) -> float:
    """Return the first moment from `time` on that has this time of day. Clocks may differ by a second."""
    return of_day if time is None else max(time, time + (of_day - time + 1) % DAY - 1)
