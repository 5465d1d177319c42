"""What else is wrong in a dump, whatever it was taken for: hangs, a full heap, and what fills it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.analysis.locks.wait_graph import UNFOLLOWED
from ddrshell.api import (
    Case,
    Fields,
    JavaClass,
    JavaObject,
    Pointer,
    Record,
    WaitGraph,
    counted,
    note,
    object_link,
    record,
    size_text,
)
from ddrshell.model.vm import Vm

if TYPE_CHECKING:
    from ddrshell.analysis.heap.stages import Heap

SHOWN_CYCLES, SHOWN_THREADS, SHOWN_SUSPECTS = 3, 6, 3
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
    committed: int
    maximum: int | None
    nearly_full: bool | None


class LeakFields(Fields, kind="leak"):
    address: JavaObject
    class_: JavaClass
    instances: int
    retained: int
    share: float
    accumulation_point: JavaObject


class LockQueue(Fields, kind="lock_queue"):
    object: Pointer
    owner: str | None
    length: int


class AbandonedLock(LockQueue, kind="abandoned_lock"):
    pass


def hang_records(graph: WaitGraph, case: Case) -> Iterator[Record]:
    cycles, session = graph.cycles(), case.session
    for number, cycle in enumerate(cycles):
        names = [case.thread(thread) for thread in cycle.threads]
        shown = names if len(names) <= SHOWN_THREADS else [*names[:SHOWN_THREADS], "..."]
        ring = " -> ".join([*shown, names[0]])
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
        yield note(f"  no deadlock{session.problems.among('locks')}; not followed: {UNFOLLOWED}")
    notable = [queue for queue in graph.queues if queue.wait.lost_owner or len(queue.threads) >= LONG_QUEUE]
    for (relation, found, owner, lost, *_), threads in notable[:SHOWN_CYCLES]:
        holder = ", whose owner has died" if lost else f", held by {case.thread(owner)}" if owner else ""
        lock = case.object(found)
        line = f"  {counted(len(threads), 'thread')} {relation} on {lock}{holder}  {object_link(found.address)}"
        kind, name = AbandonedLock if lost else LockQueue, case.name(owner) if owner else None
        yield record(kind(object=Pointer(found.address), owner=name, length=len(threads)), line)
    stop = session.locks.world_stop()
    if stop and not stop.reached and stop.unanswered:
        late = ", ".join(map(case.thread, stop.unanswered[:SHOWN_THREADS]))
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


def pressure_records(vm: Vm) -> Iterator[Record]:
    spaces, maximum = vm.heap_shape.spaces(), vm.heap_shape.capacity()
    committed = sum(space.end - space.start for space in spaces)
    used = None if any(space.used is None for space in spaces) else sum(space.used or 0 for space in spaces)
    share = used / maximum if used is not None and maximum else None
    tight = None if share is None else share >= TIGHT
    text = f"{size_text(committed)} committed" if used is None else f"{size_text(used)} used"
    text += f" of at most {size_text(maximum)}" if maximum else ""
    text += "" if share is None else f" ({share:.0%}), garbage included" + (": nearly full" if tight else "")
    yield record(HeapPressureFields(used=used, committed=committed, maximum=maximum, nearly_full=tight), f"  {text}")


def suspect_records(heap: "Heap", case: Case) -> Iterator[Record]:
    from ddrshell.analysis.heap.dominators import TOP
    from ddrshell.analysis.heap.suspects import accumulation_point, suspects

    tree, index = heap.dominators(), heap.index()
    live = int(tree.retained[tree.children(TOP)].sum())
    found = suspects(index, tree, max(int(live * SUSPECT_SHARE), 1))
    nothing = f", and nothing{heap.problems.among('objects')} retains {SUSPECT_SHARE:.0%} of that"
    yield note(f"  {size_text(live)} is live{'' if found else nothing}")
    for nodes, retained in found[:SHOWN_SUSPECTS]:
        largest, pile = index.object(nodes[0]), index.object(accumulation_point(index, tree, int(nodes[0])))
        holder = case.object(largest) if len(nodes) == 1 else f"{len(nodes):,} of {largest.java_class.name}"
        link = Pointer(pile.address, "!rootpath")
        lines = [
            f"  suspect: {size_text(retained)} ({retained / live:.0%}) is kept by {holder}",
            f"    {'it' if len(nodes) == 1 else 'the largest'} piles up in {case.object(pile)}  {link}",
        ]
        yield record(
            LeakFields(
                address=largest,
                class_=largest.java_class,
                instances=len(nodes),
                retained=retained,
                share=retained / live,
                accumulation_point=pile,
            ),
            lines,
        )
