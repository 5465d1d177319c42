from collections.abc import Iterator

from ddrshell.api import Fields, JavaObject, Record, Session, linked, note, object_link, row

ARENA = "io.netty.buffer.PoolArena"
CHUNK_LISTS = ("qInit", "q000", "q025", "q050", "q075", "q100")  # PoolArena.java, Netty 4.1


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
    classes = [found for found in session.classes() if found.name.endswith(ARENA)]
    arenas = [arena for found in classes for arena in session.heap.instances(found, live=True)]
    for arena in arenas:
        with session.problems.guard(f"the arena at {arena.address:#x}"):
            chunks = [chunk for name in CHUNK_LISTS for chunk in linked(arena.required(name).field("head"), "next")]
            size = sum(chunk.integer("chunkSize") for chunk in chunks)
            used = size - sum(chunk.integer("freeBytes") for chunk in chunks)
            is_direct = arena.java_class.name.endswith("$DirectArena")
            cells = {"kind": "direct" if is_direct else "heap", "chunks": len(chunks), "bytes": size, "used": used}
            yield row(
                ArenaFields(address=arena, direct=is_direct, chunks=len(chunks), bytes=size, used=used),
                {**cells, "arena": object_link(arena.address)},
            )
    if not arenas:
        yield note(f"There is no live {ARENA}{session.problems.among('objects')}.")
