"""G1's mark bitmaps, which vmStructs leaves out. Each function says what confirms its answer on the dump.

Source: gc/g1/g1ConcurrentMark.hpp and g1HeapRegion.hpp (heapRegion.hpp before 22), JDK 8 to 25.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ddrshell.backends.hotspot.release import feature_release
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import MarkMap, Span
from ddrshell.target.memory import WORD, Memory

MARKER_WORDS = 64  # The bitmaps are among the first fields of G1ConcurrentMark.
BITMAP_WORDS = 9  # what it covers, its shift, an allocator in JDK 8, then the bits and their number


def marked_parts(regions: Sequence[Struct], after: int) -> Mapping[int, int] | None:
    """By each region's bottom, the address below which only the mark bitmap tells objects from dead remains.

    It is among the words after the tag that point into their own region, in every region. With two bitmaps
    these are the tops at the start of the previous and the next marking. With one, the last is the parsable bottom.
    """
    types = regions[0].types
    count = (types.size(regions[0].type) - after) // WORD
    rows = [
        (region["_bottom"], region["_top"], types.memory.words(region.address + after, count)) for region in regions
    ]
    inside = [at for at in range(count) if all(bottom <= words[at] <= top for bottom, top, words in rows)]
    pairs = [at for at in inside if at + 1 in inside]
    found = pairs[:1] if _has_two_bitmaps(regions[0]) else inside[-1:]
    return {bottom: words[found[0]] for bottom, _, words in rows} if found else None


def shortens_copies(heap: Struct) -> bool:
    """Whether the length of a long array's copy says how far it has been scanned, until that is done."""
    return feature_release(heap.types) < 24


def _has_two_bitmaps(region: Struct) -> bool:
    return feature_release(region.types) < 20


def mark_map(heap: Struct, reserved: range, shift: int) -> MarkMap | None:
    """The bitmap of the last complete marking. Its owner points back to the heap, and it states what it covers."""
    memory = heap.types.memory
    covered = (reserved.start, len(reserved) // WORD)
    for marker in memory.words(heap.address, heap.types.size(heap.type) // WORD):
        if marker % WORD or not memory.readable(marker, (MARKER_WORDS + BITMAP_WORDS) * WORD):
            continue
        words = memory.words(marker, MARKER_WORDS + BITMAP_WORDS)
        maps: dict[int, MarkMap] = {}
        for at in (at for at in range(MARKER_WORDS) if words[at : at + 2] == covered):
            for address, bits in pairwise(words[at + 3 : at + BITMAP_WORDS]):
                if bits == (len(reserved) >> shift) and address not in reserved:
                    maps.setdefault(at, MarkMap(address, reserved.start, shift))
        if heap.address not in words or not maps:
            continue
        if not _has_two_bitmaps(heap):
            return maps[min(maps)]
        # The two swap roles. After both come a pointer to the previous one and a pointer to the next.
        places = {marker + (at - vtable) * WORD: found for at, found in maps.items() for vtable in (0, 1)}
        roles = [pair for pair in pairwise(map(places.get, words)) if set(pair) == set(maps.values())]
        if roles and len(maps) == 2:
            return roles[-1][0]
    return None


def has_marks(memory: Memory, spans: Iterable[Span]) -> bool:
    """A complete marking always finds something. The other bitmap is clear between markings."""
    for start, end, _, _, marks in spans:
        if marks:
            words = marks.words_for(start, end)
            address, size = marks.address + words.start * WORD, len(words) * WORD
            if memory.readable(address, size) and memory.integer(address, size):
                return True
    return False
