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
UNCOLLECTED = "belongs to dead buffers, and System.gc() is disabled, so running out of room does not free them"
COLLECTION_REMEDY = "Use -XX:+ExplicitGCInvokesConcurrent in place of -XX:+DisableExplicitGC, or reuse the buffers."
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
    owners: list[str] = []
    rank = Rank.FATAL if has_failed else Rank.CAUSE
    if case.walks_heap and facts.has(Service.HEAP):
        is_garbage = area.used is not None and 2 * facts.live_buffer_bytes < area.used
        if is_garbage and facts.ignores_explicit_gc:
            evidence.append(Measure((area.used or 0) - facts.live_buffer_bytes, "byte", UNCOLLECTED))
            remedy = COLLECTION_REMEDY
        elif is_garbage and not is_exhausted:
            return  # The class library asks for a collection when it finds no room, and that frees them.
        if facts.has(Service.FIELDS) and area.used and 2 * facts.cached_buffer_bytes > area.used:
            evidence.append(Measure(facts.cached_buffer_bytes, "byte", "is in the threads' temporary buffers"))
            remedy = CACHE_REMEDY
        among = f"of a random {facts.buffer_retention.sample:,} " if facts.buffer_retention.sample else ""
        for count, path in facts.buffer_retention.paths:
            evidence.append(Measure(count, "buffer", sentence("{}kept by {}", among, path.text)))
            waiting += path.threads
            owners += path.classes
        spare = sum(count if path.is_spare else -count for count, path in facts.buffer_retention.paths)
        if spare > 0 and not is_exhausted:
            rank, remedy = Rank.OBSERVATION, "Most are a pool's free buffers, so the program has room."
    error = facts.out_of_memory if has_failed else None
    asking = [*([error.thread] if error and error.thread else []), *waiting]
    owners += (frame.method.class_name for thread in asking[:1] for frame in facts.own_frames(thread)[:1])
    yield Finding(
        "direct_memory",
        f"Direct memory is {'exhausted' if is_exhausted else 'nearly exhausted'}{_use_text(area)}.",
        evidence,
        remedy,
        ["!memory", "!rootpath --merge java.nio.DirectByteBuffer"] if facts.has(Service.HEAP) else ["!memory"],
        asking,
        ["java.nio.DirectByteBuffer", *owners],
        rank,
        area.fill or 1,
        subject=area.name,
    )


def _use_text(area: MemoryArea) -> str:
    if area.used is None or area.members is None:
        return ""
    limit = f" of {size_text(area.limit)}" if area.limit else ""
    return f": {counted(area.members, 'buffer')} take {size_text(area.used)}{limit}"
