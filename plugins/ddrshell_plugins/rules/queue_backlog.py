"""An executor whose tasks come faster than it runs them."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Finding,
    JavaThread,
    Pointer,
    Rank,
    Unsupported,
    counted,
    main_classes,
    size_text,
    thread_link,
)
from ddrshell.api.facts import FILLING, NOTABLE_SHARE

NEEDS = ("pools", "out_of_memory")
LONG = 1000  # tasks
TASKS_FOR_EACH_THREAD = 100
VERY_LONG = 100_000  # tasks; a batch job hands over fewer at once
# A running thread does not block in a native method of these classes, as it may in any other.
COMPUTING_NATIVES = ("java.util.zip.", "java.lang.StrictMath", "java.lang.Object", "jdk.internal.misc.Unsafe")
UNDECIDED = "every thread is computing, as in a batch job; a later dump, opened with --earlier, shows whether it grows"


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    if any(pool.is_inferred for pool in facts.pools):
        raise Unsupported("only a dump with objects shows a queue")
    for pool in facts.pools:
        queued, workers = pool.queued, len(pool.workers)
        if pool.is_scheduled and not pool.busy:  # No task is due, so none is held up.
            continue
        is_long = (queued or 0) >= max(LONG, TASKS_FOR_EACH_THREAD * workers) and not pool.is_scheduled
        if not is_long and not (case.walks_heap and (queued is None or queued > workers)):
            continue
        retained = facts.queue_bytes(pool) if case.walks_heap else 0
        share = facts.heap_share(retained)
        # A periodic task with a leak of its own is no backlog.
        if not is_long and (share < FILLING or 2 * facts.largest_task_bytes(pool) > retained):
            continue
        kinds = [kind for kind, _ in pool.task_kinds().most_common(3)]
        commonest = f"; the commonest is {kinds[0]}" if kinds else ""
        if not pool.lists_tasks and case.walks_heap:  # What the queue keeps still shows what is in it.
            kinds = main_classes(facts.queue_contents(pool))
        size = f", which keep {size_text(retained)}" if retained else ""
        fills_heap = share >= FILLING if case.walks_heap else facts.ran_out_of("heap")
        is_batch = (
            not (fills_heap or share >= NOTABLE_SHARE or (queued or 0) >= VERY_LONG)
            and len(pool.busy) == workers
            and all(_computes(case, thread) for thread in pool.workers)
        )
        places = [f"{case.thread(each)} is at {case.place(each)}" for each in pool.busy[:3]]
        yield Finding(
            "queue_backlog",
            f"The {case.pool(pool)} has {case.queued(pool)} queued for {counted(workers, 'thread')}{size}{commonest}.",
            [*places, *case.queue_remarks(pool), *[UNDECIDED] * (is_batch and not facts.earlier)],
            "Bound the queue, so that producers slow down; then find why the tasks are slow.",
            ["!executors", thread_link(pool.workers[0]), Pointer(pool.queue.address, "!dominators")],
            pool.workers,
            kinds,
            Rank.ROOT_CAUSE if fills_heap else Rank.OBSERVATION if is_batch else Rank.SYMPTOM,
            share or 1 - workers / (workers + (queued or 0)),  # of the heap, or else of the pool's tasks
            subject=pool,
            explains=[pool, "heap"] if fills_heap else (),
        )


def _computes(case: Case, thread: JavaThread) -> bool:
    frames = case.facts.frames.get(thread, ())
    if thread.state != "RUNNABLE" or not frames:
        return False
    return frames[0].kind != "native" or frames[0].method.class_name.startswith(COMPUTING_NATIVES)
