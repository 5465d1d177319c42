"""HikariCP's pools."""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.api import JavaObject, JavaThread, Session, Unsupported, items_of

POOL = "com.zaxxer.hikari.pool.HikariPool"
IDLE, IN_USE = 0, 1  # IConcurrentBagEntry in util/ConcurrentBag.java, HikariCP 2.7 to 7


class ConnectionPool(NamedTuple):
    pool: JavaObject
    name: str
    maximum: int
    in_use: list[JavaObject]  # its PoolEntry objects
    idle: int
    waiting: int


def read_pool(session: Session, pool: JavaObject) -> ConnectionPool:
    bag = pool.required("connectionBag")
    shared = bag.required("sharedList")
    items = items_of(shared)
    if items is None:
        raise Unsupported(
            f"the connections of {pool.address:#x} are in a {shared.java_class.name}, which has no reader"
        )
    entries = [entry for entry in items if isinstance(entry, JavaObject)]
    return ConnectionPool(
        pool,
        str(session.plain(pool.field("poolName"))),
        pool.required("config").integer("maxPoolSize"),
        [entry for entry in entries if entry.integer("state") == IN_USE],
        sum(entry.integer("state") == IDLE for entry in entries),
        bag.required("waiters").integer("value"),
    )


def awaited_pool(session: Session, thread: JavaThread) -> JavaObject | None:
    frames = (frame for frame in session.frames(thread) if frame.method.full_name == f"{POOL}.getConnection")
    return next((found for frame in frames for found in session.objects_in(frame) if _is_pool(found)), None)


def borrowers(session: Session, pool: ConnectionPool) -> Iterator[JavaThread]:
    """Yield the threads that have one of its connections in a frame. One that was leaked has no such thread."""
    for thread in session.threads():
        objects = (found for frame in session.frames(thread) for found in session.objects_in(frame))
        proxies = (found for found in objects if found.java_class.extends("com.zaxxer.hikari.pool.ProxyConnection"))
        if any(proxy.field("poolEntry") in pool.in_use for proxy in proxies):
            yield thread


def _is_pool(found: JavaObject) -> bool:
    return found.java_class.name == POOL
