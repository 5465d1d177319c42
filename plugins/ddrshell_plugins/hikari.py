from collections.abc import Iterator

from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Record,
    Session,
    connection_pool,
    framework_objects,
    labelled,
    note,
    object_link,
    record,
)
from ddrshell.internal import threads_text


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

    It walks the heap, and finds shaded copies of HikariCP too. A connection that is in use and in no thread's frames
    was probably never closed.

    Example:
        !hikari
    """
    pools = framework_objects(session, "connection_pool")
    for instance in pools:
        with session.problems.guard(f"the pool at {instance.address:#x}"):
            pool = connection_pool(instance)
            threads = list(pool.borrowers(session, session.threads()))
            facts = [
                ("in use", f"{len(pool.in_use)} of at most {pool.maximum}"),
                ("idle", pool.idle),
                ("waiting", pool.waiting),
                ("held by", threads_text(threads, session.scope) or None),
            ]
            fields = ConnectionPoolFields(
                address=instance,
                name=pool.name,
                maximum=pool.maximum,
                in_use=len(pool.in_use),
                idle=pool.idle,
                waiting=pool.waiting,
                borrowers=threads,
            )
            yield record(fields, [f"{pool.name}  {object_link(instance.address)}", *labelled(facts)])
    if not pools:
        yield note(f"There is no live HikariCP pool{session.problems.among('objects')}.")
