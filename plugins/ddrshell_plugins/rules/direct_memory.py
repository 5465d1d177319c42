"""Direct buffers that have reached their limit."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, ObjectSet, Rank, counted, size_text

from .._piles import path_text, threads_on

TIGHT, SAMPLED = 0.85, 2000


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    area, error = session.health.area("direct buffers"), session.health.out_of_memory()
    if area is None:
        return
    # A thread that finds no room sleeps in reserveMemory, in the hope of a collection.
    waiting = [
        thread
        for thread in session.threads(virtual=False)
        if thread.state == "TIMED_WAITING"
        and any(frame.method.full_name == "java.nio.Bits.reserveMemory" for frame in session.frames(thread))
    ]
    has_failed = bool(error and error.area == area.name)
    if not (has_failed or waiting or (area.fill or 0) >= TIGHT):
        return
    paths = []
    if case.walks_heap:
        buffers = session.heap.instances(session.classes("java.nio.DirectByteBuffer"), live=True)
        if not (has_failed or waiting) and len(buffers) <= SAMPLED and 2 * _owned_bytes(buffers) < (area.used or 0):
            return  # Most belongs to dead buffers, and the next collection frees it.
        paths = session.heap.merged_paths(buffers[:SAMPLED])[:3]
    yield Finding(
        "direct_memory",
        f"Direct memory is {'exhausted' if has_failed or waiting else 'nearly exhausted'}: "
        f"{counted(area.members or 0, 'buffer')} take {size_text(area.used or 0)} of {size_text(area.limit or 0)}.",
        [f"{counted(len(path.targets), 'buffer')} kept by {path_text(case, path.example)}" for path in paths],
        f"A buffer's memory is freed only when the buffer is collected: release or reuse them, or raise {area.option}.",
        ["!memory", "!rootpath --merge java.nio.DirectByteBuffer"],
        [*waiting, *(thread for path in paths for thread in threads_on(case, path.example))],
        ["java.nio.DirectByteBuffer"],
        Rank.FATAL if has_failed else Rank.CAUSE,
        area.fill or 1,
    )


def _owned_bytes(buffers: ObjectSet) -> int:
    """A slice or a duplicate has no cleaner, as the memory is its parent's."""
    return sum(buffer.integer("capacity") for buffer in buffers if buffer.field("cleaner"))
