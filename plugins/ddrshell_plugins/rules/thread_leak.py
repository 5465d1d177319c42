"""Threads, or whole pools, that are made again and again and never ended."""

import re
from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaThread, Rank, counted, quoted, thread_link

from .._pools import name_pattern
from .._waits import place_of

LEAST_POOLS, LEAST_THREADS, LEAST_IN_ONE_POOL, UNBOUNDED = 50, 250, 1000, 30_000
LEAST_LARGE_POOLS = 10
POOLED = re.compile(r"Pool|Executor|EventLoop")


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    pools = {worker: pool for pool in session.executors() for worker in pool.workers}
    platform = session.threads(virtual=False)
    groups: dict[str, list[JavaThread]] = {}
    for thread in platform:
        groups.setdefault(name_pattern(thread), []).append(thread)
    for pattern, threads in groups.items():
        owners = list(dict.fromkeys(pools[thread] for thread in threads if thread in pools))
        if len(owners) >= (LEAST_LARGE_POOLS if len(threads) >= LEAST_IN_ONE_POOL else LEAST_POOLS):
            kind = "java.util.Timer" if owners[0].pool.java_class.extends("java.lang.Thread") else None
            kind = kind or owners[0].pool.java_class.name
            what, remedy = f"in {len(owners):,} separate {kind} objects", "Share one, or shut each down after its use."
        elif owners and len(threads) >= LEAST_IN_ONE_POOL and owners[0].maximum >= UNBOUNDED:
            kind, what, remedy = owners[0].pool.java_class.name, "in a pool with no limit", "Bound the pool."
        elif not owners and len(threads) >= LEAST_THREADS and not _are_pooled(case, threads[0]):
            kind, what = session.wrap(threads[0].object).java_class.name, "in no pool"
            remedy = "End each thread when its work is done, or use a bounded pool."
        else:
            continue
        named = f"named like {quoted(pattern)}" if case.with_data else "named alike"
        error = session.health.out_of_memory()
        yield Finding(
            "thread_leak",
            f"Of {counted(len(platform), 'thread')}, {len(threads):,} are {named}, {what}.",
            [f"{case.thread(threads[-1])}, the newest, is at {place_of(session, threads[-1])}"],
            remedy,
            ["!threads --group", "!executors", thread_link(threads[-1])],
            threads,
            [kind],
            Rank.ROOT_CAUSE if error and error.area == "thread stacks" else Rank.CAUSE,
            len(threads) / len(platform) / 2,  # Where they are all held up, that place is the likelier cause.
        )


def _are_pooled(case: Case, thread: JavaThread) -> bool:
    """A framework's own kind of pool is known only by its name."""
    return not thread.object or any(
        POOLED.search(frame.method.owner.name) for frame in case.session.frames(thread)[-3:]
    )
