"""A heap that refused one object too large for it, or that is simply full; and native memory that ran out."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, size_text, thread_link

from .._waits import place_of

UNNAMED = "the dump does not name the area that ran out, so it may also have been the metaspace"
NO_LIMIT = "the dump does not tell how large the heap may grow, so one oversized request may also be the cause"
UNROOTED = "the heap also has {} that no root in the dump reaches; if a root is missing, that is what filled it"
LARGE = 0.25  # of the heap: a request that is to blame by itself
ROOMY = 0.35  # A heap with less than this in use had room for any ordinary object.
BACKLOG = 20  # objects that wait for their finalizer, and so may keep much that is not live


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
    limit = heap.limit or heap.committed
    used = case.live if case.walks_heap else heap.used
    kind = "strongly reachable" if case.walks_heap else "in use"
    amount = size_text(error.requested) if error.requested else "an object"
    facts = [f"the heap may grow to {size_text(limit)}"] if limit else []
    state = ", and ".join([*facts, *([f"{size_text(used)} is {kind}"] if used else [])])
    is_oversized = "VM limit" in (error.message or "")
    if limit and error.requested:
        is_oversized |= error.requested >= LARGE * limit
    elif limit and used is not None and used < ROOMY * limit:  # The heap was mostly free, so it must have been large.
        is_oversized |= case.session.health.finalizer_queue().length < BACKLOG
    if is_oversized:
        doubts = [] if error.message or error.requested else [UNNAMED]
        unrooted = (heap.used or 0) - (used or 0)
        if doubts and limit and unrooted >= ROOMY * limit and case.session.heap.unseen_roots():
            doubts.append(UNROOTED.format(size_text(unrooted)))
        yield Finding(
            "oversized_allocation",
            f"{who} asked for {amount if error.requested else 'too much'} in one piece{where}; {state}.",
            doubts,
            remedy="Check where the size comes from, and stream or page the data instead of holding it whole.",
            next=[*map(thread_link, threads), *(f"!stackslots {thread.address:#x}" for thread in threads)],
            threads=threads,
            rank=Rank.FATAL,
        )
    else:
        yield Finding(
            "heap_exhausted",
            f"{who} was refused {amount}{where}; {state}.",
            [] if limit else [NO_LIMIT],
            remedy="The thread that was refused is rarely the one to blame: look at what fills the heap.",
            next=["!leaks" if case.walks_heap else "!analyze --heap", "!histogram"],
            threads=threads,
            rank=Rank.SYMPTOM,
        )
