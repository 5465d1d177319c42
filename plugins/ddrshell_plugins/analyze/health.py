"""What else is wrong in a dump, whatever it was taken for: hangs, a full heap, and what fills it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from ddrshell.api import (
    Case,
    Cycle,
    Fields,
    JavaClass,
    JavaObject,
    MemoryArea,
    Pointer,
    Record,
    Session,
    Unsupported,
    WaitGraph,
    caveat,
    counted,
    note,
    object_link,
    record,
    size_text,
)
from ddrshell.model.vm import Vm

from .._piles import static_owner
from .._root_paths import unrooted_notes
from .._waits import wanted_words

TIME = "%Y-%m-%d %H:%M:%S UTC"
SHOWN_CYCLES = 3
SHOWN_THREADS = 6
LONG_QUEUE = 5
TIGHT = 0.85
SUSPECT_SHARE = 0.1


class DeadlockFields(Fields, kind="deadlock"):
    threads: list[str]
    stuck: list[str]
    timed: bool


class WorldStopFields(Fields, kind="world_stop"):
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


class LeakFields(Fields, kind="leak"):
    address: JavaObject
    class_: JavaClass
    instances: int
    retained: int
    share: float
    accumulation_point: JavaObject
    owner: str | None


class LockQueue(Fields, kind="lock_queue"):
    object: Pointer
    owner: str | None
    length: int


class AbandonedLock(LockQueue, kind="abandoned_lock"):
    pass


def hang_records(graph: WaitGraph, case: Case) -> Iterator[Record]:
    cycles, session = graph.deadlocks(), case.session
    for number, cycle in enumerate(cycles):
        names = [case.thread(thread) for thread in cycle.threads]
        shown = names if len(names) <= SHOWN_THREADS else [*names[:SHOWN_THREADS], "..."]
        ring = " -> ".join([*shown, names[0]]) if isinstance(cycle, Cycle) else f"a starved pool of {', '.join(shown)}"
        remarks = (f", with {len(cycle.stuck):,} more stuck behind" if cycle.stuck else "") + (
            ", until a timeout" if cycle.timed else ""
        )
        yield record(
            DeadlockFields(
                threads=[case.name(thread) for thread in cycle.threads],
                stuck=[case.name(thread) for thread in cycle.stuck],
                timed=cycle.timed,
            ),
            [f"  deadlock: {ring}{remarks}"] if number < SHOWN_CYCLES else [],
        )
    if len(cycles) > SHOWN_CYCLES:
        yield note(f"  and {counted(len(cycles) - SHOWN_CYCLES, 'more deadlock')}")
    if not cycles:
        among = " among java.util.concurrent's locks" if session.locks.unrecorded else session.problems.among("locks")
        yield note(f"  no deadlock{among}; not followed: {graph.unfollowed}")
    locks = [queue for queue in graph.queues if queue.wait.what in ("lock", "turn", "class")]
    notable = [queue for queue in locks if queue.wait.lost_owner or len(queue.threads) >= LONG_QUEUE]
    for wait, threads in notable[:SHOWN_CYCLES]:
        found, owner, lost = wait.lock, wait.owner, wait.lost_owner
        holder = ", whose owner has died" if lost else f", held by {case.thread(owner)}" if owner else ""
        lock = case.object(found)
        line = f"  {counted(len(threads), 'thread')} {wanted_words(wait)} {lock}{holder}  {object_link(found.address)}"
        kind, name = AbandonedLock if lost else LockQueue, case.name(owner) if owner else None
        yield record(kind(object=Pointer(found.address), owner=name, length=len(threads)), line)
    if len(notable) > SHOWN_CYCLES:
        rest = len(notable) - SHOWN_CYCLES
        yield caveat(f"  and {counted(rest, 'more lock')} with a long queue or a dead owner", omitted=rest)
    stop = session.locks.world_stop()
    if stop and not stop.reached and stop.unanswered:
        late = case.threads(stop.unanswered, SHOWN_THREADS)
        line = f"  {stop.name} is requested, and waits for {late}"
        yield record(WorldStopFields(name=stop.name, unanswered=list(map(case.name, stop.unanswered))), line)


def gc_cycle_records(vm: Vm) -> Iterator[Record]:
    if cycle := vm.gc_cycle():
        line = f"  the dump was taken during a {cycle.name}"
        if cycle.phase:
            line += f", while it was {cycle.phase}"
        if cycle.moving:
            line += "; an object may be in two places"
        yield record(GcCycleFields(name=cycle.name, phase=cycle.phase, moving=cycle.moving), line)


def clock_records(session: Session) -> Iterator[Record]:
    with suppress(Unsupported):
        started, uptime, is_lower_bound, dumped = session.health.clock()
        elapsed = None if uptime is None else timedelta(seconds=uptime)
        facts = [f"started at {started:{TIME}}"] if started else []
        facts += [f"had run for {'at least ' if is_lower_bound else ''}{_duration(uptime)}"] if uptime else []
        when = f"was taken at {dumped:{TIME}}" if dumped else "does not tell when it was taken"
        text = f"  the JVM {', and '.join(facts)}" if facts else f"  the dump {when}"
        dumped = started + elapsed if started and elapsed else dumped
        fields = ClockFields(
            started=started.isoformat() if started else None,
            dumped=dumped.isoformat() if dumped else None,
            uptime=uptime,
            at_least=is_lower_bound,
        )
        yield record(fields, text)


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def pressure_records(session: Session) -> Iterator[Record]:
    heap = session.health.heap()
    share = None if heap.used is None else heap.fill
    tight = None if share is None else share >= TIGHT
    text = _area_text(heap) + ("" if share is None else ", garbage included") + (": nearly full" if tight else "")
    fields = HeapPressureFields(used=heap.used, committed=heap.committed, maximum=heap.limit, nearly_full=tight)
    yield record(fields, text)


def area_records(session: Session) -> Iterator[Record]:
    areas, lacking = session.health.areas()
    yield from (
        note(_area_text(area)) for area in areas if area.name not in ("heap", "thread stacks") and area.committed
    )
    for reason in dict.fromkeys(lacking.values()):
        yield caveat(f"  {' and '.join(name for name in lacking if lacking[name] == reason)}: not known, as {reason}")


def _area_text(area: MemoryArea) -> str:
    if area.used is not None and not area.limits_committed:
        size = f"{size_text(area.used)} used"
    elif area.committed is not None:
        size = f"{size_text(area.committed)} committed"
    else:
        return f"  {area.name}: its size is not known"
    return f"  {area.name}: {size}" + (f" of at most {size_text(area.limit)} ({area.fill:.0%})" if area.limit else "")


def suspect_records(case: Case) -> Iterator[Record]:
    """Yield the largest holders. Whether one is a leak is for a rule to say."""
    heap, live = case.session.heap, case.live
    found = heap.suspects(max(int(live * SUSPECT_SHARE), 1))
    nothing = f", and nothing{case.session.problems.among('objects')} retains {SUSPECT_SHARE:.0%} of that"
    yield note(f"  {size_text(live)} of the heap is live{'' if found else nothing}")
    for suspect in found:
        largest, retained = suspect[0], heap.retained(suspect).bytes
        pile = heap.accumulation_point(largest)
        holder = case.object(largest) if len(suspect) == 1 else f"{len(suspect):,} of {largest.java_class.name}"
        link, owner = Pointer(pile.address, "!rootpath"), static_owner(heap.root_path(pile))
        holder += f" under {owner}" if owner else ""
        yield record(
            LeakFields(
                address=largest,
                class_=largest.java_class,
                instances=len(suspect),
                retained=retained,
                share=retained / live,
                accumulation_point=pile,
                owner=owner,
            ),
            f"    {size_text(retained)} ({retained / live:.0%}) is kept by {holder}  {link}",
        )
    yield from unrooted_notes(case.session, live)
