"""What else is wrong in a dump, whatever it was taken for: hangs, a full heap, and what fills it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.describe import object_link
from ddrshell.jvm.hangs import UNFOLLOWED, WaitGraph
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.vm import Vm
from ddrshell.records import Pointer, Record, note, record
from ddrshell.text import counted, size_text
from ddrshell.triage.wording import Wording

if TYPE_CHECKING:
    from ddrshell.heap.model import Heap

SHOWN_CYCLES, SHOWN_THREADS, SHOWN_SUSPECTS = 3, 6, 3
LONG_QUEUE = 5
TIGHT = 0.85
SUSPECT_SHARE = 0.1


def hang_records(graph: WaitGraph, wording: Wording) -> Iterator[Record]:
    cycles, objects = graph.cycles(), graph.locking.vm.objects
    for number, cycle in enumerate(cycles):
        names = [wording.thread(thread) for thread in cycle.threads]
        ring = " -> ".join([*names[:SHOWN_THREADS], *["..."][: len(names) > SHOWN_THREADS], names[0]])
        remarks = (
            f", with {len(cycle.stuck):,} more stuck behind" * bool(cycle.stuck) + ", until a timeout" * cycle.timed
        )
        yield record(
            "deadlock",
            [f"  deadlock: {ring}{remarks}"] if number < SHOWN_CYCLES else [],
            threads=[wording.name(thread) for thread in cycle.threads],
            stuck=[wording.name(thread) for thread in cycle.stuck],
            timed=cycle.timed,
        )
    if len(cycles) > SHOWN_CYCLES:
        yield note(f"  and {counted(len(cycles) - SHOWN_CYCLES, 'more deadlock')}")
    if not cycles:
        yield note(f"  no deadlock{graph.locking.problems.among('locks')}; not followed: {UNFOLLOWED}")
    notable = [queue for queue in graph.queues if queue.ownership.lost_owner or len(queue.threads) >= LONG_QUEUE]
    for wait, (owner, lost, _), threads in notable[:SHOWN_CYCLES]:
        holder = ", whose owner has died" if lost else f", held by {wording.thread(owner)}" if owner else ""
        lock = wording.object(JavaObject(objects, wait.object))
        line = f"  {counted(len(threads), 'thread')} {wait.relation} on {lock}{holder}  {object_link(wait.object)}"
        fields = {"object": Pointer(wait.object), "owner": owner and wording.name(owner), "length": len(threads)}
        yield record("abandoned_lock" if lost else "lock_queue", line, **fields)
    stop = graph.locking.vm.locks.world_stop()
    if stop and not stop.reached and stop.unanswered:
        late = ", ".join(map(wording.thread, stop.unanswered[:SHOWN_THREADS]))
        line = f"  {stop.name} is requested, and waits for {late}"
        yield record("world_stop", line, name=stop.name, unanswered=list(map(wording.name, stop.unanswered)))


def gc_cycle_records(vm: Vm) -> Iterator[Record]:
    if cycle := vm.gc_cycle():
        line = f"  the dump was taken during a {cycle.name}"
        if cycle.phase:
            line += f", while it was {cycle.phase}"
        if cycle.moving:
            line += "; an object may be in two places"
        yield record("gc_cycle", line, name=cycle.name, phase=cycle.phase, moving=cycle.moving)


def pressure_records(vm: Vm) -> Iterator[Record]:
    spaces, maximum = vm.heap_shape.spaces(), vm.heap_shape.capacity()
    committed = sum(space.end - space.start for space in spaces)
    used = None if any(space.used is None for space in spaces) else sum(space.used or 0 for space in spaces)
    share = used / maximum if used is not None and maximum else None
    tight = None if share is None else share >= TIGHT
    text = f"{size_text(committed)} committed" if used is None else f"{size_text(used)} used"
    text += f" of at most {size_text(maximum)}" if maximum else ""
    text += "" if share is None else f" ({share:.0%}), garbage included" + ": nearly full" * bool(tight)
    yield record("heap_pressure", f"  {text}", used=used, committed=committed, maximum=maximum, nearly_full=tight)


def suspect_records(heap: "Heap", wording: Wording) -> Iterator[Record]:
    from ddrshell.heap.dominators import TOP
    from ddrshell.heap.suspects import accumulation_point, suspects

    tree, index = heap.dominators(), heap.index()
    live = int(tree.retained[tree.children(TOP)].sum())
    found = suspects(index, tree, max(int(live * SUSPECT_SHARE), 1))
    nothing = f", and nothing{heap.problems.among('objects')} retains {SUSPECT_SHARE:.0%} of that"
    yield note(f"  {size_text(live)} is live{'' if found else nothing}")
    for nodes, retained in found[:SHOWN_SUSPECTS]:
        largest, pile = index.object(nodes[0]), index.object(accumulation_point(index, tree, int(nodes[0])))
        holder = wording.object(largest) if len(nodes) == 1 else f"{len(nodes):,} of {largest.java_class.name}"
        link = Pointer(pile.address, "!rootpath")
        lines = [
            f"  suspect: {size_text(retained)} ({retained / live:.0%}) is kept by {holder}",
            f"    {'it' if len(nodes) == 1 else 'the largest'} piles up in {wording.object(pile)}  {link}",
        ]
        fields = {"address": largest, "class": largest.java_class, "instances": len(nodes), "retained": retained}
        yield record("leak", lines, **fields, share=retained / live, accumulation_point=pile)
