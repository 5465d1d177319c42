"""The collector's health: how often it runs, for how long, what it frees, and what is lost at the ends of regions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import median_low
from typing import NamedTuple

from ddrshell.model.gc_history import GcHistory, GcTotal
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged

RECENT = 10  # collections, which is what HotSpot logs by default
OWN_REGIONS = ("humongous", "large")  # the ends of the names of spaces that one object has to itself


class CollectorHealth(NamedTuple):
    """None is what the dump does not tell."""

    totals: Sequence[GcTotal] = ()
    uptime: float | None = None
    recent: int = 0  # the last collections, which the other figures are of
    recent_full: int = 0  # those among them that took in the whole heap
    seconds: float | None = None  # from the first of them until the dump
    time_share: float | None = None  # of that time; without `recent`, the VM's own moving average
    freed: int | None = None  # bytes, by the median full collection; or if there was none, by the median of all
    left: int | None = None  # bytes in use after the last of those
    is_current: bool = False  # The time until the dump is known. If not, the collections may have ceased long ago.
    is_concurrent: bool = False  # They ran beside the program.
    drift: int | None = None  # bytes between the least and the most that those collections left
    turnover: int = 0  # bytes that they freed in all

    def total(self, kind: str) -> GcTotal | None:
        """Return the total of one kind of collection, or None if the dump has none."""
        return next((total for total in self.totals if total.kind == kind), None)


class RegionEnds(NamedTuple):
    """The objects that have regions to themselves, and the unused rest of each one's last region."""

    lost_behind: Sequence[tuple[JavaObject, int]] = ()  # each object, with those bytes
    region_size: int | None = None  # of the smallest such region

    @property
    def lost(self) -> int:
        return sum(size for _, size in self.lost_behind)

    def kinds(self) -> list[tuple[str, int, int]]:
        """Return each class with the number and the median size of its objects, the most wasteful first."""
        lost, sizes = Counter[str](), dict[str, list[int]]()
        for large, size in self.lost_behind:
            lost[large.class_name] += size
            sizes.setdefault(large.class_name, []).append(large.shallow_size)
        return [(name, len(sizes[name]), median_low(sizes[name])) for name, _ in lost.most_common()]


def collector_health(history: GcHistory, uptime: float | None) -> CollectorHealth:
    """Return the figures of the last collections."""
    runs = history.recent[-RECENT:]
    if not runs:
        return CollectorHealth(history.totals, uptime, time_share=history.time_share, freed=history.last_freed)
    now = max(runs[-1].end, history.now or 0, history.running_since or 0)
    spent = sum(run.end - run.start for run in runs) + (now - history.running_since if history.running_since else 0)
    whole, seconds = [run for run in runs if run.kind in ("full", "concurrent")], now - runs[0].start
    judged, is_concurrent = whole or runs, runs[-1].kind == "concurrent"
    # The program allocates during a concurrent cycle, so there the difference is not what was freed.
    freed = [max(run.before - run.after, 0) for run in judged if run.before and run.after and not is_concurrent]
    is_current = history.now is not None or history.running_since is not None
    share = min(spent / seconds, 1) if seconds > 0 and (is_current or len(runs) > 1) else None
    left = [run.after for run in runs if run.after]
    median = median_low(freed) if freed else None
    return CollectorHealth(
        history.totals,
        uptime,
        len(runs),
        len(whole),
        seconds,
        share,
        median,
        judged[-1].after,
        is_current,
        is_concurrent,
        max(left) - min(left) if len(left) > 1 else None,
        sum(max(run.before - run.after, 0) for run in runs if run.before and run.after),
    )


def region_ends(vm: Vm) -> RegionEnds:
    """Return what is lost behind large objects, garbage included. It reads one header for each, and walks nothing."""
    vm.require(Service.HEAP_SPACES)
    own = [space for space in vm.heap_shape.spaces() if space.kind.endswith(OWN_REGIONS)]

    def ends() -> Iterator[tuple[JavaObject, int]]:
        large, end = None, 0
        for space in own:
            if space.start >= end:
                large = None
                with suppress(Damaged):  # An object that is being allocated has no header yet.
                    end, large = space.start + vm.objects.size_of(space.start), JavaObject(vm.objects, space.start)
            if large and space.start < end <= space.end:
                yield large, space.end - end

    with vm.problems.held_back():  # So is one that a collection is moving. Whoever reads the objects says that.
        return RegionEnds(list(ends()), min((space.end - space.start for space in own), default=None))
