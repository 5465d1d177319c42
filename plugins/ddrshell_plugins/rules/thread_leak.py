"""Threads, or whole pools, that are made again and again and never ended."""

import re
from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Finding, JavaThread, Rank, counted, frame_text, thread_link

NEEDS = ("thread_families", "out_of_memory")
LEAST_POOLS = 50
LEAST_UNPOOLED = 250  # threads
MANY = 1000  # threads, which are a leak in fewer pools too
LEAST_POOLS_IF_MANY = 10
UNBOUNDED = 30_000  # A pool's maximum above this is no limit.
READS = re.compile(r"Socket\w*\.(read|socketRead)")
POOLED = re.compile(r"Pool|Executor|EventLoop")  # A framework's own kind of pool is known only by its name.


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    total = sum(len(family.threads) for family in facts.thread_families)
    for pattern, threads, pools in facts.thread_families:
        if len(pools) >= (LEAST_POOLS_IF_MANY if len(threads) >= MANY else LEAST_POOLS):
            kind = pools[0].pool.class_name.replace("java.util.TimerThread", "java.util.Timer")
            what, remedy = f"in {len(pools):,} separate {kind} objects", "Share one, or shut each down after its use."
        elif pools and len(threads) >= MANY and pools[0].maximum >= UNBOUNDED:
            kind, what, remedy = pools[0].pool.class_name, "in a pool with no limit", "Bound the pool."
        elif not pools and len(threads) >= LEAST_UNPOOLED and (kind := _unpooled_class(case, threads[0])):
            what, remedy = "in no pool", "End each thread when its work is done, or use a bounded pool."
        else:
            continue
        rank = Rank.ROOT_CAUSE if facts.ran_out_of("thread stacks") else Rank.CAUSE
        if rank == Rank.CAUSE and not pools and len(threads) < MANY and _serve_connections(case, threads):
            what, rank = "each reading from a connection of its own", Rank.OBSERVATION
        own = [] if pools else facts.own_frames(threads[-1])
        # A lambda is often only a wrapper that all threads share.
        entry = next((frame for frame in reversed(own) if not frame.method.name.startswith("lambda$")), None)
        runs = f"; they run {frame_text(entry)}" if entry else ""
        yield Finding(
            "thread_leak",
            f"Of {counted(total, 'thread')}, {len(threads):,} are named {case.text(pattern)}, {what}{runs}.",
            [f"{case.thread(threads[-1])}, the newest, is at {case.place(threads[-1])}"],
            remedy,
            ["!threads --group", *(["!executors"] if pools else []), thread_link(threads[-1])],
            threads,
            [*([entry.method.class_name] if entry else []), kind],
            rank,
            len(threads) / total,
            subject=threads[len(threads) // 2],  # Whatever holds up a typical one explains why they accumulate.
            explains=["thread stacks"],
        )


def _serve_connections(case: Case, threads: Sequence[JavaThread]) -> bool:
    """Return whether most are reading from a socket, as in a server that has a thread for each client."""
    calls = (" ".join(frame.method.full_name for frame in case.facts.frames[thread]) for thread in threads)
    return 2 * sum(bool(READS.search(each)) for each in calls) > len(threads)


def _unpooled_class(case: Case, thread: JavaThread) -> str:
    """Return the class of a Java thread that works for no pool; and "" for any other thread."""
    is_pooled = any(POOLED.search(frame.method.class_name) for frame in case.facts.frames[thread][-3:])
    return "" if is_pooled else case.facts.thread_class(thread) or ""
