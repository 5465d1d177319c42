"""Infers the layout of objects from their ids: those are addresses, and most objects end where the next begins.

Where they are no addresses, it comes from what the class library knew.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ddrshell.backends.hprof.catalogue import ClassRecord
from ddrshell.backends.hprof.reading.descriptions import Descriptions
from ddrshell.backends.hprof.reading.numbering import ALIGNMENT
from ddrshell.backends.hprof.sizes import Sizes, element_letter
from ddrshell.target.object_layout import LAYOUTS, REFERENCES, ObjectLayout

OVERLAP_WEIGHT = 4  # A gap may hide a dead object, but no object can reach into the next.
UNSAFE = ("jdk.internal.misc.Unsafe", "sun.misc.Unsafe")
HEADERS = {12: 8, 16: 12, 20: 16, 24: 16}  # an object's, by an array's


class Sample(NamedTuple):
    row: int
    elements: int
    gap: int  # to the next object


def inferred(
    samples: Sequence[Sample], lineages: Sequence[Sequence[ClassRecord]], id_size: int, alignment: int, fills_gaps: bool
) -> tuple[Sizes, str]:
    """Return the likeliest sizes, and what speaks for them. `fills_gaps` decides a tie."""
    counts = Counter(samples)
    letters = {row: element_letter(lineages[row][0]) for row, _, _ in counts}
    instance_sizes: dict[tuple[int, int, bool], dict[int, int]] = {}

    def votes(sizes: Sizes) -> tuple[int, int]:
        key = sizes.layout.header, sizes.layout.reference, sizes.fills_gaps
        if key not in instance_sizes:
            instance_sizes[key] = {row: sizes.of_instance(lineages[row]) for row in letters if not letters[row]}
        exact = overlapping = 0
        for (row, elements, gap), count in counts.items():
            size = sizes.of_array(letter, elements) if (letter := letters[row]) else instance_sizes[key][row]
            exact, overlapping = exact + count * (size == gap), overlapping + count * (size > gap)
        return exact - OVERLAP_WEIGHT * overlapping, exact

    layouts = [layout for layout in LAYOUTS if id_size == 8 or layout[:2] == (8, 4)]
    candidates = (Sizes(layout, alignment, fills) for fills, layout in product((fills_gaps, not fills_gaps), layouts))
    # Up to JDK 14, wide references mean wide class pointers.
    scores = {sizes: votes(sizes) for sizes in candidates if sizes.fills_gaps or sizes.layout[:2] != (12, 8)}
    best = max(scores, key=lambda sizes: scores[sizes][0])
    return best, f"{scores[best][1] / max(len(samples), 1):.0%} of the sampled ids agree"


def declared(described: Descriptions, fills_gaps: bool) -> tuple[Sizes, str]:
    """Return the sizes that follow from Unsafe's constants, or else the commonest; and which of the two they are."""
    for owner in UNSAFE:
        array_header = described.static_number(owner, "ARRAY_BYTE_BASE_OFFSET")
        reference = described.static_number(owner, "ARRAY_OBJECT_INDEX_SCALE")
        if array_header in HEADERS and reference in REFERENCES:
            layout = ObjectLayout(HEADERS[array_header], reference, array_header)
            return Sizes(layout, ALIGNMENT, fills_gaps), "from the constants of Unsafe"
    return Sizes(LAYOUTS[0], ALIGNMENT, fills_gaps), "a guess, as the file does not tell"
