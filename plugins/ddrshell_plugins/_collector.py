"""The collector's health, as records for `!memory`."""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.api import Fields, Record, Session, Unsupported, caveat, counted, heading, record, size_text
from ddrshell.api.facts import CollectorHealth

NOUNS = {"young": "young collection", "full": "full collection", "any": "collection"}


class GcTotalFields(Fields, kind="gc_total"):
    collection: str
    count: int
    seconds: float | None


class GcRecentFields(Fields, kind="gc_recent"):
    count: int | None
    full: int | None
    seconds: float | None
    time_share: float | None
    freed: int | None
    left: int | None


class RegionEndsFields(Fields, kind="region_ends"):
    objects: int
    lost: int


def collector_records(session: Session) -> Iterator[Record]:
    """Yield how often the collector has run, what that took and freed, and what is lost behind large objects."""
    records: list[Record] = []
    try:
        with session.problems.guard("the collector's history"):
            records += _history(session.health.collector())
    except Unsupported as reason:
        records.append(caveat(f"Not known of the collector: {reason}."))
    with suppress(Unsupported), session.problems.guard("the ends of regions"):
        if (ends := session.health.region_ends()).lost:
            objects = len(ends.lost_behind)
            text = f"{size_text(ends.lost)} is lost at the ends of regions, behind {counted(objects, 'large object')}."
            records.append(record(RegionEndsFields(objects=objects, lost=ends.lost), text))
    if not all(each.is_caveat for each in records):
        yield heading()
    yield from records


def _history(health: CollectorHealth) -> Iterator[Record]:
    for kind, count, seconds in health.totals:
        if kind == "concurrent" and not count and len(health.totals) > 1:
            continue
        noun = NOUNS.get(kind) or ("concurrent cycle" if seconds is None else "concurrent-cycle pause")
        took = "" if seconds is None or not count else f", which took {seconds:.2f} s"
        if took and seconds and health.uptime:
            took += f" of {health.uptime:,.1f} s"
        fields = GcTotalFields(collection=kind, count=count, seconds=seconds)
        yield record(fields, f"{counted(count, noun)} since the start{took}.")
    parts = []
    if health.time_share is not None:
        period = "the time, in the VM's moving average" if health.seconds is None else f"{health.seconds:,.2f} s"
        parts.append(f"took {health.time_share:.0%} of {period}")
    if health.freed is not None:
        parts.append(f"freed {size_text(health.freed)} {'a time' if health.recent else 'last'}")
    if health.left is not None:
        parts.append(f"left {size_text(health.left)} in use")
    if parts:
        which = f"The last {counted(health.recent, 'collection')}" if health.recent else "Collections"
        fulls = f" ({health.recent_full} full)" if health.recent and not health.is_concurrent else ""
        recent = GcRecentFields(
            count=health.recent or None,
            full=health.recent_full if health.recent else None,
            seconds=health.seconds,
            time_share=health.time_share,
            freed=health.freed,
            left=health.left,
        )
        yield record(recent, f"{which}{fulls} {', '.join(parts)}.")
