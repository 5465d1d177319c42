"""Frameworks' pools of database connections and of buffers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ddrshell.javalib.collections import items_of, linked
from ddrshell.javalib.frameworks.catalogue import FrameworkClass, Kind, described, has_role, original_name, recognise
from ddrshell.javalib.frameworks.dump import Instances, Stacks
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import ShellError, Unsupported


class ConnectionPool(NamedTuple):
    pool: JavaObject
    name: str
    maximum: int
    in_use: list[JavaObject]  # its own entries for the connections that are lent
    idle: int
    waiting: int  # threads

    def borrowers(self, stacks: Stacks, threads: Iterable[JavaThread]) -> Iterator[JavaThread]:
        """Yield the threads that have one of its connections in a frame. One that was leaked has no such thread."""
        for thread in threads:
            objects = (each for frame in stacks.frames(thread) for each in stacks.objects_in(frame))
            if any(map(self._has_lent, objects)):
                yield thread

    def _has_lent(self, connection: JavaObject) -> bool:
        known = recognise("connection", connection.java_class)
        return known is not None and known.value(connection, "entry") in self.in_use


class BufferArena(NamedTuple):
    arena: JavaObject
    is_direct: bool
    chunks: int
    bytes: int
    used: int  # bytes, in whole pages


def framework_objects(dump: Instances, kind: Kind) -> list[JavaObject]:
    """Return the live objects of a kind, such as "connection_pool". The heap is walked only if there can be any."""
    classes = [java_class for java_class in dump.classes() if described(kind, java_class)]
    return [each for java_class in classes for each in dump.instances(java_class, live=True)]


def awaited_pool(stacks: Stacks, thread: JavaThread) -> ConnectionPool | None:
    """Return the pool that a thread is asking for a connection, or None."""
    for frame in stacks.frames(thread):
        if has_role("borrows_connection", frame.method.class_name, frame.method.name):
            for candidate in stacks.objects_in(frame):
                if recognise("connection_pool", candidate.java_class):
                    return connection_pool(candidate)
    return None


def connection_pool(pool: JavaObject) -> ConnectionPool:
    """Return the state of a framework's pool of connections."""
    known = _description("connection_pool", pool)
    collection = known.expect(pool, "entries", JavaObject)
    if (items := items_of(collection)) is None:
        where = collection.java_class.name
        raise Unsupported(f"the connections of {pool.address:#x} are in a {where}, which has no reader")
    entry = known.table["entry"]
    states = {item: item.integer(entry["state"]) for item in items if isinstance(item, JavaObject)}
    return ConnectionPool(
        pool,
        str(simple_value(known.value(pool, "name"))),
        known.expect(pool, "maximum", int),
        [item for item, state in states.items() if state == entry["in_use"]],
        sum(state == entry["idle"] for state in states.values()),
        known.expect(pool, "waiting", int),
    )


def buffer_arena(arena: JavaObject) -> BufferArena:
    """Return the state of an arena of a framework's pooled allocator. Each of its `fields` starts a list of chunks."""
    known = _description("buffer_arena", arena)
    names = known.table["chunk"]
    chunks = [chunk for key in known.table["fields"] for chunk in linked(known.value(arena, key), names["next"])]
    size = sum(chunk.integer(names["size"]) for chunk in chunks)
    free = sum(chunk.integer(names["free"]) for chunk in chunks)
    is_direct = original_name(arena.java_class.name) == known.table["direct_class"]
    return BufferArena(arena, is_direct, len(chunks), size, size - free)


def _description(kind: Kind, instance: JavaObject) -> FrameworkClass:
    if (known := recognise(kind, instance.java_class)) is None:
        raise ShellError(f"{instance!r} is no {kind.replace('_', ' ')} of a known framework")
    return known
