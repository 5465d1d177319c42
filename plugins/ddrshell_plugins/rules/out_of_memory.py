"""A heap that refused one object too large for it, or that is simply full; and native memory that ran out."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, size_text, thread_link

from .._waits import place_of

UNNAMED = "the dump does not name the area that ran out, so it may also have been the metaspace"
LARGE, ROOMY, BACKLOG = 0.25, 0.35, 20


def findings(case: Case) -> Iterator[Finding]:
    error = case.session.health.out_of_memory()
    if error is None or error.area not in ("heap", "native memory", "thread stacks"):
        return
    threads = [error.thread] if error.thread else []
    who = case.thread(error.thread) if error.thread else "A thread"
    where = f" at {place_of(case.session, error.thread)}" if error.thread else ""
    if error.area != "heap":
        yield Finding(
            "native_memory",
            f"{who} was refused memory or a thread by the operating system{where}.",
            [error.message] if error.message and case.with_data else [],
            "Compare the process's size and its threads with the container's and the user's limits.",
            ["!memory", "!nativememinfo", "!mappings"],
            threads,
            rank=Rank.SYMPTOM,
        )
        return
    heap = case.session.health.heap()
    limit, used = heap.limit or heap.committed or 1, case.live if case.walks_heap else heap.used
    kind = "strongly reachable" if case.walks_heap else "in use"
    amount = size_text(error.requested) if error.requested else "an object"
    facts = [f"the heap may grow to {size_text(limit)}"] if heap.limit or heap.committed else []
    state = ", and ".join([*facts, *([f"{size_text(used)} is {kind}"] if used else [])])
    if error.requested:
        is_oversized = error.requested >= LARGE * limit
    else:  # It was refused with the heap mostly free, so it must have been large.
        is_roomy = used is not None and used < ROOMY * limit and case.session.health.finalizer_queue().length < BACKLOG
        is_oversized = is_roomy or "VM limit" in (error.message or "")
    if is_oversized:
        yield Finding(
            "oversized_allocation",
            f"{who} asked for {amount if error.requested else 'too much'} in one piece{where}; {state}.",
            [] if error.message or error.requested else [UNNAMED],
            remedy="Check where the size comes from, and stream or page the data instead of holding it whole.",
            next=[*map(thread_link, threads), *(f"!stackslots {thread.address:#x}" for thread in threads)],
            threads=threads,
            rank=Rank.FATAL,
        )
    else:
        yield Finding(
            "heap_exhausted",
            f"{who} was refused {amount}{where}; {state}.",
            remedy="The thread that was refused is rarely the one to blame: look at what fills the heap.",
            next=["!leaks" if case.walks_heap else "!analyze --heap", "!histogram"],
            threads=threads,
            rank=Rank.SYMPTOM,
        )
