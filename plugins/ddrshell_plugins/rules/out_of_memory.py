"""An object too large for the heap, a heap that is simply full, and native memory that ran out."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Cited,
    Finding,
    Measure,
    MemoryArea,
    NextStep,
    OutOfMemory,
    Rank,
    Service,
    Unsupported,
    sentence,
    size_text,
    thread_link,
)
from ddrshell.api.facts import DOMINANT_SHARE, Reason, relevant_frame

NEEDS = ("out_of_memory",)
UNNAMED = "the dump does not name the area that ran out, so it may also have been the metaspace"
NO_LIMIT = "the dump does not tell how large the heap may grow, so one oversized request may also be the cause"
UNROOTED = "of the heap is reached by no root in the dump; if a root is missing, that is what filled it"
HEAP_REASONS = (Reason.JAVA_MEMORY, Reason.REQUEST, Reason.UNKNOWN)  # after which one looks at the heap
NATIVE_AREAS = ("native memory", "thread stacks")
FOR_OBJECTS = (
    "A heap dump or a core shows that: OpenJ9 writes both, and HotSpot one with -XX:+HeapDumpOnOutOfMemoryError."
)
FOR_PROTOCOL = "If it was read from a peer, that speaks another protocol: check the port and the TLS settings."
ARRAY_HEADERS = (16, 24, 8)  # bytes
TLS_RECORDS = range(0x14, 0x18)  # the types of record, which the major version follows
FIRST_WORDS = ("GET", "POST", "PUT", "HEAD", "HTTP", "PRI", "OPTIONS", "CONNECT", "SSH-", "AMQP")
ROOMY = 0.35  # A heap with less than this in use had room for any ordinary object.
BACKLOG = 20  # objects that wait for their finalizer, and so may keep much that is not live


def findings(case: Case) -> Iterator[Finding | NextStep]:
    facts, error, reason = case.facts, case.facts.out_of_memory, case.facts.trigger.reason
    if not (facts.has(Service.HEAP) or facts.has(Service.VM_MEMORY)):
        raise Unsupported("the dump has no figures of the JVM's memory")
    if error and (error.area == "heap" or (error.area in NATIVE_AREAS and facts.shortage is None)):
        who = case.thread(error.thread) if error.thread else "A thread"
        where = f" at {case.place(error.thread)}" if error.thread else ""
        yield (_heap if error.area == "heap" else _native)(case, error, who, where)
    if facts.has(Service.HEAP) and (reason in HEAP_REASONS or facts.heap_is_nearly_full):
        yield NextStep("!leaks", "what keeps the most memory, and by which path")
        yield NextStep("!histogram", "the classes that fill the heap")
        yield NextStep("!owners --retained", "the fields that hold it")
    if reason in (Reason.NATIVE_MEMORY, Reason.REQUEST) and facts.tracks_native_memory:
        yield NextStep("!nativememinfo", "the VM's native memory by category")
    if reason == Reason.UNKNOWN:
        raise Unsupported("the dump does not say why it was taken")


def _native(case: Case, error: OutOfMemory, who: str, where: str) -> Finding:
    return Finding(
        "native_memory",
        f"{who} could get no more memory or threads from the operating system{where}.",
        list(filter(None, [case.data(case.facts.trigger.message)])),
        "Compare the process's size and its threads with the container's and the user's limits.",
        ["!memory", "!nativememinfo", "!mappings"],
        [error.thread] if error.thread else [],
        rank=Rank.SYMPTOM,
        subject=error.area,
    )


def _heap(case: Case, error: OutOfMemory, who: str, where: str) -> Finding:
    facts, threads, has_objects = case.facts, [error.thread] if error.thread else [], case.facts.has(Service.HEAP)
    heap = facts.heap_area if has_objects else facts.areas.get("heap", MemoryArea("heap"))
    is_walked = case.walks_heap and has_objects
    limit, used = heap.limit or heap.committed, case.live if is_walked else heap.used
    figures = (
        [Cited(Measure(heap.used, "byte", "of the heap is in use"), heap.dump_line)]
        if heap.dump_line and heap.used
        else []
    )
    parts = [f"the heap may grow to {size_text(limit)}"] if limit else []
    if used:
        parts.append(f"{size_text(used)} is {'strongly reachable' if is_walked else 'in use'}")
    state = f"; {', and '.join(parts)}" if parts else ""
    amount = size_text(error.requested) if error.requested else None
    message = facts.trigger.message
    is_oversized = message is not None and "VM limit" in message.text
    if limit and error.requested:
        is_oversized |= error.requested >= DOMINANT_SHARE * limit
    elif limit and used is not None and used < ROOMY * limit:  # The heap was mostly free, so it must have been large.
        is_oversized |= not has_objects or facts.finalization.length < BACKLOG
    enlarged = [each for each in facts.accumulations if each.is_being_enlarged] if is_walked and is_oversized else []
    if not is_oversized or any(each.has_outgrown_heap for each in enlarged):
        remedy = "The thread that got the error is rarely the one to blame: look at what fills the heap."
        return Finding(
            "heap_exhausted",
            f"{who} ran out of heap{f' for {amount}' if amount else ''}{where}{state}.",
            figures if limit else [NO_LIMIT],
            remedy if has_objects else f"{remedy} {FOR_OBJECTS}",
            ["!leaks" if is_walked else "!analyze --heap", "!histogram"] if has_objects else ["!memory", "!events"],
            threads,
            rank=Rank.SYMPTOM,
            subject="heap",
        )
    remedy = "Check where the size comes from, and stream or page the data instead of holding it whole."
    misread = _misread_length(error.requested or 0)
    frame = relevant_frame(facts.frames.get(error.thread, ())) if error.thread else None
    doubts: list[Measure | str] = [] if message or error.requested else [UNNAMED]
    unrooted = (heap.used or 0) - (used or 0)
    if doubts and limit and unrooted >= ROOMY * limit and is_walked and facts.may_lack_roots:
        doubts.append(Measure(unrooted, "byte", UNROOTED))
    return Finding(
        "oversized_allocation",
        f"{who} asked for {amount or 'too much'} in one piece{where}{state}.",
        [
            *figures,
            *doubts,
            *filter(None, [misread]),
            *(sentence("it was enlarging {}", each.container) for each in enlarged),
        ],
        f"{remedy} {FOR_PROTOCOL}" if misread else remedy,
        [*map(thread_link, threads), *(f"!stackslots {thread.address:#x}" for thread in threads if has_objects)],
        threads,
        [*([frame.method.class_name] if frame else []), *(name for each in enlarged for name in each.classes)],
        Rank.FATAL,
        explains=[each.holder.subject for each in enlarged],
    )


def _misread_length(size: int) -> str | None:
    """Return how a byte array's size reads as the start of another protocol, if it does. Its last byte is rounded."""
    for header in ARRAY_HEADERS:
        if 0 < size - header < 1 << 31:
            start = (size - header).to_bytes(4, "big")[:3]
            if start[0] in TLS_RECORDS and start[1] == 3 and start[2] <= 4:
                return f"as bytes its length starts {start.hex(' ')}, as a TLS record does"
            if word := next((each for each in FIRST_WORDS if each.encode().startswith(start)), None):
                return f"as bytes its length starts like the text {word}"
    return None
