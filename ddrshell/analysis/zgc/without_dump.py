"""One word read in every layout that it may be in."""

from typing import NamedTuple, get_args

from ddrshell.analysis.zgc.candidates import Given, possible_layouts
from ddrshell.analysis.zgc.decoding import Reading, read
from ddrshell.analysis.zgc.pointer_types import Kind
from ddrshell.analysis.zgc.verdict import Verdict
from ddrshell.model.zgc.layouts import HEAP_BASES, Generational

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # the mildest first
FAR = HEAP_BASES[0]  # Only a heap of hundreds of gigabytes has offsets from here on.


class Weighing(NamedTuple):
    likeliest: Reading
    readings: list[Reading]  # one for each layout; none if a dump gave the layout
    assumed: list[str]

    @property
    def depends_on_layout(self) -> bool:
        """Return whether the word is sound in some layouts and not in others."""
        return len({reading.verdict == "sound" for reading in self.readings}) > 1


def weigh(
    given: Given, value: int, kind: Kind | None = None, *, to: Kind | None = None, slot: int | None = None
) -> Weighing:
    """Read a word in every possible layout, and pick the likeliest reading."""
    readings = [read(layout, value, kind, slot=slot) for layout in possible_layouts(given)]
    layout = min(readings, key=_unlikeliness).layout
    return Weighing(read(layout, value, kind, to=to, slot=slot), readings, given.left_open(layout))


def _unlikeliness(reading: Reading) -> tuple[bool, int]:
    """Return a sort key. A broken word in a heap of a common size is likelier than a sound one in a vast heap."""
    # A valid generational colour is too rare to be there by chance.
    is_coloured = isinstance(reading.layout, Generational) and reading.kind == "zpointer" and not reading.violations
    is_far = (reading.offset or 0) >= FAR and not is_coloured
    if reading.verdict == VERDICTS[-1] or (is_far and reading.violations):
        return True, len(VERDICTS)
    return is_far, VERDICTS.index(reading.verdict)
