"""Threads that are as fast as they are meant to be: a rate limiter holds them back, or their answers are coming."""

import re
from collections.abc import Sequence
from itertools import islice

from ddrshell.analysis.facts.object_search import ObjectSearch
from ddrshell.analysis.facts.threads import is_needed
from ddrshell.analysis.facts.waits import MAX_GROUPS, ON_NETWORK, Waits
from ddrshell.model.threads import JavaThread

NEAREST = 3  # frames of the program's own, in which a limiter is looked for
BRIEF = 0.02  # seconds
LIMITS_RATE = re.compile(r"Rate(?![a-z])|\brate|(?i:throttl|(token|leaky)_?bucket|bucket4j)|(Pac|\bpac)(e|ing)")
OF_NETWORK = re.compile(r"Socket|Selector|Transport|EventLoop")
READS_CLOCK = re.compile(r"System\.(nanoTime|currentTimeMillis)\(|Instant\.now\(")
TAKES = re.compile(r"Semaphore\.(try)?[aA]cquire")
GIVES = re.compile(r"Semaphore\.release\(")


def paced_threads(waits: Waits) -> set[JavaThread]:
    """Return the threads that wait for their turn at a rate limiter, or for the lock of one that does."""
    paced: set[JavaThread] = set()
    for group in waits.groups:
        first = group.threads[0]
        with waits.problems.guard(f'what paces "{first.name}"'):
            if _is_paced(waits, next(iter(waits.graph.waits_for(first)), first)):
                paced.update(group.threads)
    return paced


def _is_paced(waits: Waits, thread: JavaThread) -> bool:
    (kind, timed), own = waits.blocking(thread), waits.own_frames(thread)[:NEAREST]
    if (
        not own
        or kind not in ("sleep", "condition", "semaphore", "empty queue", "future", "latch", "")
        or thread.state == "RUNNABLE"
    ):
        return False
    if kind in ("future", "latch", "condition") and _is_being_answered(waits, thread):
        return True
    if kind in ("future", "latch"):
        return _is_answered_soon(waits, thread)
    if kind == "semaphore" and _is_refilled(waits, thread):
        return True
    if any(LIMITS_RATE.search(frame.method.full_name) for frame in own):
        return bool(timed) or kind != "semaphore"  # Permits that the workers give back limit no rate.
    return bool(timed) and kind != "semaphore" and waits.reach.code.books_time(own[0].method, READS_CLOCK)


def _is_being_answered(waits: Waits, thread: JavaThread) -> bool:
    """Return whether no work waits behind a client's caller, and that client's network thread is running."""
    if is_needed(waits.frames[thread], waits.pools.get(thread)) or waits.graph.stuck_behind([thread]):
        return False
    client = waits.own_frames(thread)[0].method.class_name
    inside = (t for t in waits.others([thread]) if _is_under_way(waits, t) and waits.is_in(t, client))
    return any(_serves_network(waits, other) for other in inside)


def _serves_network(waits: Waits, thread: JavaThread) -> bool:
    """Return whether a thread is in a transport's code, or between the calls that its main loop makes there."""
    is_inside = any(OF_NETWORK.search(frame.method.class_name) for frame in waits.frames[thread])
    return is_inside or waits.reach.code.names(waits.own_frames(thread)[-1].method, OF_NETWORK)


def _is_under_way(waits: Waits, thread: JavaThread) -> bool:
    """Return whether a thread is running, or only needs a lock that is free or whose holder is running."""
    holders = waits.graph.waits_for(thread)
    ahead = holders if holders or thread.state == "BLOCKED" else [thread]
    return all(each.state == "RUNNABLE" and waits.blocking(each).kind not in ON_NETWORK for each in ahead)


def _is_answered_soon(waits: Waits, thread: JavaThread) -> bool:
    """Return whether no work waits behind a thread, and one that can answer it only pauses, as for a group commit."""
    is_awaited = is_needed(waits.frames[thread], waits.pools.get(thread)) or waits.graph.stuck_behind([thread])
    blocker = None if is_awaited or thread in waits.graph.wanted else waits.reach.blocker(thread)
    pausing = (other for other in waits.others([thread]) if blocker and waits.blocking(other).kind == "sleep")
    for other in islice(pausing, MAX_GROUPS):
        if (waits.reach.sleep_seconds(other) or 1) <= BRIEF:
            search = ObjectSearch()
            search.add(other, waits.reach.objects_in(waits.own_frames(other)))
            if blocker in search.origins:
                return True
    return False


def _is_refilled(waits: Waits, thread: JavaThread) -> bool:
    """Return whether a periodic task, or a thread that sleeps in a loop, gives out permits and takes none."""
    reach = waits.reach
    permits = [each for each in reach.in_call(thread) if each.class_name.startswith("java.util.concurrent.Semaphore")]
    tasks = reach.scheduled_with(dict.fromkeys(waits.pools.values()), permits)
    if any(_only_gives(reach.task_code(task)) for task in tasks):
        return True
    for other in waits.others([thread]):
        frames = waits.own_frames(other)[:NEAREST] if waits.blocking(other).kind == "sleep" else []
        loop = next(filter(None, map(reach.code.innermost_loop, frames)), ())
        if _only_gives(reach.code.with_callees(loop)[0]) and reach.can_reach(other, permits):
            return True
    return False


def _only_gives(members: Sequence[str]) -> bool:
    return any(map(GIVES.search, members)) and not any(map(TAKES.search, members))
