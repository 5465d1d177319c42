from collections.abc import Iterator

from ddrshell.api import Fields, JavaObject, Record, Session, buffer_arena, framework_objects, note, object_link, row


class ArenaFields(Fields, kind="netty_arena"):
    address: JavaObject
    direct: bool
    chunks: int
    bytes: int
    used: int


def run(session: Session) -> Iterator[Record]:
    """Show the arenas of Netty's pooled allocators: their chunks, and how much of those is handed out.

    It walks the heap, and finds shaded copies of Netty too. USED is in whole pages, and includes what threads have
    cached. A buffer that is larger than a chunk is in no chunk.

    Example:
        !netty
    """
    arenas = framework_objects(session, "buffer_arena")
    for arena in arenas:
        with session.problems.guard(f"the arena at {arena.address:#x}"):
            _, is_direct, chunks, size, used = buffer_arena(arena)
            cells = {"kind": "direct" if is_direct else "heap", "chunks": chunks, "bytes": size, "used": used}
            fields = ArenaFields(address=arena, direct=is_direct, chunks=chunks, bytes=size, used=used)
            yield row(fields, {**cells, "arena": object_link(arena.address)})
    if not arenas:
        yield note(f"There is no live arena of Netty{session.problems.among('objects')}.")
