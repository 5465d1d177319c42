"""Pools whose threads all wait for tasks that only those threads could run."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, counted, thread_link

from .._pools import pool_text, queued_text
from .._waits import place_of


def findings(case: Case) -> Iterator[Finding]:
    for pools, threads, stuck, timed in case.graph.starvations():
        if any(queue.wait.what == "carrier" and queue.wait.executor in pools for queue in case.graph.queues):
            continue  # These are pinned carriers.
        names = " and ".join(pool_text(case, pool) for pool in pools)
        places = Counter(place_of(case.session, thread) for thread in threads)
        others = [thread for thread in threads if not any(thread in pool.workers for pool in pools)]
        through = f", through {case.threads(others)}," if others else ""
        yield Finding(
            "pool_starvation",
            f"Every thread of {names} waits{through} for a task that is queued in "
            f"{'the same pool' if len(pools) == 1 else 'one of those pools'}, "
            f"so {queued_text(*pools)} cannot run{' until a timeout' if timed else ''}.",
            [f"{counted(count, 'thread')} at {place}" for place, count in places.most_common(3)],
            "Run the inner tasks on a pool of their own, or compose the futures instead of waiting for them.",
            ["!executors", "!deadlock", thread_link(threads[0])],
            threads,
            [kind for pool in pools for kind, _ in pool.task_kinds().most_common(2)],
            Rank.ROOT_CAUSE,
            len(threads) + len(stuck),
        )
