"""What grows over the dumps of a process, or over the light looks at it: how fast, and how long that can go on."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from ddrshell.analysis.facts.holders import Holder
from ddrshell.model.objects import JavaObject
from ddrshell.target.readings import Look

SPACE_USED = re.compile(r"sun\.gc\.generation\.[01]\.space\.\d+\.used")
EDEN_USED = "sun.gc.generation.0.space.0.used"
OPEN_FILES = re.compile(r"^Max open files +([0-9]{1,18})", re.MULTILINE)


class Growth(NamedTuple):
    sizes: Sequence[int]  # bytes or a count, the oldest first
    seconds: float | None  # from the first to the last
    room: int | None = None  # what is left below the limit
    is_at_least: bool = False  # An earlier size is only an upper bound.
    is_presumed: bool = False  # It is the growth of all live objects, of which this holder keeps most.

    @property
    def amount(self) -> int:
        return self.sizes[-1] - self.sizes[0]

    @property
    def is_steady(self) -> bool:
        """Return whether it never shrank, grew in the last step, and in most of the others."""
        steps = [after - before for before, after in pairwise(self.sizes)]
        return min(steps) >= 0 and steps[-1] > 0 and 2 * sum(map(bool, steps)) > len(steps)

    @property
    def rate(self) -> float | None:
        """Return the growth in a second."""
        return self.amount / self.seconds if self.seconds else None

    @property
    def seconds_left(self) -> float | None:
        """Return when it reaches its limit at this rate, or None if it never does or that is unknown."""
        return max(self.room, 0) / self.rate if self.room is not None and self.rate and self.rate > 0 else None


def growth_of(sizes: Iterable[tuple[int | None, float | None]], limit: int | None) -> Growth | None:
    """Return the growth of sizes that each come with their age in seconds; or None without two, and the present one."""
    sizes = list(sizes)
    known = [(size, age) for size, age in sizes if size is not None]
    if len(known) < 2 or sizes[-1][0] is None:
        return None
    return Growth([size for size, _ in known], known[0][1], limit - known[-1][0] if limit else None)


def growth_in_looks(looks: Sequence[Look], files: Mapping[str, str]) -> dict[str, Growth]:
    """Return the growth of what the kernel counts."""
    if len(looks) < 2:
        return {}
    memory, descriptors = files.get("memory_limit", ""), OPEN_FILES.search(files.get("limits", ""))
    series = {
        "resident memory": ([look.resident for look in looks], int(memory) if memory.isdecimal() else None),
        "descriptors": ([look.descriptors for look in looks], int(descriptors[1]) if descriptors else None),
        "threads": ([len(look.threads) for look in looks], None),
    }
    seconds = looks[-1].time - looks[0].time
    return {name: Growth(sizes, seconds, limit and limit - sizes[-1]) for name, (sizes, limit) in series.items()}


def live_growth_in_looks(looks: Sequence[Look], live: int, room: int | None) -> Growth | None:
    """Return the least by which the live objects have grown, or None if the collector's counters show no steady rise.

    What a collection left is at least what was live then, so all that is live beyond it now is growth. Only the
    collections between the looks count, as a program may have been loading its data before them.
    """
    after_collections = [look for before, look in pairwise(looks) if _collections(look) > _collections(before)]
    if len(after_collections) < 2:
        return None
    kept = [_heap_used(look) - look.counters.get(EDEN_USED, 0) for look in after_collections]
    if kept[0] <= 0 or not Growth(kept, None).is_steady:
        return None
    began = looks[looks.index(after_collections[0]) - 1].time
    return Growth([kept[0], live], looks[-1].time - began, room, is_at_least=True)


def holder_growth(
    holder: Holder, earlier: Sequence[tuple[Sequence[Holder], int]], seconds: float | None, room: int | None
) -> Growth:
    """Return a holder's growth. Each earlier dump gives its holders, and the size under which it lists none."""
    sizes, is_at_least = [], False
    for holders, least in earlier:
        same = [each.retained for each in holders if _is_same(each, holder)]
        sizes.append(sum(same) or least)
        is_at_least |= not same
    return Growth([*sizes, holder.retained], seconds, room, is_at_least)


def presumed_growth(holders: Sequence[Holder], live: Growth) -> dict[JavaObject, Growth]:
    """Return the growth of the live objects as that of the holder that keeps most of them, if one does."""
    return {
        holder.point: live._replace(sizes=[max(holder.retained - live.amount, 0), holder.retained], is_presumed=True)
        for holder in holders
        if 2 * holder.retained > live.sizes[-1]
    }


def _is_same(one: Holder, other: Holder) -> bool:
    """Return whether two dumps' holders may be one. Which object dominates the rest can change as it grows."""
    owners = [holder.path.owner if holder.path else None for holder in (one, other)]
    if all(owners):
        return owners[0] == owners[1]
    return one.largest.class_name == other.largest.class_name or one.point.class_name == other.point.class_name


def _collections(look: Look) -> int:
    return sum(count for name, count in look.counters.items() if name.endswith(".invocations"))


def _heap_used(look: Look) -> int:
    return sum(size for name, size in look.counters.items() if SPACE_USED.fullmatch(name))
