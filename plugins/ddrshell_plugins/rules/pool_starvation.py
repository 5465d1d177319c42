"""Pools whose threads all wait for tasks that only those threads could run."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Rank, Starvation, thread_link

NEEDS = ("deadlocks", "pools")


def findings(case: Case) -> Iterator[Finding]:
    for pools, threads, stuck, timed in (each for each in case.facts.deadlocks if isinstance(each, Starvation)):
        places = Counter(map(case.place, threads))
        others = [thread for thread in threads if case.facts.pool_of.get(thread.carrier or thread) not in pools]
        verb = "probably waits" if pools[0].is_inferred else "waits"
        through = f", through {case.threads(others)}," if others else ""
        evidence: list[Measure | str] = [Measure(n, "thread", f"at {place}") for place, n in places.most_common(3)]
        if pools[0].is_inferred:
            evidence.append("the dump shows no queue; but no thread runs such a task, and no other pool is full")
        yield Finding(
            "pool_starvation",
            f"Every thread of {' and '.join(map(case.pool, pools))} {verb}{through} for a task that is queued in "
            f"{'the same pool' if len(pools) == 1 else 'one of those pools'}, "
            f"so {case.queued(*pools)} cannot run{' until a timeout' if timed else ''}.",
            evidence,
            "Run the inner tasks on a pool of their own, or compose the futures instead of waiting for them.",
            ["!executors", "!deadlock", thread_link(threads[0])],
            threads,
            [kind for pool in pools for kind, _ in pool.task_kinds().most_common(2)],
            Rank.ROOT_CAUSE,
            case.facts.work_share([*threads, *stuck]),
            subject=pools[0],
            explains=case.facts.with_pools([*threads, *stuck]),
        )
