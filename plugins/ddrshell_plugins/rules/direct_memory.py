"""Direct buffers that have reached their limit."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, MemoryArea, ObjectSet, Rank, Unsupported, counted, size_text

from .._piles import path_text, threads_on

TIGHT = 0.85  # of the limit
SAMPLED = 2000  # buffers whose root paths are followed


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    area, error = session.health.area("direct buffers"), session.health.out_of_memory()
    if area is None:
        return
    if area.used is None and not (error and error.area == area.name):
        raise Unsupported("this class library counts its direct buffers in an unknown way")
    # A thread that finds no room sleeps in reserveMemory, in the hope of a collection.
    sleepers = session.lookalikes([thread for thread in session.threads() if thread.state == "TIMED_WAITING"])
    reserving = {
        example
        for example in set(sleepers.values())
        if any(frame.method.full_name == "java.nio.Bits.reserveMemory" for frame in session.frames(example))
    }
    waiting = [thread for thread, example in sleepers.items() if example in reserving]
    has_failed = bool(error and error.area == area.name)
    if not (has_failed or waiting or (area.fill or 0) >= TIGHT):
        return
    paths, among = [], ""
    if case.walks_heap:
        buffers = session.heap.instances(session.classes("java.nio.DirectByteBuffer"), live=True)
        if not (has_failed or waiting) and 2 * _owned_bytes(buffers) < (area.used or 0):
            return  # Most belongs to dead buffers, and the next collection frees it.
        paths = session.heap.merged_paths(buffers.sample(SAMPLED))[:3]
        among = f", of a random {SAMPLED:,}," if len(buffers) > SAMPLED else ""
    yield Finding(
        "direct_memory",
        f"Direct memory is {'exhausted' if has_failed or waiting else 'nearly exhausted'}{_use_text(area)}.",
        [f"{counted(len(path.targets), 'buffer')}{among} kept by {path_text(case, path.example)}" for path in paths],
        f"A buffer's memory is freed only when the buffer is collected: release or reuse them, or raise {area.option}.",
        ["!memory", "!rootpath --merge java.nio.DirectByteBuffer"],
        [*waiting, *(thread for path in paths for thread in threads_on(case, path.example))],
        ["java.nio.DirectByteBuffer"],
        Rank.FATAL if has_failed else Rank.CAUSE,
        area.fill or 1,
    )


def _use_text(area: MemoryArea) -> str:
    if area.used is None or area.members is None:
        return ""
    limit = f" of {size_text(area.limit)}" if area.limit else ""
    return f": {counted(area.members, 'buffer')} take {size_text(area.used)}{limit}"


def _owned_bytes(buffers: ObjectSet) -> int:
    """Return the capacity of those that own memory. A slice or a duplicate has no cleaner, and owns none."""
    return sum(buffer.integer("capacity") for buffer in buffers if buffer.field("cleaner"))
