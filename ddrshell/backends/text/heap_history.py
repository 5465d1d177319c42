"""HotSpot's log of the heap before and after its last collections, which a core and a crash log both have.

Source: GCHeapLog in gc/shared/collectedHeap.cpp, and each collector's print_on, JDK 7 to 25.
"""

import re
from collections.abc import Iterable

from ddrshell.model.gc_history import GcHistory, GcKind, GcRun, GcTotal
from ddrshell.model.vitals import Clock, Event

TITLE = re.compile(r"(?i)\{?heap (before|after) GC invocations=(\d{1,20}) \(full (\d{1,20})\)")
SIZE = r"(\d{1,20})([BKMG])"
GENERATION = re.compile(rf"(?m)^(?!.{{0,40}}[pP]erm).{{1,40}}? total .{{1,60}}?, used {SIZE}")
CONCURRENT = re.compile(rf"ZHeap {{1,40}}used {SIZE}|committed, {SIZE} used")  # ZGC, or Shenandoah
MAX_TITLE = 120  # characters. In a crash log, a line comes before it.
MAX_TEXT = 4096


def heap_history(events: Iterable[Event], clock: Clock) -> GcHistory:
    """Return the collections in the events. A collector counts a full one either before or after it logs the start."""
    runs: list[GcRun] = []
    totals: list[GcTotal] = []
    began: tuple[float, int | None] | None = None
    fulls: int | None = None  # before the collection
    is_first = True
    for event in events:
        text = event.text[:MAX_TEXT]
        title = TITLE.search(text, 0, MAX_TITLE)
        if title is None or event.time is None:
            continue
        count, full = int(title[2]), int(title[3])
        if title[1].lower() == "before":
            began, fulls = (event.time, _used(text)), full if fulls is None else fulls
            continue
        kind: GcKind = "full" if fulls is not None and full > fulls else "young"
        if CONCURRENT.search(text):
            kind, totals = "concurrent", [GcTotal("concurrent", count)]
        else:
            totals = [GcTotal("young", max(count - full, 0)), GcTotal("full", full)]
        if kind == "young" and is_first and full:
            kind = "any"
        if began:
            runs.append(GcRun(kind, began[0], event.time, began[1], _used(text)))
        began, fulls, is_first = None, full, False
    return GcHistory(totals, runs, None if clock.is_lower_bound else clock.uptime, began[0] if began else None)


def _used(text: str) -> int | None:
    if concurrent := CONCURRENT.search(text):
        sizes = [(concurrent[1] or concurrent[3], concurrent[2] or concurrent[4])]
    else:
        sizes = GENERATION.findall(text)
    return sum(int(number) << 10 * "BKMG".index(unit) for number, unit in sizes) if sizes else None
