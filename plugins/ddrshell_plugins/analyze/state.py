"""The facts about locks and memory, as records. What they mean is for the rules to say."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from ddrshell.api import (
    Case,
    Cycle,
    Fields,
    JavaClass,
    JavaObject,
    MemoryArea,
    Pointer,
    Record,
    Service,
    Unsupported,
    caveat,
    counted,
    note,
    object_link,
    record,
    size_text,
)
from ddrshell.api.facts import NOTABLE_SHARE
from ddrshell.internal import wanted_words
from ddrshell.plumbing.text import joined

from .._root_paths import unrooted_notes

SHOWN = 3  # deadlocks, and locks
SHOWN_THREADS = 6


class BriefDeadlock(Fields, kind="deadlock"):
    threads: list[str]
    stuck: list[str]
    timed: bool


class BriefWorldStop(Fields, kind="world_stop"):
    name: str
    unanswered: list[str]


class GcCycleFields(Fields, kind="gc_cycle"):
    name: str
    phase: str | None
    moving: bool


class HeapPressureFields(Fields, kind="heap_pressure"):
    used: int | None
    committed: int | None
    maximum: int | None
    nearly_full: bool | None


class ClockFields(Fields, kind="clock"):
    started: str | None
    dumped: str | None
    uptime: float | None
    at_least: bool


class BriefLeak(Fields, kind="leak"):
    address: JavaObject
    class_: JavaClass
    instances: int
    retained: int
    share: float
    accumulation_point: JavaObject
    owner: str | None


class BriefLockQueue(Fields, kind="lock_queue"):
    object: Pointer
    owner: str | None
    length: int


class BriefAbandonedLock(BriefLockQueue, kind="abandoned_lock"):
    pass


def _deadlock_records(case: Case) -> Iterator[Record]:
    deadlocks = case.facts.deadlocks
    for number, deadlock in enumerate(deadlocks):
        names = [case.thread(thread) for thread in deadlock.threads[:SHOWN_THREADS]]
        if len(deadlock.threads) > SHOWN_THREADS:
            names.append("...")
        text = (
            " -> ".join([*names, names[0]]) if isinstance(deadlock, Cycle) else f"a starved pool of {', '.join(names)}"
        )
        if deadlock.stuck:
            text += f", with {len(deadlock.stuck):,} more stuck behind"
        if deadlock.timed:
            text += ", until a timeout"
        threads, stuck = (list(map(case.name, each)) for each in (deadlock.threads, deadlock.stuck))
        lines = [f"  deadlock: {text}"] if number < SHOWN else []
        yield record(BriefDeadlock(threads=threads, stuck=stuck, timed=deadlock.timed), lines)
    if len(deadlocks) > SHOWN:
        yield note(f"  and {counted(len(deadlocks) - SHOWN, 'more deadlock')}")
    if not deadlocks:
        has_monitors = case.facts.has(Service.MONITORS)
        among = case.session.problems.among("locks") if has_monitors else " among java.util.concurrent's locks"
        yield note(f"  no cycle in the wait graph{among}, which leaves out {case.graph.unfollowed}")


def _queue_records(case: Case) -> Iterator[Record]:
    queues = case.facts.notable_queues
    for wait, threads in queues[:SHOWN]:
        line = f"  {counted(len(threads), 'thread')} {wanted_words(wait)} {case.object(wait.lock)}"
        if wait.lost_owner:
            line += ", whose owner has died"
        elif wait.owner:
            line += f", held by {case.thread(wait.owner)}"
        if case.facts.has(Service.OBJECTS):
            line += f"  {object_link(wait.lock.address)}"
        kind = BriefAbandonedLock if wait.lost_owner else BriefLockQueue
        owner = case.name(wait.owner) if wait.owner else None
        yield record(kind(object=Pointer(wait.lock.address), owner=owner, length=len(threads)), line)
    if (rest := len(queues) - SHOWN) > 0:
        yield caveat(f"  and {counted(rest, 'more lock')} with a long queue or a dead owner", omitted=rest)
    if case.facts.has(Service.MONITORS) and (stop := case.facts.world_stop):
        line = f"  {stop.name} is requested, and waits for {case.threads(stop.unanswered, SHOWN_THREADS)}"
        yield record(BriefWorldStop(name=stop.name, unanswered=list(map(case.name, stop.unanswered))), line)


def _clock_records(case: Case) -> Iterator[Record]:
    with suppress(Unsupported):
        started, uptime, is_lower_bound, dumped = case.session.vm.vitals.clock()
        parts = [f"started at {time_text(started)}"] if started else []
        if uptime:
            parts.append(f"had run for {'at least ' if is_lower_bound else ''}{duration_text(uptime)}")
        when = f"was taken at {time_text(dumped)}" if dumped else "does not tell when it was taken"
        text = f"  the JVM {', and '.join(parts)}" if parts else f"  the dump {when}"
        dumped = started + timedelta(seconds=uptime) if started and uptime else dumped
        start, end = (time.isoformat() if time else None for time in (started, dumped))
        yield record(ClockFields(started=start, dumped=end, uptime=uptime, at_least=is_lower_bound), text)


def duration_text(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def time_text(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} {time.tzname() or 'local time'}"


def _gc_cycle_records(case: Case) -> Iterator[Record]:
    if cycle := case.session.vm.gc_cycle():
        line = f"  the dump was taken during a {cycle.name}"
        if cycle.phase:
            line += f", while it was {cycle.phase}"
        if cycle.moving:
            line += "; an object may be in two places"
        yield record(GcCycleFields(name=cycle.name, phase=cycle.phase, moving=cycle.moving), line)


def _heap_records(case: Case) -> Iterator[Record]:
    try:
        heap, is_full = case.facts.heap_area, case.facts.heap_is_nearly_full
    except Unsupported:  # The areas' records say why.
        return
    text = _area_text(heap) + ("" if is_full is None else ", garbage included") + (": nearly full" if is_full else "")
    fields = HeapPressureFields(used=heap.used, committed=heap.committed, maximum=heap.limit, nearly_full=is_full)
    yield record(fields, text)


def _area_records(case: Case) -> Iterator[Record]:
    areas, lacking = case.session.health.areas()
    for area in areas:
        if area.name not in ("heap", "thread stacks") and area.committed:
            yield note(_area_text(area))
    for reason in dict.fromkeys(lacking.values()):
        yield caveat(f"  {joined([name for name in lacking if lacking[name] == reason])}: not known, as {reason}")


def _area_text(area: MemoryArea) -> str:
    if area.used is not None and not area.limits_committed:
        size = f"{size_text(area.used)} used"
    elif area.committed is not None:
        size = f"{size_text(area.committed)} committed"
    else:
        return f"  {area.name}: its size is not known"
    return f"  {area.name}: {size}" + (f" of at most {size_text(area.limit)} ({area.fill:.0%})" if area.limit else "")


def _holder_records(case: Case) -> Iterator[Record]:
    if not (case.walks_heap and case.facts.has(Service.HEAP)):
        return
    holders, live = case.facts.holders, case.live
    nothing = f", and nothing{case.session.problems.among('objects')} retains {NOTABLE_SHARE:.0%} of that"
    yield note(f"  {size_text(live)} of the heap is live{'' if holders else nothing}")
    for largest, instances, retained, point, path, *_ in holders:
        owner, share = path.owner if path else None, retained / live
        text = case.object(largest) if instances == 1 else f"{instances:,} of {largest.class_name}"
        if owner and text != f"class {owner}":
            text += f" under {owner}"
        text += f"  {Pointer(point.address, '!rootpath')}"
        fields = BriefLeak(
            address=largest,
            class_=largest.java_class,
            instances=instances,
            retained=retained,
            share=share,
            accumulation_point=point,
            owner=owner,
        )
        yield record(fields, f"    {size_text(retained)} ({share:.0%}) is kept by {text}")
    yield from unrooted_notes(case.session, live)


LOCK_PARTS = (_deadlock_records, _queue_records)
MEMORY_PARTS = (_clock_records, _gc_cycle_records, _heap_records, _area_records, _holder_records)
