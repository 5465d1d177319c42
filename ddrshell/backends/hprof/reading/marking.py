"""Where the objects of a file start, and which stretches of the file each page of the image needs."""

from typing import NamedTuple

import numpy as np

from ddrshell.backends.hprof.kernels import surveying as k
from ddrshell.backends.hprof.kernels.records import Numbers
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import counted, size_text

MAX_GRANULES = 1 << 20  # 1 TiB of objects
SAMPLES = 2048  # objects from which the layout is inferred; a power of 2
FIRST_GRANULES = 64
FIRST_VISITS = 1 << 12
FAULTS = {k.NO_ADDRESS: "whose id is no address", k.REPEATED: "with the id of another, so that both may be wrong"}


class Placement(NamedTuple):
    extents: list[list[int]]  # start, end, and offset in the image
    starts: Array  # a bit for every 8 bytes of the image
    visits: Array  # rows of start and stop in the file, by page
    first_visits: Array  # for each page, and then their end


class Marking:
    def __init__(self, numbers: Numbers) -> None:
        self.numbers = numbers
        self._marks = k.Marks(
            scratch.sparse_zeros((2 * MAX_GRANULES,), np.int64),
            np.zeros(FIRST_GRANULES * k.GRANULE_WORDS, np.int64),
            np.zeros(FIRST_GRANULES * k.GRANULE_PAGES, np.int64),
            np.zeros((FIRST_VISITS, k.STOP + 1), np.int64),
            np.zeros((SAMPLES, k.COUNT + 1), np.int64),
            np.zeros(k.FIRST_REPEATED + 1, np.int64),
        )

    @property
    def has_repeated_ids(self) -> bool:
        return bool(self._marks.counts[k.REPEATED])

    def add(self, window: Array, base: int) -> None:
        position = base
        while (position := k.mark(window, base, position, self.numbers, self._marks)) < base + len(window):
            self._make_room()

    def losses(self) -> list[str]:
        counts = self._marks.counts.tolist()
        return [fault_text(counts[fault], words, counts[fault + 1]) for fault, words in FAULTS.items() if counts[fault]]

    def samples(self) -> list[list[int]]:
        """Return the address, the tag, the class and the number of elements of some objects."""
        return sorted(sample for sample in self._marks.samples.tolist() if sample[k.ADDRESS])

    def placement(self) -> Placement:
        """Lay the granules out in the order of their ids."""
        marks, extents = self._marks, list[list[int]]()
        entries = np.sort(marks.granules[marks.granules != 0])
        places = entries & ((1 << k.PLACE_BITS) - 1)
        for number, granule in enumerate(((entries >> k.PLACE_BITS) - 1).tolist()):
            start, end = granule << k.GRANULE_SHIFT, (granule + 1) << k.GRANULE_SHIFT
            if extents and extents[-1][1] == start:
                extents[-1][1] = end
            else:
                extents.append([start, end, number << k.GRANULE_SHIFT])
        starts = scratch.zeros(len(places) * k.GRANULE_WORDS, np.int64)
        marks.bits.reshape(-1, k.GRANULE_WORDS).take(places, 0, starts.reshape(-1, k.GRANULE_WORDS), "clip")
        visits = marks.visits[: marks.counts[k.VISITS]]
        granules, within = np.divmod(visits[:, k.PAGE], k.GRANULE_PAGES)
        pages = np.argsort(places)[granules] * k.GRANULE_PAGES + within
        firsts = np.append(0, np.cumsum(np.bincount(pages, minlength=len(places) * k.GRANULE_PAGES)))
        return Placement(extents, starts, visits[np.argsort(pages, kind="stable"), k.START :], firsts)

    def _make_room(self) -> None:
        marks = self._marks
        if 2 * marks.counts[k.VISITS] > len(marks.visits):
            self._marks = marks._replace(visits=_doubled(marks.visits))
        elif len(marks.latest) < MAX_GRANULES * k.GRANULE_PAGES:
            self._marks = marks._replace(bits=_doubled(marks.bits), latest=_doubled(marks.latest))
        else:
            raise CannotOpen(f"its objects take more than {size_text(MAX_GRANULES << k.GRANULE_SHIFT)}, the limit")


def fault_text(count: int, words: str, first: int) -> str:
    return f"it has {counted(count, 'object')} {words}; the first is at offset {first:#x}"


def _doubled(array: Array) -> Array:
    larger = scratch.zeros(2 * array.size, np.int64).reshape(-1, *array.shape[1:])
    larger[: len(array)] = array
    return larger
