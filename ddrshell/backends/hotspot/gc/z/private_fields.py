"""The fields of ZGC's pages, forwardings and generations that vmStructs leaves out.

Source: gc/z/zForwardingEntry.hpp, zForwarding.hpp and zPage.hpp, JDK 11 to 28; zGeneration.hpp and zPageAge.hpp, JDK 21
to 28.
"""

from typing import NamedTuple

from ddrshell.backends.hotspot.gc.z.forwarding import EntryFormat, GranuleMap, forwarding_map
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory

# Confirmed by each look-up: the entry that the hash leads to must hold the index that was asked for.
ENTRY = EntryFormat(empty=0, index_shift=46, offset_shift=1)
ENTRY_IN_PAGE = EntryFormat(empty=(1 << 64) - 1, index_shift=42, offset_shift=0)
RELOCATING_TAG = 1  # in a page table entry, where pages hold their own forwarding

GENERATIONS = ("young", "old")
OLD_AGE = 15
IN_PLACE_AFTER_REF_COUNT = 28  # past the lock's counter, the remembered fields and their state
# A ZForwarding's count follows its table's length, its page, a word of small fields, and a pthread mutex and condition.
LOCK_AFTER_ENTRIES = 24
CONDITION_SIZE = 48
BYTES_FROM_REF_COUNT = 48  # to the end of the record


class ZGeneration(NamedTuple):
    forwardings: GranuleMap
    granules: int


def map_length(granule_map: Struct) -> int:
    """Return the length of a granule map, which is its one other word. GranuleMap bounds it."""
    return granule_map.types.memory.u64(granule_map.address_of("_map") - WORD)


def generations(heap: Struct) -> dict[str, ZGeneration]:
    """Find both generations in ZHeap. Each begins: vtable, id, the allocator, the page table, a forwarding table."""
    memory = heap.types.memory
    words = memory.words(heap.address, heap.types.size(heap.type) // WORD)
    signature = heap.address_of("_page_allocator"), heap.address_of("_page_table")
    pages = map_length(heap.follow("_page_table").follow("_map"))
    matches = []
    for index in range(len(words) - 5):
        if words[index + 2 : index + 4] == signature:
            number, length, table = words[index + 1] & 0xFF, words[index + 4], words[index + 5]
            if number < len(GENERATIONS) and 0 < length <= pages and table:
                matches.append((GENERATIONS[number], ZGeneration(forwarding_map(memory, table, length), length)))
    if sorted(name for name, _ in matches) != sorted(GENERATIONS):
        raise Damaged(f"the ZHeap at {heap.address:#x} does not hold a young and an old generation", heap.address)
    return dict(matches)


def generation_and_age(page: Struct) -> tuple[str, int | None]:
    """Return the two bytes after the page's type. They must agree: only old pages have the greatest age."""
    number, age = page.types.memory.read(page.address_of("_type") + 1, 2)
    if age > OLD_AGE or number != (age == OLD_AGE):
        raise Damaged(f"the ZGC page at {page.address:#x} has generation {number} and age {age}", page.address)
    return GENERATIONS[number], None if age == OLD_AGE else age


def top_address(page: Struct) -> int:
    """Return where a page's top is kept. If not exported, it follows the page's range, which the reader checks."""
    if page.has("_top"):
        return page.address_of("_top")
    return page.address_of("_virtual") + page.types.size(page.follow("_virtual").type)


def page_in_use(page: Struct) -> bool:
    """Return False for a freed page. Those that hold their own forwarding stay listed, with a count of 0 before it."""
    return not page.has("_forwarding") or page.types.memory.u32(page.address_of("_forwarding") - WORD) != 0


def ref_count_address(forwarding: Struct, mutex_size: int) -> int | None:
    """Return where a forwarding counts the users of its page, or None if that is not known.

    JDK 27 stopped exporting the field. The ways to it from the record's start and from its end must agree.
    """
    if forwarding.has("_ref_count"):
        return forwarding.address_of("_ref_count")
    address = forwarding.address_of("_entries") + LOCK_AFTER_ENTRIES + mutex_size + CONDITION_SIZE
    end = forwarding.address + forwarding.types.size(forwarding.type)
    return address if address + BYTES_FROM_REF_COUNT == end else None


def compacted_in_place(memory: Memory, ref_count: int, generational: bool) -> bool:
    """Return whether a page is compacted within itself, given the address of its forwarding's count.

    The count is negative while a thread compacts the page. A flag outlasts that.
    """
    return memory.i32(ref_count) < 0 or (generational and memory.u8(ref_count + IN_PLACE_AFTER_REF_COUNT) == 1)


def chunk_colour(memory: Memory, stack_end: int) -> int:
    """Return the colour of a stack chunk's words, which lies right after them. The reader checks it."""
    return memory.u64(stack_end)
