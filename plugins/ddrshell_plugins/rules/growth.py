"""What grows towards its limit, while there is still room."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Pointer, Rank, Service, Unsupported, contents_text, size_text
from ddrshell.api.facts import Accumulation, Growth

NEEDS = ("growth",)
LEAST_BYTES = 1 << 20  # A JVM that does nothing gains less.
LEAST_GAIN = 0.1  # of a holder's first size, between two dumps. Over more dumps, a steady rise is enough.
HORIZON = 30 * 86_400  # seconds. Few JVMs run for longer.
NEAR = 3600  # seconds, within which an area outside the heap would be full, to be worth a remark
NOTABLE_MALLOC = 64 << 20  # bytes of growth that are worth a remark, whatever the limit
NATIVE = "native memory outside the JVM's count"  # the subject of findings on it
AREAS = {
    "metaspace": "metaspace",
    "direct buffers": "direct_memory",
    "resident memory": "native_leak",
    "malloc": "native_leak",
    "descriptors": "descriptor_leak",
}
UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    if not facts.is_series:
        raise Unsupported("one moment does not show what grows; add --earlier DUMP, or --samples N to --pid")
    for name, cause in AREAS.items():
        growth = facts.growth.get(name)
        if growth is None or not growth.is_steady or not growth.rate:
            continue
        is_near = growth.seconds_left is not None and growth.seconds_left < NEAR
        if is_near or (name == "malloc" and growth.amount >= NOTABLE_MALLOC):
            yield _area(name, cause, growth)
    if not facts.has(Service.HEAP) or (live := facts.live_growth) is None:
        return
    for accumulation in facts.accumulations:
        growth = facts.holder_growth.get(accumulation.holder.point)
        if growth and _leaks(case, accumulation, growth, live):
            yield _leak(case, accumulation, growth)


def _leaks(case: Case, accumulation: Accumulation, growth: Growth, live: Growth) -> bool:
    least = max(LEAST_BYTES, LEAST_GAIN * growth.sizes[0] if len(growth.sizes) == 2 and not growth.is_presumed else 0)
    # Unless the live objects grew too, its objects only came from another holder.
    if not growth.is_steady or growth.amount < least or live.amount < growth.amount / 2:
        return False
    if bound := accumulation.bound:
        to_come = accumulation.holder.retained * (1 / bound.fill - 1)
        if bound.is_reached or growth.room is None or to_come < growth.room:
            return False
    return (growth.seconds_left or 0) < HORIZON


def _leak(case: Case, accumulation: Accumulation, growth: Growth) -> Finding:
    holder, use, classes = accumulation.holder, accumulation.consumption, accumulation.classes
    is_backlog, at_least = use is not None and use.is_consumed, "at least " if growth.is_at_least else ""
    what = "The live objects, most of them kept by {}," if growth.is_presumed else "What is kept by {}"
    summary = f"{what.format(case.text(accumulation.container))} grew by {at_least}{size_text(growth.amount)}"
    evidence: list[Measure | str] = [
        Measure(holder.retained, "byte", f"made of {contents_text(accumulation.contents)}")
    ]
    if not growth.is_at_least:
        evidence.append(f"it kept {', then '.join(map(size_text, growth.sizes))}")
    if growth.seconds and growth.rate:
        summary += f" in {_time_text(growth.seconds)}"
        evidence.append(Measure(round(growth.rate * 60), "byte", "more in each minute"))
    if growth.seconds_left is not None:
        summary += f", and at that rate the heap is full in {_time_text(growth.seconds_left)}"
        evidence.append(Measure(growth.seconds_left, "second", "left until the heap is full"))
    if holder.path:
        evidence.append(f"kept by {case.text(holder.path.text)}")
    return Finding(
        "queue_backlog" if is_backlog else "heap_leak",
        f"{summary}; what accumulates is {classes[0]}.",
        evidence,
        "Bound the queue, so that producers slow down; then find why its consumers are slow."
        if is_backlog
        else "Remove entries when they are done with, or bound the collection. A larger heap only puts off the end.",
        ["!leaks", Pointer(holder.point.address, "!rootpath")],
        accumulation.threads,
        classes,
        weight=case.facts.heap_share(holder.retained),
        subject=holder.subject,
        explains=["heap"],
    )


def _area(name: str, cause: str, growth: Growth) -> Finding:
    """Return an observation. These areas also grow while a program warms up, or until the next collection."""
    unit, left = "descriptor" if name == "descriptors" else "byte", growth.seconds_left
    amount = size_text(growth.amount) if unit == "byte" else growth.amount
    summary = f"The use of {name} grew by {amount} in {_time_text(growth.seconds or 0)}"
    evidence = [Measure(round((growth.rate or 0) * 60), unit, "more in each minute")]
    if left is not None:
        summary += f", and at that rate reaches its limit in {_time_text(left)}"
        evidence.append(Measure(left, "second", "left"))
    return Finding(
        cause,
        f"{summary}.",
        evidence,
        next=["!memory"] if unit == "byte" else ["!files"],
        rank=Rank.OBSERVATION,
        subject=NATIVE if cause == "native_leak" else name,
    )


def _time_text(seconds: float) -> str:
    for unit, length in UNITS:
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
