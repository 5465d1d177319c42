"""What keeps most of a heap that is full, or nearly so."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Finding,
    JavaThread,
    Measure,
    NextStep,
    Pointer,
    Rank,
    Unsupported,
    contents_text,
    main_classes,
    size_text,
)
from ddrshell.api.facts import DOMINANT_SHARE, NEARLY_FULL, Accumulation

NEEDS = ("live_bytes", "heap_area", "out_of_memory")
SMALLEST_FULL_HEAP = 8 << 20  # Where the limit is unknown, less than this is what any JVM starts with.
TIGHT = 0.7  # of the heap, that live objects fill
TIGHT_IF_EXHAUSTED = 0.4  # after it had no room for a small object
BACKLOG_REMEDY = "Bound the queue, so that producers slow down; then find why its consumers are slow."
LEAK_REMEDY = "Remove entries when they are done with, or bound the collection. If they are all needed, raise -Xmx."


def findings(case: Case) -> Iterator[Finding | NextStep]:
    facts, error, limit = case.facts, case.facts.out_of_memory, case.facts.heap_area.limit
    if not (limit or error):
        for holder, contents, _ in facts.accumulations:
            share = f"{holder.retained / case.live:.0%} of the heap, mostly for {main_classes(contents)[0]}"
            yield NextStep(Pointer(holder.point.address, "!rootpath"), f"what keeps {share}")
        raise Unsupported("the dump does not tell how large the heap may grow; '!leaks' shows what keeps most")
    fill = facts.heap_share(case.live)
    is_exhausted = error and error.area == "heap" and facts.heap_share(error.requested or 0) < DOMINANT_SHARE
    if fill < (TIGHT_IF_EXHAUSTED if is_exhausted else TIGHT) or (not limit and case.live < SMALLEST_FULL_HEAP):
        return
    state = f"Live objects fill {f'{fill:.0%}' if limit else size_text(case.live)} of the heap"
    rank = Rank.ROOT_CAUSE if is_exhausted else Rank.CAUSE
    yield from (_finding(case, accumulation, state, rank) for accumulation in facts.accumulations)
    if not facts.accumulations and (fill >= NEARLY_FULL or is_exhausted):
        yield Finding(
            "heap_full",
            f"{state}, and no one holder keeps {DOMINANT_SHARE:.0%} of them.",
            [Measure(case.live, "byte", f"made of {contents_text(facts.live_classes)}")],
            "Raise -Xmx, or compare with an earlier dump to see which classes grow.",
            ["!histogram --live", "!dominators", "!leaks"],
            classes=main_classes(facts.live_classes),
            rank=rank,
            explains=["heap"],
        )


def _finding(case: Case, accumulation: Accumulation, state: str, rank: Rank) -> Finding:
    holder, contents, use = accumulation
    classes, is_backlog = main_classes(contents), use is not None and use.is_consumed
    evidence: list[Measure | str] = [Measure(holder.retained, "byte", f"made of {contents_text(contents)}")]
    threads: list[JavaThread] = []
    if holder.path:
        evidence.append(f"kept by {case.text(holder.path.text)}")
        threads += holder.path.threads
    if use:
        evidence.append(case.text(use.reason))
        threads += use.threads
    return Finding(
        "queue_backlog" if is_backlog else "heap_leak",
        f"{state}, and {size_text(holder.retained)} of them ({holder.retained / case.live:.0%}) "
        f"are kept by {case.text(holder.container)}; what accumulates is {classes[0]}.",
        evidence,
        BACKLOG_REMEDY if is_backlog else LEAK_REMEDY,
        ["!leaks", Pointer(holder.point.address, "!rootpath"), Pointer(holder.point.address, "!dominators")],
        threads,
        [*classes, holder.largest.class_name],
        rank,
        case.facts.heap_share(holder.retained),
        subject=holder.subject,
        explains=["heap"],
    )
