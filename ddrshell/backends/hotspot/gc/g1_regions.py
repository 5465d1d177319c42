"""The fields of G1's regions that vmStructs leaves out.

Source: gc_implementation/g1/heapRegionType.hpp and heapRegion.hpp in JDK 8; heapRegionManager.hpp, JDK 8 to 25.
"""

from itertools import pairwise

from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

# JDK 8 exports neither these nor the field. Only a humongous region may name the region where its object starts.
TAGS_OF_8 = {0: "free", 2: "eden", 3: "survivor", 4: "humongous", 5: "humongous", 8: "old"}
CONTINUES_HUMONGOUS_OF_8 = 5
LOW_HALF = 0xFFFF_FFFF


def tag_offset(record: Struct, index: int, end: int) -> int:
    """In JDK 8 four words of a region hold its index, its tag, its first humongous region and its original end."""
    words = record.types.memory.words(record.address, record.types.size(record.type) // WORD)
    for at in range(len(words) - 3):
        if (words[at] & LOW_HALF) == index and (words[at + 1] & LOW_HALF) in TAGS_OF_8 and words[at + 3] == end:
            return (at + 1) * WORD
    raise Damaged(f"the G1 region at {record.address:#x} does not hold its own index and end", record.address)


def committed_regions(manager: Struct, length: int, in_use: int) -> int | None:
    """A bit for each region that has memory: the manager's first bitmap of that length that has those in use."""
    memory = manager.types.memory
    words = memory.words(manager.address, manager.types.size(manager.type) // WORD)
    count = -(-length // 64)
    for address, bits in pairwise(words):
        if bits == length and address != manager.follow("_regions")["_base"] and memory.readable(address, count * WORD):
            # A bitmap is whole words, the lowest first, each in the CPU's byte order.
            found = sum(word << 64 * at for at, word in enumerate(memory.words(address, count))) % (1 << length)
            counted = not manager.has("_num_committed") or found.bit_count() == manager["_num_committed"]
            if counted and (found & in_use) == in_use:
                return found
    return None
