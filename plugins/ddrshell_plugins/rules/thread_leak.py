"""Threads, or whole pools, that are made again and again and never ended."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ddrshell.api import Case, Finding, JavaThread, Measure, Rank, Unsupported, counted, frame_text, thread_link
from ddrshell.api.facts import Growth, Keeping, ThreadFamily

NEEDS = ("thread_families", "out_of_memory")
LEAST = 50  # threads, that are abandoned or growing in number
LEAST_POOLS = 50
LEAST_ABANDONED_POOLS = 20
LEAST_KEPT_POOLS = 100  # A program may want a pool for each tenant or partition.
LEAST_UNPOOLED = 250  # threads
LEAST_SHARING = 500  # threads that take from one queue, as those of a pool that was written by hand do
MANY = 1000  # threads, which are a leak in fewer pools too
LEAST_POOLS_IF_MANY = 10
LEAST_GAIN = 20  # threads, since the first dump or look
UNBOUNDED = 30_000  # A pool's maximum above this is no limit.
READS = re.compile(r"Socket\w*\.(read|socketRead)")
POOLED = re.compile(r"Pool|Executor|EventLoop")  # A framework's own kind of pool is known only by its name.
ABANDONED = (
    "nothing but these threads themselves has their task or their pool, so nothing can give them work or end them"
)


def findings(case: Case) -> Iterator[Finding]:
    for family in case.facts.thread_crowds:
        if len(family.threads) >= LEAST and (finding := _finding(case, family)):
            yield finding


def _finding(case: Case, family: ThreadFamily) -> Finding | None:
    facts, (pattern, threads, pools) = case.facts, family
    if pools:
        kind = pools[0].pool.class_name.replace("java.util.TimerThread", "java.util.Timer")
    elif not (kind := _unpooled_class(case, threads[0])):
        return None
    if pools and len(pools) < LEAST_POOLS_IF_MANY and pools[0].maximum < UNBOUNDED:
        return None
    keeping, growth = _keeping(case, threads), _growth(case, family)
    is_abandoned = keeping is not None and keeping.how == "abandoned" and _are_left_waiting(case, family)
    if len(pools) >= LEAST_POOLS_IF_MANY:
        what, remedy = f"in {len(pools):,} separate {kind} objects", "Share one, or shut each down after its use."
        is_many = len(pools) >= (LEAST_ABANDONED_POOLS if is_abandoned else LEAST_POOLS) or len(threads) >= MANY
    elif pools:
        what, remedy, is_many = "in a pool with no limit", "Bound the pool.", len(threads) >= MANY
    else:
        what, remedy = "in no pool", "End each thread when its work is done, or use a bounded pool."
        is_many = is_abandoned or len(threads) >= LEAST_UNPOOLED
    if not (is_many or growth):
        return None
    evidence: list[Measure | str] = [f"{case.thread(threads[-1])}, the newest, is at {case.place(threads[-1])}"]
    evidence += [ABANDONED] * is_abandoned
    if growth:
        evidence.append(
            Measure(
                growth.amount,
                "thread",
                f"more than {growth.seconds or 0:.0f} s before" if growth.seconds else "more than at first",
            )
        )
    rank = Rank.ROOT_CAUSE if facts.ran_out_of("thread stacks") else Rank.CAUSE
    if rank == Rank.CAUSE and len(threads) < MANY and (purpose := _purpose(case, family, None if growth else keeping)):
        what, rank = f"{what}, {purpose}", Rank.OBSERVATION
    own = [] if pools else facts.own_frames(threads[-1])
    # A lambda is often only a wrapper that all threads share.
    entry = next((frame for frame in reversed(own) if not frame.method.name.startswith("lambda$")), None)
    runs = f"; they run {frame_text(entry)}" if entry else ""
    code = [frame.method.class_name for frame in [*filter(None, [entry]), *facts.own_frames(threads[-1])[:3]]]
    tasks = [name for name, _ in pools[-1].task_kinds().most_common(1)] if pools and not pools[-1].is_inferred else []
    total = sum(len(each.threads) for each in facts.thread_families)
    typical = threads[len(threads) // 2]
    return Finding(
        "thread_leak",
        f"Of {counted(total, 'thread')}, {len(threads):,} are {case.text(pattern)}, {what}{runs}.",
        evidence,
        remedy,
        ["!threads --group", *(["!executors"] if pools else []), thread_link(threads[-1])],
        threads,
        [*code, *(name.partition("$$Lambda")[0] for name in tasks), *(keeping.classes if keeping else ()), kind],
        rank,
        len(threads) / total,
        # Whatever holds up a typical one explains why they accumulate, unless nothing is left to end its wait.
        subject=None if is_abandoned and not pools else typical,
        explains=["thread stacks"],
    )


def _keeping(case: Case, threads: Sequence[JavaThread]) -> Keeping | None:
    with suppress(Unsupported):
        return case.facts.thread_keeping(*threads)
    return None


def _growth(case: Case, family: ThreadFamily) -> Growth | None:
    growth = case.facts.crowd_growth(family.pattern) if case.facts.is_series else None
    # A pool that is taking on load grows too, and shrinks again.
    is_one_pool = 0 < len(family.pools) < LEAST_POOLS_IF_MANY
    return growth if growth and growth.is_steady and growth.amount >= LEAST_GAIN and not is_one_pool else None


def _are_left_waiting(case: Case, family: ThreadFamily) -> bool:
    """Return whether they are pools, or wait for work for good. Nothing need have a thread that will end by itself."""
    activities = case.facts.work.activities
    waiting = (thread.state == "WAITING" and activities.get(thread) == "idle" for thread in family.threads)
    return bool(family.pools) or 2 * sum(waiting) > len(family.threads)


def _purpose(case: Case, family: ThreadFamily, keeping: Keeping | None) -> str | None:
    """Return what shows that the program wants so many threads, if anything does."""
    facts, threads = case.facts, family.threads
    reading = (members for frames, members in facts.stacks if any(READS.search(f.method.full_name) for f in frames))
    readers = {thread for members in reading for thread in members}
    if not family.pools and 2 * len(readers.intersection(threads)) > len(threads):
        return "each reading from a connection of its own"
    if len(readers) >= max(len(family.pools) or len(threads), LEAST) and not (keeping and keeping.how == "abandoned"):
        return "no more than there are threads that read from a connection"
    if keeping is None:
        return None
    if keeping.how == "fixed":
        return "a fixed number that an array has"
    if keeping.how == "kept" and family.pools and len(family.pools) < LEAST_KEPT_POOLS and len(threads) < LEAST_SHARING:
        return "which the program still has"
    is_idle = facts.work.activities.get(threads[0]) == "idle"
    return "all taking from one queue" if keeping.shares_wait and is_idle and len(threads) < LEAST_SHARING else None


def _unpooled_class(case: Case, thread: JavaThread) -> str:
    """Return the class of a Java thread that works for no pool; and "" for any other thread."""
    is_pooled = any(POOLED.search(frame.method.class_name) for frame in case.facts.frames[thread][-3:])
    return "" if is_pooled else case.facts.thread_class(thread) or ""
