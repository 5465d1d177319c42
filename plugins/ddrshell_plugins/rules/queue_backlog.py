"""An executor whose tasks come faster than it runs them. `heap_leak` names any other queue that fills the heap."""

from collections.abc import Iterator

from ddrshell.api import Case, Executor, Finding, Pointer, Rank, counted, size_text, thread_link

from .._piles import FILLING, heap_share, telling_classes
from .._pools import pool_text, queue_remark, queued_text
from .._waits import place_of

LONG = 1000  # tasks
TASKS_FOR_EACH_THREAD = 100


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    for pool in session.executors():
        queued, workers = pool.queued, len(pool.workers)
        is_long = queued is not None and queued >= max(LONG, TASKS_FOR_EACH_THREAD * workers) and not pool.is_scheduled
        if not is_long and not (case.walks_heap and (queued is None or queued > workers)):
            continue
        retained = session.heap.retained(pool.queue).bytes if case.walks_heap else 0
        share = heap_share(case, retained) if retained else 0
        if not is_long and (share < FILLING or 2 * _largest_task(case, pool) > retained):
            continue
        kinds = [kind for kind, _ in pool.task_kinds().most_common(3)]
        if not pool.lists_tasks and case.walks_heap:  # What the queue keeps still shows what is in it.
            kinds = telling_classes(session.heap.retained_classes(pool.queue))
        size = f", which keep {size_text(retained)}" if retained else ""
        places = [f"{case.thread(thread)} is at {place_of(session, thread)}" for thread in pool.busy[:3]]
        exhausted = session.health.out_of_memory()
        fills_heap = share >= FILLING if case.walks_heap else bool(exhausted and exhausted.area == "heap")
        yield Finding(
            "queue_backlog",
            f"The {pool_text(case, pool)} has {queued_text(pool)} queued for "
            f"{counted(len(pool.workers), 'thread')}{size}"
            + (f"; the commonest is {kinds[0]}." if kinds and pool.lists_tasks else "."),
            [*places, *filter(None, [queue_remark(pool)])],
            "Bound the queue, so that producers slow down; then find why the tasks are slow.",
            ["!executors", thread_link(pool.workers[0]), Pointer(pool.queue.address, "!dominators")],
            pool.workers,
            kinds,
            Rank.ROOT_CAUSE if fills_heap else Rank.SYMPTOM,
            share or 1,
        )


def _largest_task(case: Case, pool: Executor) -> int:
    """Return the most bytes that one task keeps. A periodic task with a leak of its own is no backlog."""
    heap = case.session.heap
    return max((heap.retained(task).bytes for task in heap.select(pool.sample.tasks)), default=0)
