"""What keeps most of a heap that is full, or nearly so."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Data,
    Finding,
    Measure,
    NextStep,
    Pointer,
    Rank,
    Unsupported,
    contents_text,
    main_classes,
    sentence,
    size_text,
)
from ddrshell.api.facts import DOMINANT_SHARE, FILLING, NEARLY_FULL, Accumulation, CollectorHealth

NEEDS = ("live_bytes", "heap_area", "out_of_memory")
SMALLEST_FULL_HEAP = 8 << 20  # Where the limit is unknown, less than this is what any JVM starts with.
TIGHT = 0.7  # of the heap, that live objects fill
TIGHT_IF_EXHAUSTED = 0.4  # after it had no room for a small object
STRAINED_FULL = 3  # full collections among the last ones; a program may ask for one or two
STRAINED_SHARE = 0.3  # of the time, that the last collections took
LEVEL = 0.01  # of the heap, by which what the last collections left may differ if nothing grows
WORKED = 0.5  # of the heap, that they must have freed for that to show anything
BACKLOG_REMEDY = "Bound the queue, so that producers slow down; then find why its consumers are slow."
LEAK_REMEDY = "Remove entries when they are done with, or bound the collection. If they are all needed, raise -Xmx."
BOUND_REMEDY = "Lower its limit, or bound it by bytes and not by entries; or raise -Xmx."
UNDECIDED = "one moment does not show whether it grows: take a later dump, and open it with --earlier and this one"
MOSTLY = 0.5


def findings(case: Case) -> Iterator[Finding | NextStep]:
    facts, error, limit = case.facts, case.facts.out_of_memory, case.facts.heap_area.limit
    if not (limit or error):
        for each in facts.accumulations:
            holder = each.holder
            share = f"{holder.retained / case.live:.0%} of the heap, mostly for {each.classes[0]}"
            yield NextStep(Pointer(holder.point.address, "!rootpath"), f"what keeps {share}")
        raise Unsupported("the dump does not tell how large the heap may grow; '!leaks' shows what keeps most")
    fill = facts.heap_share(case.live)
    is_small = facts.heap_share(error.requested or 0) < DOMINANT_SHARE if error else False
    is_exhausted = facts.ran_out_of("heap") and (
        is_small or any(each.has_outgrown_heap for each in facts.accumulations)
    )
    if fill < FILLING or (not limit and case.live < SMALLEST_FULL_HEAP):
        return
    state = f"Live objects fill {f'{fill:.0%}' if limit else size_text(case.live)} of the heap"
    rank = Rank.ROOT_CAUSE if is_exhausted else Rank.CAUSE
    resting = [each for each in facts.accumulations if each.feed.is_settled or _is_bounded(case, each, is_exhausted)]
    # What is at rest takes its room for good, so the others are weighed against the room that is left.
    settled = sum(facts.heap_share(each.holder.retained) for each in resting)
    pressure = (fill - settled) / (1 - settled) if settled < 1 else 0
    is_tight = fill >= TIGHT_IF_EXHAUSTED if is_exhausted else pressure >= TIGHT
    for each in facts.accumulations:
        if each.bound and each.bound.is_reached and each.bound.dropped and each.consumption:
            is_harmful = each.consumption.is_consumed  # Its consumer is so far behind that work is lost.
        elif any(each is other for other in resting):
            is_harmful = is_exhausted and is_tight and len(resting) == len(facts.accumulations)
        elif is_exhausted:
            is_harmful = is_tight or each.has_outgrown_heap
        else:
            is_harmful = _heads_for_limit(case, each, pressure)
        if is_harmful or facts.heap_share(each.holder.retained) >= FILLING:
            is_bounded = _is_bounded(case, each, is_exhausted)
            yield _finding(case, each, state, rank if is_harmful else Rank.OBSERVATION, is_bounded)
    if not facts.accumulations and is_tight and (fill >= NEARLY_FULL or is_exhausted):
        yield Finding(
            "heap_full",
            f"{state}, and no one holder keeps {DOMINANT_SHARE:.0%} of them.",
            [Measure(case.live, "byte", f"made of {contents_text(facts.live_classes)}")],
            "Raise -Xmx, or compare with an earlier dump to see which classes grow.",
            ["!histogram --live", "!dominators", "!leaks"],
            classes=main_classes(facts.live_classes),
            rank=rank,
            explains=["heap"] if is_exhausted else (),
        )


def _heads_for_limit(case: Case, accumulation: Accumulation, pressure: float) -> bool:
    """Return whether there is more against a holder than its size, in a heap that has not run out."""
    facts, buildup, use = case.facts, accumulation.buildup, accumulation.consumption
    flaw = buildup.flaw if buildup else None
    if buildup and (buildup.cancelled >= MOSTLY or (flaw and flaw.is_certain)):
        return pressure >= TIGHT or facts.heap_share(accumulation.holder.retained) >= FILLING
    if pressure < TIGHT:
        return False
    health, limit = _collector(case), facts.heap_area.limit or case.live
    if health.recent_full >= STRAINED_FULL and (health.time_share or 0) >= STRAINED_SHARE:
        return True
    if health.drift is not None and health.drift < LEVEL * limit and health.turnover >= WORKED * limit:
        return False
    is_suspect = accumulation.feed.is_open or flaw or use or accumulation.bound
    return bool(is_suspect) or pressure >= NEARLY_FULL


def _collector(case: Case) -> CollectorHealth:
    try:
        return case.facts.collector
    except Unsupported:
        return CollectorHealth()


def _is_bounded(case: Case, accumulation: Accumulation, is_exhausted: bool) -> bool:
    """Return whether it has reached a limit of its own, or will before the heap is full."""
    bound = accumulation.bound
    if bound is None:
        return False
    to_come = case.facts.heap_share(accumulation.holder.retained) * (1 / bound.fill - 1)
    return bound.is_reached or (not is_exhausted and case.facts.heap_share(case.live) + to_come < 1)


def _finding(case: Case, accumulation: Accumulation, state: str, rank: Rank, is_bounded: bool) -> Finding:
    holder, use, buildup = accumulation.holder, accumulation.consumption, accumulation.buildup
    path, is_harmless = accumulation.path, rank == Rank.OBSERVATION
    evidence: list[Measure | str | Data] = [
        Measure(holder.retained, "byte", f"made of {contents_text(accumulation.contents)}"),
        *([sentence("kept by {}", path.text)] if path else []),
        *_remarks(accumulation),
        *([UNDECIDED] if is_harmless and not (is_bounded or case.facts.earlier) else []),
        *([use.reason] if use and not accumulation.feed.is_settled else []),
    ]
    threads, error = accumulation.threads, case.facts.out_of_memory
    # The thread that allocates most is the likeliest to get the error.
    if error and error.thread and not is_harmless and not accumulation.feed.is_open:
        threads.append(error.thread)
    if use and use.is_consumed and not is_harmless:
        cause, remedy = "queue_backlog", BOUND_REMEDY if is_bounded else BACKLOG_REMEDY
    elif is_harmless:
        cause, remedy = "bounded_cache" if is_bounded else "large_holder", ""
    elif buildup and buildup.frozen and accumulation.feed.is_settled:
        cause, remedy = "heap_full", "It cannot grow: raise -Xmx, or keep less of it in memory."
    else:
        cause, remedy = ("heap_full", BOUND_REMEDY) if is_bounded else ("heap_leak", _remedy(accumulation))
    what = "it is bounded, and holds" if is_bounded else "it holds" if is_harmless else "what accumulates is"
    count = f" ({buildup.instances:,})" if buildup and buildup.instances > 1 else ""
    is_spread = buildup is not None and bool(buildup.shared_with)
    return Finding(
        cause,
        f"{state}, and {size_text(holder.retained)} of them ({holder.retained / case.live:.0%}) "
        f"are kept by {case.text(accumulation.container)}; {what} {accumulation.classes[0]}{count}.",
        evidence,
        remedy,
        [
            "!leaks",
            Pointer((buildup.owner if buildup else holder.point).address, "!rootpath"),
            f"!rootpath --merge {accumulation.classes[0]}"
            if is_spread
            else Pointer(holder.point.address, "!dominators"),
        ],
        threads,
        accumulation.classes,
        rank,
        case.facts.heap_share(holder.retained),
        subject=holder.subject,
        explains=["heap"],
        follows=[thread for thread in use.threads if case.facts.work.activities.get(thread) != "running"]
        if use
        else (),
    )


def _remarks(accumulation: Accumulation) -> Iterator[str]:
    buildup = accumulation.buildup
    if buildup is None:
        return
    if inner := buildup.inner:
        where = f" in {inner.field}" if inner.field else ""
        added = f", added at {inner.added_at[0]}" if inner.added_at else ""
        yield f"one of them has {inner.instances:,} {inner.element}{where}{added}"
    if buildup.shared_with:
        yield f"the same elements are in another collection, in {' and '.join(buildup.shared_with)}"
    if buildup.local_of and buildup.field:
        yield f"the method that has it is at {buildup.local_of}"
    if buildup.added_at:
        yield f"it is added to at {', '.join(buildup.added_at[:3])}"
    if buildup.is_removed_from is False and not buildup.bound:
        yield f"no method in the source file of {buildup.field} removes from it"
    if buildup.cancelled >= MOSTLY:
        yield f"{buildup.cancelled:.0%} of a sample of these tasks are cancelled"
    if buildup.bound:
        yield buildup.bound.reason
    elif accumulation.feed.reason:
        yield accumulation.feed.reason
    if buildup.flaw:
        yield buildup.flaw.reason


def _remedy(accumulation: Accumulation) -> str:
    buildup = accumulation.buildup
    if buildup is None:
        return LEAK_REMEDY
    if buildup.cancelled >= MOSTLY:
        return "A cancelled task stays queued until it is due: call setRemoveOnCancelPolicy(true), or purge()."
    if accumulation.consumption and getattr(accumulation.holder.subject, "is_scheduled", False):
        return "Cancel and remove each scheduled task when it is no longer needed."
    if buildup.bound or buildup.is_history:
        return f"The heap is full before it reaches its limit. {BOUND_REMEDY}"
    if buildup.flaw:
        return buildup.flaw.remedy
    if accumulation.is_being_enlarged:
        return "Empty the buffer as it is used, keep only its end, or write it out as it comes."
    if buildup.is_chain:
        return f"Limit the length of {buildup.field or 'the chain'}, and slow or drop its producer when it is too long."
    if buildup.local_of and not buildup.field:
        return "One call holds all of this at once: stream it, or work in pages. If it is all needed, raise -Xmx."
    if buildup.field:
        where = "each collection that has them" if buildup.shared_with else f"the collection under {buildup.field}"
        return f"Remove entries from {where} when they are done with, or bound it. If they are all needed, raise -Xmx."
    return LEAK_REMEDY
