"""Direct buffers that have reached their limit."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Cited,
    Finding,
    Measure,
    MemoryArea,
    Rank,
    Service,
    Unsupported,
    counted,
    sentence,
    size_text,
)
from ddrshell.api.facts import NEARLY_FULL

NEEDS = ("areas", "stacks", "out_of_memory")
RESERVING = "java.nio.Bits.reserveMemory"  # A thread that finds no room sleeps there, in the hope of a collection.
CACHE_REMEDY = (
    "A channel copies each heap buffer to a direct one of the same size, which the thread then keeps. "
    "Set -Djdk.nio.maxCachedBufferSize=262144, or read and write in smaller pieces."
)


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    area, has_failed = facts.areas.get("direct buffers"), facts.ran_out_of("direct buffers")
    if area is None and has_failed:
        area = MemoryArea("direct buffers", option="-XX:MaxDirectMemorySize")
    if area is None or (area.used is None and not has_failed):
        raise Unsupported("the dump does not tell how much the direct buffers take")
    sleeping = ((frames, threads) for frames, threads in facts.stacks if threads[0].state == "TIMED_WAITING")
    waiting = [
        t for frames, threads in sleeping if any(f.method.full_name == RESERVING for f in frames) for t in threads
    ]
    is_exhausted = has_failed or bool(waiting)
    if not is_exhausted and (area.fill or 0) < NEARLY_FULL:
        return
    evidence: list[Cited | Measure] = []
    if area.dump_line and area.used:
        evidence.append(Cited(Measure(area.used, "byte", "of native memory is in direct buffers"), area.dump_line))
    remedy = "A buffer's memory is freed only when the buffer is collected: release or reuse them, or raise "
    remedy += f"{area.option}."
    if case.walks_heap and facts.has(Service.HEAP):
        if not is_exhausted and 2 * facts.live_buffer_bytes < (area.used or 0):
            return  # Most belongs to dead buffers, and the next collection frees it.
        if facts.has(Service.FIELDS) and area.used and 2 * facts.cached_buffer_bytes > area.used:
            evidence.append(Measure(facts.cached_buffer_bytes, "byte", "is in the threads' temporary buffers"))
            remedy = CACHE_REMEDY
        among = f"of a random {facts.buffer_retention.sample:,} " if facts.buffer_retention.sample else ""
        for count, path in facts.buffer_retention.paths:
            evidence.append(Measure(count, "buffer", sentence("{}kept by {}", among, path.text)))
            waiting += path.threads
    yield Finding(
        "direct_memory",
        f"Direct memory is {'exhausted' if is_exhausted else 'nearly exhausted'}{_use_text(area)}.",
        evidence,
        remedy,
        ["!memory", "!rootpath --merge java.nio.DirectByteBuffer"] if facts.has(Service.HEAP) else ["!memory"],
        waiting,
        ["java.nio.DirectByteBuffer"],
        Rank.FATAL if has_failed else Rank.CAUSE,
        area.fill or 1,
        subject=area.name,
    )


def _use_text(area: MemoryArea) -> str:
    if area.used is None or area.members is None:
        return ""
    limit = f" of {size_text(area.limit)}" if area.limit else ""
    return f": {counted(area.members, 'buffer')} take {size_text(area.used)}{limit}"
