"""A pool whose threads are all held up, at whatever places, while tasks queue."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Rank, thread_link
from ddrshell.api.facts import is_saturated

NEEDS = ("pools", "work")
LARGE_POOL = 20  # threads
LEAST_QUEUED_IF_SMALL = 20
LEAST_CALLERS = 2  # threads that wait for tasks in the common pool's queue
FOR_STARVED = "Give the tasks that block, or that never end, threads of their own."
FOR_SATURATED = "Give those waits a timeout, and find what they wait for, before enlarging the pool."
COMMON = "ForkJoinPool.commonPool-"


def findings(case: Case) -> Iterator[Finding]:
    for pool in case.facts.pools:
        if pool.queued == 0 or not is_saturated(pool):
            continue
        if not {thread.carrier for thread in case.facts.work.activities}.isdisjoint(pool.workers):
            continue  # A carrier's own stack says nothing of its work. Pinned carriers have a rule of their own.
        activities = set(map(case.facts.work.activities.get, pool.workers))
        # A small pool that works through a batch is always full, so only waits with no timeout count there.
        is_untimed = all(thread.state == "WAITING" for thread in pool.workers)
        is_notable = len(pool.workers) >= LARGE_POOL or (is_untimed and (pool.queued or 0) >= LEAST_QUEUED_IF_SMALL)
        callers = [thread for queue in case.graph.queues if queue.wait.executor is pool for thread in queue.threads]
        # The whole JVM shares the common pool, which is sized for tasks that compute.
        is_hogged = len(callers) >= LEAST_CALLERS and all(COMMON in thread.name for thread in pool.workers)
        # Tasks that wait for work, such as a listener or a watcher, never give their threads back.
        is_starved = (is_hogged and "running" not in activities) or (activities == {"idle"} and bool(callers))
        if not is_starved and (activities & {"running", "idle", "sleeping"} or not is_notable):
            continue
        if all(thread in case.facts.paced for thread in pool.workers):
            continue
        places = Counter(map(case.place, pool.workers))
        yield Finding(
            "pool_starvation" if is_starved else "pool_saturation",
            f"Every thread of {case.pool(pool)} is held up, and {case.queued(pool)} cannot start.",
            [Measure(count, "thread", f"at {place}") for place, count in places.most_common(4)],
            FOR_STARVED if is_starved else FOR_SATURATED,
            ["!executors", "!threads --group", thread_link(pool.workers[0])],
            [*pool.workers, *callers],
            case.facts.callers(pool.workers[0]),
            Rank.CAUSE if is_starved else Rank.SYMPTOM,
            case.facts.work_share([*pool.workers, *callers]) if is_starved else 0,
            subject=pool,
            explains=[pool, *case.facts.with_pools(callers)] if is_starved else (),
        )
