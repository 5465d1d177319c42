"""A pool whose threads are all held up, at whatever places, while tasks queue."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, counted, thread_link

from .._activity import activity, is_saturated
from .._pools import pool_text, queued_text
from .._waits import place_of

LARGE_POOL = 20  # threads
LEAST_QUEUED_IF_SMALL = 20


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    deadlocked = {thread for found in case.graph.deadlocks() for thread in [*found.threads, *found.stuck]}
    for pool in session.executors():
        if pool.queued == 0 or not is_saturated(pool) or deadlocked.intersection(pool.workers):
            continue
        doings = {activity(thread, session.frames(thread), pool) for thread in pool.workers}
        # A small pool that works through a batch is always full, so only waits with no timeout count there.
        is_untimed = all(thread.state == "WAITING" for thread in pool.workers)
        is_long = pool.queued is not None and pool.queued >= LEAST_QUEUED_IF_SMALL
        is_notable = len(pool.workers) >= LARGE_POOL or (is_untimed and is_long)
        if not is_notable or doings & {"running", "idle", "sleeping"}:
            continue
        places = Counter(place_of(session, thread) for thread in pool.workers)
        yield Finding(
            "pool_saturation",
            f"Every thread of {pool_text(case, pool)} is held up, and {queued_text(pool)} cannot start.",
            [f"{counted(count, 'thread')} at {place}" for place, count in places.most_common(4)],
            "Give those waits a timeout, and find what they wait for, before enlarging the pool.",
            ["!executors", "!threads --group", thread_link(pool.workers[0])],
            pool.workers,
            rank=Rank.SYMPTOM,
        )
