"""A heap that is full of the unused ends of regions, behind objects that have regions to themselves."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Pointer, Rank, size_text
from ddrshell.api.facts import FILLING, NEARLY_FULL

NEEDS = ("region_ends", "heap_area")
REMEDY = (
    "Keep such objects under half a region, or just under a whole number of regions; "
    "with G1, a larger -XX:G1HeapRegionSize does that too."
)


def findings(case: Case) -> Iterator[Finding]:
    facts, ends, limit = case.facts, case.facts.region_ends, case.facts.heap_area.limit
    if not limit or ends.lost < FILLING * limit:
        return
    is_exhausted = facts.ran_out_of("heap")
    if case.walks_heap or not is_exhausted:  # Only a collection that failed, or a walk, shows that they are live.
        ends = facts.live_region_ends
        if ends.lost < FILLING * limit:
            return
    is_harmful = is_exhausted or case.live + ends.lost >= NEARLY_FULL * limit
    (name, count, size), example = ends.kinds()[0], ends.lost_behind[0][0]
    evidence: list[Measure | str] = [Measure(ends.lost, "byte", f"lost behind {len(ends.lost_behind):,} objects")]
    explained: list[object] = ["heap"]
    if case.walks_heap:
        evidence.append(Measure(case.live, "byte", "is strongly reachable"))
        for accumulation in facts.accumulations:
            if name in [group.name for group in accumulation.contents][:1]:
                evidence.append(f"they are kept by {case.text(accumulation.holder.container)}")
                explained.append(accumulation.holder.subject)
    yield Finding(
        "region_waste",
        f"{ends.lost / limit:.0%} of the heap is lost at the ends of regions: {count:,} {name} objects of about "
        f"{size_text(size)} each take whole regions of {size_text(ends.region_size or 0)}.",
        evidence,
        REMEDY,
        ["!memory", "!heap", Pointer(example.address, "!rootpath")],
        classes=[name],
        rank=Rank.ROOT_CAUSE if is_harmful else Rank.OBSERVATION,
        weight=ends.lost / limit,
        explains=explained,
    )
