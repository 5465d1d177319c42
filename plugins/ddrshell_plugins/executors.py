from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaClass, JavaObject, JavaThread, Record, Session, caveat, object_link, omitted, row

from ._pools import pool_name

ROWS = 25


class ExecutorFields(Fields, kind="executor"):
    address: JavaObject
    class_: JavaClass
    name: str
    size: int
    maximum: int
    busy: int
    queued: int
    scheduled: bool
    tasks: dict[str, int]
    threads: list[JavaThread]


def run(session: Session, *, all_: Annotated[bool, "every pool"] = False) -> Iterator[Record]:
    """List the thread pools: their size, how many threads are busy, and what is queued.

    It knows ThreadPoolExecutor and Tomcat's copy of it, ForkJoinPool, Jetty's QueuedThreadPool and Timer. MAX is the
    most threads that the pool will use, given its queue. The kinds of task are counted among the first 2,000. A
    scheduled pool's queue includes tasks that are not yet due.

    Example:
        !executors
    """
    rows = []
    for pool in session.executors():
        with session.problems.guard(f"the executor at {pool.pool.address:#x}"):
            rows.append(
                ExecutorFields(
                    address=pool.pool,
                    class_=pool.pool.java_class,
                    name=pool_name(pool),
                    size=len(pool.workers),
                    maximum=pool.maximum,
                    busy=len(pool.busy),
                    queued=pool.queued,
                    scheduled=pool.is_scheduled,
                    tasks=dict(pool.task_kinds().most_common()),
                    threads=pool.workers,
                )
            )
    limit = session.scope.row_limit(ROWS, all_)
    for found in sorted(rows, key=lambda pool: (pool.scheduled, -pool.queued, -pool.busy, -pool.size))[:limit]:
        cells = {
            "threads": found.name,
            "size": found.size,
            "max": found.maximum if found.maximum < 1 << 15 else None,
            "busy": found.busy,
            "queued": found.queued,
            "pool": object_link(found.address.address),
            "commonest task": next((kind.rpartition(".")[2] for kind in found.tasks), None),
        }
        yield row(found, cells)
    yield from omitted(len(rows), limit)
    yield caveat(f"{'' if rows else 'No pool has a thread. '}A pool is found through its threads.")
