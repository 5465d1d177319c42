"""What G1 leaves out of vmStructs, each fact with the check that confirms it on the dump."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from ddrshell.errors import Damaged
from ddrshell.jvm.heap_shape import MarkMap
from ddrshell.jvm.hotspot.unexported import WORD, feature_release
from ddrshell.layout.table import Struct

# JDK 8 exports neither these nor the field. Only a humongous region may name the region where its object starts.
TAGS_OF_8 = {0: "free", 2: "eden", 3: "survivor", 4: "humongous", 5: "humongous", 8: "old"}
CONTINUES_HUMONGOUS_OF_8 = 5
MARKER_WORDS = 64  # The bitmaps are among the first fields of G1ConcurrentMark.


def type_offset(regions: Sequence[Struct], grain: int) -> int:
    """In JDK 8 a region's index, tag, first humongous region and original end are three words apart in all."""
    types = regions[0].types
    for offset in range(types.offset("HeapRegion", "_top") + 3 * WORD, types.size("HeapRegion"), WORD):
        if all(types.memory.u64(region.address + offset) == region["_bottom"] + grain for region in regions[:8]):
            return offset - 2 * WORD
    raise Damaged(f"the G1 region at {regions[0].address:#x} does not hold its own end", regions[0].address)


def committed(manager: Struct, length: int, in_use: int) -> int | None:
    """A bit for each region that has memory: the manager's first bitmap of that length. Those in use must be set."""
    memory = manager.types.memory
    words = memory.words(manager.address, manager.types.size(manager.type) // WORD)
    size = -(-length // 8)
    for address, bits in pairwise(words):
        if bits == length and address != manager.follow("_regions")["_base"] and memory.readable(address, size):
            found = memory.integer(address, size)
            return found if found & in_use == in_use else None
    return None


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
    if not inside:
        return None
    paired = inside[0] + 1 in inside
    if _has_two_bitmaps(regions[0]) and not paired:
        return None
    at = inside[0] + (paired and not _has_two_bitmaps(regions[0]))
    return {bottom: words[at] for bottom, _, words in rows}


def _has_two_bitmaps(region: Struct) -> bool:
    return feature_release(region.types) < 20


def mark_map(heap: Struct, reserved: range, shift: int) -> MarkMap | None:
    """The bitmap of the last complete marking. Its owner points back to the heap, and it states what it covers."""
    memory = heap.types.memory
    covered = (reserved.start, len(reserved) // WORD)
    for marker in memory.words(heap.address, heap.types.size(heap.type) // WORD):
        if marker % WORD or not memory.readable(marker, (MARKER_WORDS + 5) * WORD):
            continue
        words = memory.words(marker, MARKER_WORDS + 5)
        maps = {
            at: MarkMap(words[at + 3], reserved.start, shift)
            for at in range(MARKER_WORDS)
            if words[at : at + 2] == covered and words[at + 4] == len(reserved) >> shift
        }
        if heap.address not in words or not maps:
            continue
        if not _has_two_bitmaps(heap):
            return maps[min(maps)]
        # The two swap roles, and the pointer to the previous one comes first. A vtable may precede what is covered.
        for word in words:
            at, odd = divmod(word - marker, WORD)
            if not odd and (found := maps.get(at) or maps.get(at + 1)):
                return found
    return None
