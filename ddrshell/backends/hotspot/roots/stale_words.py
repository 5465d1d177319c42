"""Weeds out the words that still look like references after a collection has moved their objects."""

from bisect import bisect_right
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.plumbing.problems import Problems

if TYPE_CHECKING:
    from ddrshell.model.bulk import Array


class AllocatedRanges:
    """The collector does not update a dead local, which then points to an old copy, whose header may be intact."""

    def __init__(self, problems: Problems, objects: HotSpotObjects) -> None:
        self._memory, self._objects = objects.memory, objects
        with problems.held_back() as damage, problems.guard("the heap"):  # Whoever walks it reports them.
            self._spans = sorted(span[:2] for span in objects.collector.spans(list(objects.collector.spaces())))
        self._in_doubt = bool(damage)

    def __contains__(self, address: int) -> bool:
        if self._in_doubt:
            return True
        position = bisect_right(self._spans, address, key=lambda span: span[0]) - 1
        if position < 0 or address >= self._spans[position][1]:
            return False
        # Where the heap cannot be walked, nothing later tells an old copy in a reused region from an object.
        marks = self._objects.marks
        return not self._objects.collector.unwalkable() or not marks.is_marked(self._memory.u64(address))

    def surely(self, addresses: "Array") -> "Array":
        """Return which of many addresses are certainly in use. False only means that `in` must be asked."""
        import numpy as np

        is_simple = not (self._in_doubt or self._objects.collector.unwalkable())
        starts, ends = np.array([(0, 0), *(self._spans if is_simple else ())], np.uint64).view(np.int64).T
        is_inside: Array = (addresses > 0) & (addresses < ends[starts.searchsorted(addresses, "right") - 1])
        return is_inside
