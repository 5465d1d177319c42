"""The collectors' totals among the performance counters.

Source: each collector's CollectorCounters, JDK 8 to 25. The third counts the pauses of concurrent cycles.
"""

from collections.abc import Mapping

from ddrshell.model.gc_history import GcKind, GcTotal

KINDS: tuple[GcKind, ...] = ("young", "full", "concurrent")


def gc_totals(counted: Mapping[str, int]) -> list[GcTotal]:
    """Return the number and the time of each kind of pause."""
    frequency, totals = counted.get("sun.os.hrt.frequency", 0), []
    for number, kind in enumerate(KINDS):
        count, ticks = (counted.get(f"sun.gc.collector.{number}.{name}", -1) for name in ("invocations", "time"))
        if count >= 0:
            totals.append(GcTotal(kind, count, ticks / frequency if frequency > 0 and ticks >= 0 else None))
    return totals
