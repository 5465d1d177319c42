"""What every kernel is told about the heap: arrays of signed 64-bit integers, and their columns."""

from typing import NamedTuple

from ddrshell.compiled.arrays import Int8Rows, Int32s, Int64Rows, UInt32s
from ddrshell.model import heap_shape

# An area is a range of the heap that is also contiguous in this process. It has a bit for every 8 bytes, from its
# first bit on, in each bitmap of objects.
START, END, TO_POINTER, FIRST_BIT = range(4)

# A class has a row of rules. Row 0 is no class. The first columns are a SizeRule's.
BASE, COUNT_OFFSET, SCALE, BITMAP_BITS, LARGEST_COUNT, HASH_OFFSET, COUNTED_BASE, COUNTED_SCALE, KEY = range(9)
# The rest are filled in when references are first followed. Weak fields come first among the offsets.
DESCRIBED, FIRST_FIELD, FIELDS, WEAK_FIELDS, HAS_ELEMENTS, ASK_VM, CLASS_EDGE, MIN_LENGTH = range(9, 17)
# For a walk's fast path. If `count * SCALE` is from SCALE up to QUICK_STOP, the size is that plus QUICK_BASE,
# rounded down.
QUICK_BASE, QUICK_STOP = range(17, 19)
QUICK_HEADER = 32  # The class and the count lie within this many bytes.
RULE_COLUMNS = 32
MAX_CLASSES = 1 << 20
SLOT_BITS = 21  # The hash table of classes is at most half full.
HASH_FACTOR = 0x1E3779B97F4A7C15  # for Fibonacci hashing, cut to fit a signed word
U32 = 0xFFFF_FFFF

# A relocation's row is a Relocation, with a pointer in place of the table's address, then a key to sort by.
PAGE_START, PAGE_END, PLACE_SHIFT, TABLE, LENGTH, EMPTY, INDEX_SHIFT, OFFSET_SHIFT, RETAINED, SET_KEY = range(10)
SET_SHIFT = 56

# Decoding gives BROKEN too.
BROKEN, WEAK, SIZE_SHIFT = heap_shape.BROKEN, heap_shape.WEAK, heap_shape.SIZE_SHIFT


class Edges(NamedTuple):
    """Node `n` has the edges from `offsets[n]` to `offsets[n + 1]`."""

    offsets: UInt32s
    targets: Int32s

    def of(self, node: int) -> Int32s:
        return self.targets[self.offsets[node] : self.offsets[node + 1]]


class Tables(NamedTuple):
    areas: Int64Rows
    slots: Int32s  # rows of `rules`, hashed by key
    rules: Int64Rows
    field_offsets: Int32s
    class_offset: int
    class_size: int
    class_shift: int
    class_mask: int
    alignment: int
    min_size: int
    hash_flag: int
    split_count_offset: int
    split_header: int
    reference_size: int
    reference_base: int
    reference_shift: int
    colours: Int8Rows  # by colour: its shift or -1, and a bit for each set of relocations that it missed; or empty
    colour_shift: int
    null_bits: int  # A reference is null if it has no other bit.
    offset_base: int
    offset_max: int
    address_base: int
    relocations: Int64Rows
    forwarded_mask: int
    forwarded_value: int
    forwarded_sources: Int64Rows  # rows of start and end
    # One item if the dump's byte order is foreign. A tuple's length is in its type, so each case gets code of its own.
    swaps: tuple[()] | tuple[int]
