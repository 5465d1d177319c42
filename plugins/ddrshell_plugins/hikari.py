from collections.abc import Iterator

from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Record,
    Session,
    labelled,
    note,
    object_link,
    record,
    threads_text,
)

from ._hikari import POOL, borrowers, read_pool


class ConnectionPoolFields(Fields, kind="connection_pool"):
    address: JavaObject
    name: str
    maximum: int
    in_use: int
    idle: int
    waiting: int
    borrowers: list[JavaThread]


def run(session: Session) -> Iterator[Record]:
    """Show HikariCP's pools: connections in use and idle, threads waiting, and who has a connection.

    It walks the heap. A connection that is in use and in no thread's frames was probably never closed.

    Example:
        !hikari
    """
    classes = session.classes(POOL)
    pools = session.heap.instances(classes, live=True) if classes else ()
    for found in pools:
        with session.problems.guard(f"the pool at {found.address:#x}"):
            pool = read_pool(session, found)
            threads = list(borrowers(session, pool))
            facts = [
                ("in use", f"{len(pool.in_use)} of at most {pool.maximum}"),
                ("idle", pool.idle),
                ("waiting", pool.waiting),
                ("held by", threads_text(threads, session.scope) or None),
            ]
            yield record(
                ConnectionPoolFields(
                    address=found,
                    name=pool.name,
                    maximum=pool.maximum,
                    in_use=len(pool.in_use),
                    idle=pool.idle,
                    waiting=pool.waiting,
                    borrowers=threads,
                ),
                [f"{pool.name}  {object_link(found.address)}", *labelled(facts)],
            )
    if not pools:
        yield note(f"There is no live {POOL}{session.problems.among('objects')}; a shaded copy is not looked for.")
