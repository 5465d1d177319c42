"""A JVM that still runs, but spends most of its time in collections that free little."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Rank, Service, counted, sentence, size_text
from ddrshell.api.facts import NEARLY_FULL, CollectorHealth

NEEDS = ("collector", "out_of_memory")
MOST_OF_THE_TIME = 0.5
LEAST_FULL = 5  # collections since the start
LEAST_RECENT_FULL = 3  # G1 tries young collections between them.
LITTLE = 0.15  # of the heap's limit, that one collection frees
CROWDED = 0.6  # of the heap's limit. An old generation may be full at two thirds of it.
LEAST_NEEDLESS = 30  # full collections of a heap with room. A program may well ask for a few in a row.
FOR_ROOM = "Find what keeps the live objects. If they are all needed, raise -Xmx."
FOR_NEEDLESS = "Find who calls System.gc(), or what else starts them; -XX:+DisableExplicitGC ignores such calls."


def findings(case: Case) -> Iterator[Finding]:
    facts, health = case.facts, case.facts.collector
    if facts.out_of_memory or (health.time_share or 0) < MOST_OF_THE_TIME:
        return
    full = health.total("concurrent" if health.is_concurrent else "full") or health.total("any")
    if full is None or full.collections < LEAST_FULL or (health.recent and health.recent_full < LEAST_RECENT_FULL):
        return
    heap = facts.heap_area
    limit = heap.limit or heap.committed
    left = min(filter(None, [health.left, heap.used]), default=None)  # A history may lack its last collections.
    if not limit or left is None or (health.freed or 0) > LITTLE * limit:
        return
    running = [thread for thread, doing in facts.work.activities.items() if doing == "running"]
    if not (health.is_current or running):
        return
    is_crowded = left >= (NEARLY_FULL if health.freed is None else CROWDED) * limit
    is_needless = (
        not health.is_concurrent
        and full.collections >= LEAST_NEEDLESS
        and (full.seconds or 0) >= MOST_OF_THE_TIME * (health.uptime or float("inf"))
    )
    if not (is_crowded or is_needless):
        return
    frees = "" if health.freed is None else f"frees {size_text(health.freed)}, and "
    state = f"{left / limit:.0%} of the heap in use" if is_crowded else "much room, so something else starts it"
    has_objects = facts.has(Service.HEAP) and is_crowded
    holders = facts.accumulations if has_objects and case.walks_heap else ()
    yield Finding(
        "gc_thrashing",
        f"The collector takes {health.time_share:.0%} of the time; a collection {frees}leaves {state}.",
        [
            *_evidence(health),
            *(Measure(each.holder.retained, "byte", sentence("kept by {}", each.container)) for each in holders),
        ],
        FOR_ROOM if is_crowded else FOR_NEEDLESS,
        ["!memory", *(["!leaks" if case.walks_heap else "!analyze --heap"] if has_objects else ["!threads --group"])],
        running,
        [name for each in holders for name in each.classes],
        rank=Rank.CAUSE,
        weight=health.time_share or 0,
        subject="heap",
        explains=facts.with_pools(running),
    )


def _evidence(health: CollectorHealth) -> Iterator[Measure | str]:
    if health.seconds is not None:
        kind = "concurrent, which hold up only threads that find no room" if health.is_concurrent else "full"
        yield Measure(health.recent, "collection", f"in the last {health.seconds:.1f} s, {health.recent_full} {kind}")
    for kind, collections, seconds in health.totals:
        if kind == "full" and seconds is not None:
            yield Measure(seconds, "second", f"in {counted(collections, 'full collection')} since the start")
        elif kind == "full":
            yield Measure(collections, "full collection", "since the start")
    if not health.is_current:
        yield "the dump does not tell how long ago the last one was; a second dump shows whether they go on"
