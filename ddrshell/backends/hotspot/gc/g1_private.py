"""What vmStructs leaves out of G1: mark bitmaps and fields of regions. Each function says what confirms its answer.

Source: gc/g1/g1ConcurrentMark.hpp, g1HeapRegion.hpp (heapRegion.hpp before 22) and heapRegionManager.hpp, JDK 8 to 25;
gc_implementation/g1/heapRegionType.hpp in JDK 8.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import MarkMap, Span
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory

FIRST_WITH_ONE_BITMAP = 20
LAST_WITH_SHORTENED_COPIES = 23  # The length of a long array's copy says how far it has been scanned.
MARKER_WORDS = 64  # The bitmaps are among the first fields of G1ConcurrentMark.
BITMAP_WORDS = 9  # what it covers, its shift, an allocator in JDK 8, then the bits and their number
# JDK 8 exports neither these nor the field. Only a humongous region may name the region where its object starts.
TAGS_OF_8 = {0: "free", 2: "eden", 3: "survivor", 4: "humongous", 5: "humongous", 8: "old"}
CONTINUES_HUMONGOUS_OF_8 = 5
LOW_HALF = 0xFFFF_FFFF


def marked_parts(regions: Sequence[Struct], after: int, release: int) -> Mapping[int, int] | None:
    """Return, by each region's bottom, the address below which only the bitmap tells objects from dead remains.

    It is among the words after the tag that point into their own region, in every region. With two bitmaps
    these are the tops at the start of the previous and the next marking. With one, the last is the parsable bottom.
    """
    types = regions[0].types
    count = (types.size(regions[0].type) - after) // WORD
    rows = [(each["_bottom"], each["_top"], types.memory.words(each.address + after, count)) for each in regions]
    inside = [at for at in range(count) if all(bottom <= words[at] <= top for bottom, top, words in rows)]
    pairs = [at for at in inside if at + 1 in inside]
    columns = pairs[:1] if release < FIRST_WITH_ONE_BITMAP else inside[-1:]
    return {bottom: words[columns[0]] for bottom, _, words in rows} if columns else None


def mark_map(heap: Struct, reserved: range, shift: int, release: int) -> MarkMap | None:
    """Return the bitmap of the last complete marking. Its owner points to the heap, and it states what it covers."""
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
        if release >= FIRST_WITH_ONE_BITMAP:
            return maps[min(maps)]
        # The two swap roles. After both come a pointer to the previous one and a pointer to the next.
        places = {marker + (at - vtable) * WORD: bitmap for at, bitmap in maps.items() for vtable in (0, 1)}
        roles = [pair for pair in pairwise(map(places.get, words)) if set(pair) == set(maps.values())]
        if roles and len(maps) == 2:
            return roles[-1][0]
    return None


def has_marks(memory: Memory, spans: Iterable[Span]) -> bool:
    """Return whether a bitmap has any mark. A complete marking leaves some; the other bitmap is clear till the next."""
    for start, end, _, _, marks in spans:
        if marks:
            words = marks.words_for(start, end)
            address, size = marks.address + words.start * WORD, len(words) * WORD
            if memory.readable(address, size) and memory.integer(address, size):
                return True
    return False


def tag_offset(record: Struct, index: int, end: int) -> int:
    """Return the offset of the tag in JDK 8. A region has its index, tag, first humongous region and end in a row."""
    words = record.types.memory.words(record.address, record.types.size(record.type) // WORD)
    for at in range(len(words) - 3):
        if (words[at] & LOW_HALF) == index and (words[at + 1] & LOW_HALF) in TAGS_OF_8 and words[at + 3] == end:
            return (at + 1) * WORD
    raise Damaged(f"the G1 region at {record.address:#x} does not hold its own index and end", record.address)


def committed_regions(manager: Struct, length: int, in_use: int) -> int | None:
    """Return a bit for each region that has memory: the first bitmap of that length that has those in use."""
    memory = manager.types.memory
    words = memory.words(manager.address, manager.types.size(manager.type) // WORD)
    count = -(-length // 64)
    for address, bits in pairwise(words):
        if bits == length and address != manager.follow("_regions")["_base"] and memory.readable(address, count * WORD):
            # A bitmap is whole words, the lowest first, each in the CPU's byte order.
            committed = sum(word << 64 * at for at, word in enumerate(memory.words(address, count))) % (1 << length)
            counted = not manager.has("_num_committed") or committed.bit_count() == manager["_num_committed"]
            if counted and (committed & in_use) == in_use:
                return committed
    return None
