import math
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    JavaThread,
    Record,
    Service,
    Session,
    caveat,
    object_link,
    omitted,
    quoted,
    row,
)
from ddrshell.internal import pool_name, queue_remark

ROWS = 25


class ExecutorFields(Fields, kind="executor"):
    address: JavaObject | None  # None, as is `maximum`, in a dump without objects
    class_: JavaClass | str
    name: str
    size: int
    maximum: int | None
    busy: int
    queued: int | None  # None if the queue's class has no reader
    scheduled: bool
    tasks: dict[str, int] | None  # by class, among those sampled
    sampled: int
    threads: list[JavaThread]


def run(session: Session, *, all_: Annotated[bool, "every pool"] = False) -> Iterator[Record]:
    """List the thread pools: their size, how many threads are busy, and what is queued.

    It knows ThreadPoolExecutor and Tomcat's copy of it, ForkJoinPool, Jetty's QueuedThreadPool and Timer. MAX is the
    most threads that the pool will use, given its queue. QUEUED is unknown for a queue of the program's own making. In
    a long queue, the kinds of task are counted in a random sample. A scheduled pool's queue includes tasks that are
    not yet due.

    Example:
        !executors
    """
    rows, remarks = [], []
    for pool in session.executors():
        with session.problems.guard(f"the executor at {pool.pool.address:#x}"):
            rows.append(
                ExecutorFields(
                    address=None if pool.is_inferred else pool.pool,
                    class_=pool.pool.class_name if pool.is_inferred else pool.pool.java_class,
                    name=pool_name(pool),
                    size=len(pool.workers),
                    maximum=None if pool.is_inferred else pool.maximum,
                    busy=len(pool.busy),
                    queued=pool.queued,
                    scheduled=pool.is_scheduled,
                    tasks=dict(pool.task_kinds().most_common()) if pool.lists_tasks else None,
                    sampled=len(pool.sample.tasks),
                    threads=pool.workers,
                )
            )
            if not pool.is_inferred and (remark := queue_remark(pool)):
                remarks.append(caveat(f"{quoted(pool_name(pool))}: {remark}."))
    limit = session.scope.row_limit(ROWS, all_)
    for fields in sorted(rows, key=_most_pressed_first)[:limit]:
        cells = {
            "threads": fields.name,
            "size": fields.size,
            "max": fields.maximum if (fields.maximum or 0) < 1 << 15 else None,
            "busy": fields.busy,
            "queued": "unknown" if fields.queued is None else fields.queued,
            "pool": object_link(fields.address.address) if fields.address else str(fields.class_).rpartition(".")[2],
            "commonest task": next((kind.rpartition(".")[2] for kind in fields.tasks or ()), None),
        }
        yield row(fields, cells)
    yield from omitted(len(rows), limit)
    yield from remarks
    if reason := session.missing(Service.OBJECTS):
        yield caveat(f"Pools are told by their threads' frames and names. Limits and queues are unknown, as {reason}.")
    none = "" if rows else f"No pool was found{session.problems.among('threads')}. "
    yield caveat(
        f"{none}A pool is found through its threads, and only if it is of a kind that '!help executors' lists."
    )


def _most_pressed_first(pool: ExecutorFields) -> tuple[bool, float, int, int]:
    return pool.scheduled, -(math.inf if pool.queued is None else pool.queued), -pool.busy, -pool.size
