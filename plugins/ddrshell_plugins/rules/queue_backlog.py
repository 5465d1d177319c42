"""An executor whose tasks come faster than it runs them."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Finding,
    Pointer,
    Rank,
    Unsupported,
    counted,
    main_classes,
    size_text,
    thread_link,
)
from ddrshell.api.facts import FILLING

NEEDS = ("pools", "out_of_memory")
LONG = 1000  # tasks
TASKS_FOR_EACH_THREAD = 100


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    if any(pool.is_inferred for pool in facts.pools):
        raise Unsupported("only a dump with objects shows a queue")
    for pool in facts.pools:
        queued, workers = pool.queued, len(pool.workers)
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
        yield Finding(
            "queue_backlog",
            f"The {case.pool(pool)} has {case.queued(pool)} queued for {counted(workers, 'thread')}{size}{commonest}.",
            [*(f"{case.thread(each)} is at {case.place(each)}" for each in pool.busy[:3]), *case.queue_remarks(pool)],
            "Bound the queue, so that producers slow down; then find why the tasks are slow.",
            ["!executors", thread_link(pool.workers[0]), Pointer(pool.queue.address, "!dominators")],
            pool.workers,
            kinds,
            Rank.ROOT_CAUSE if fills_heap else Rank.SYMPTOM,
            share or 1 - workers / (workers + (queued or 0)),  # of the heap, or else of the pool's tasks
            subject=pool,
            explains=[pool, "heap"] if fills_heap else (),
        )
