"""From an address to an object's class and size, and from a stored word to an address."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import U32, Tables
from ddrshell.compiled.arrays import DONE, STOP, Array, Int32s, Int64s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import (
    add_shared,
    bit_count,
    byte_swap,
    load32,
    load64,
    load_shared,
    unsigned_shift,
    wrapping_product,
)

BEAT = 0xFFFF  # steps between two looks at `control`


@inlined
def interrupted(control: Array, step: int) -> bool:
    """Count progress, and now and then return whether Python wants the kernel to end."""
    if (step & BEAT) != BEAT:
        return False
    add_shared(control.ctypes.data + 8 * DONE, BEAT + 1)
    return load_shared(control.ctypes.data + 8 * STOP) != 0


@inlined
def row_from(rows: Array, column: int, value: int) -> int:
    """Return the last row whose column is at most the value, or -1."""
    # With no branch on the data, which for scattered references would be guessed wrongly half of the time.
    row, left = -1, len(rows) + 1
    while left > 1:
        half = left >> 1
        row += half & -int(load64(rows.ctypes.data + 8 * ((row + half) * rows.shape[1] + column)) <= value)
        left -= half
    return row


@inlined
def range_of(ranges: Array, address: int) -> int:
    """Return the area, or other row of start and end, that has the address; or -1."""
    row = row_from(ranges, c.START, address)
    return row if row >= 0 and address < ranges[row, c.END] else -1


@inlined
def bit_of(t: Tables, address: int) -> int:
    """Return an address's place in a bitmap of objects, or -1 if no object can start there."""
    area = range_of(t.areas, address)
    if area < 0 or address & (t.alignment - 1):
        return -1
    bit: int = t.areas[area, c.FIRST_BIT] + ((address - t.areas[area, c.START]) >> 3)
    return bit


@inlined
def node_at_bit(starts: Array, ranks: Array, bit: int) -> int:
    """Return the node of the object that starts at a bit of the bitmap, or BROKEN."""
    up_to_it = starts[bit >> 6] << (63 - (bit & 63))
    node: int = ranks[bit >> 6] + bit_count(up_to_it) - 1
    return node if up_to_it < 0 else c.BROKEN


@inlined
def stored32(t: Tables, pointer: int) -> int:
    """Return 32 bits of the dump, which may have a foreign byte order."""
    return unsigned_shift(byte_swap(load32(pointer)), 32) if len(t.swaps) else load32(pointer)


@inlined
def stored64(t: Tables, pointer: int) -> int:
    return byte_swap(load64(pointer)) if len(t.swaps) else load64(pointer)


@inlined
def load(t: Tables, pointer: int, size: int) -> int:
    return stored32(t, pointer) if size == 4 else stored64(t, pointer)


@inlined
def rule(t: Tables, row: int, column: int) -> int:
    """Return one of a class's rules. A mask keeps the row inside the table, at less cost than a bounds check."""
    return load64(t.rules.ctypes.data + 8 * ((row & (c.MAX_CLASSES - 1)) * c.RULE_COLUMNS + column))


@inlined
def class_row(t: Tables, pointer: int, room: int) -> int:
    """Return the row of an object's class; 0 if that is unknown, or if its header does not fit `room` bytes."""
    if t.class_offset + t.class_size > room:
        return 0
    key = unsigned_shift(load(t, pointer + t.class_offset, t.class_size), t.class_shift) & t.class_mask
    slot = unsigned_shift(wrapping_product(key, c.HASH_FACTOR), 64 - c.SLOT_BITS)
    row = load32(t.slots.ctypes.data + 4 * slot)
    while rule(t, row, c.KEY) != key and row:
        slot = (slot + 1) & ((1 << c.SLOT_BITS) - 1)
        row = load32(t.slots.ctypes.data + 4 * slot)
    return row


@inlined
def measure(t: Tables, row: int, pointer: int, room: int) -> tuple[int, int, int]:
    """Return an object's size, the step to the next one, and its count; all 0 if it is irregular or does not fit."""
    base, scale, count = rule(t, row, c.BASE), rule(t, row, c.SCALE), 0
    length = reach = base
    hash_offset = rule(t, row, c.HASH_OFFSET)
    if scale:
        if rule(t, row, c.COUNT_OFFSET) + 4 > room:
            return 0, 0, 0
        count = stored32(t, pointer + rule(t, row, c.COUNT_OFFSET))
        if count > rule(t, row, c.LARGEST_COUNT):
            return 0, 0, 0
        length = reach = base + count * scale
        if rule(t, row, c.BITMAP_BITS):
            length = reach = length + (((count * rule(t, row, c.BITMAP_BITS) + 63) >> 6) << 3)
        if not count and t.split_count_offset:
            if t.split_count_offset + 4 > room or stored32(t, pointer + t.split_count_offset):
                return 0, 0, 0
            reach = t.split_header
        hash_offset = (reach + 3) & -4
    if t.hash_flag and load(t, pointer + t.class_offset, t.class_size) & t.hash_flag:
        reach = max(reach, hash_offset + 4)
    extent = max((reach + t.alignment - 1) & -t.alignment, t.min_size)
    if extent > room or length < max(rule(t, row, c.MIN_LENGTH), 1):
        return 0, 0, 0
    if rule(t, row, c.COUNTED_BASE):
        length = rule(t, row, c.COUNTED_BASE) + count * rule(t, row, c.COUNTED_SCALE)
    return max((length + t.alignment - 1) & -t.alignment, t.min_size), extent, count


@inlined
def _relocated(t: Tables, page: int, offset: int) -> int:
    pages = t.relocations
    place = (offset - pages[page, c.PAGE_START]) >> pages[page, c.PLACE_SHIFT]
    key = (place * 32767 - 1) & U32
    key = ((key ^ (key >> 12)) * 5) & U32
    key = ((key ^ (key >> 4)) * 2057) & U32
    key ^= key >> 16
    length, index_shift = pages[page, c.LENGTH], pages[page, c.INDEX_SHIFT]
    for probe in range(min(length, BEAT)):
        entry = stored64(t, pages[page, c.TABLE] + 8 * ((key + probe) & (length - 1)))
        if entry == pages[page, c.EMPTY]:
            break
        if unsigned_shift(entry, index_shift) == place:
            return unsigned_shift(entry & ((1 << index_shift) - 1), pages[page, c.OFFSET_SHIFT])
    return offset if pages[page, c.RETAINED] else c.BROKEN


@inlined
def _uncoloured(t: Tables, word: int) -> int:
    colour = unsigned_shift(word, t.colour_shift) & 0xFFFF
    shift, missed = t.colours[colour, 0], t.colours[colour, 1]
    offset = unsigned_shift(word ^ (colour << t.colour_shift), shift) - t.offset_base
    if shift < 0 or not 0 <= offset < t.offset_max:
        return c.BROKEN
    for number in range(2):
        if (missed >> number) & 1:
            page = row_from(t.relocations, c.SET_KEY, (number << c.SET_SHIFT) | offset)
            if (
                page >= 0
                and (t.relocations[page, c.SET_KEY] >> c.SET_SHIFT) == number
                and offset < t.relocations[page, c.PAGE_END]
            ):
                offset = _relocated(t, page, offset)
                break
    return c.BROKEN if offset < 0 else t.address_base + offset


@inlined
def decode(t: Tables, word: int) -> int:
    """Return the address that a reference leads to. It must not be null, and no object need be there."""
    if len(t.colours):
        return _uncoloured(t, word)
    address = t.reference_base + (word << t.reference_shift)
    if len(t.forwarded_sources) and range_of(t.forwarded_sources, address) >= 0:
        area = range_of(t.areas, address)
        if area >= 0 and address + 8 <= t.areas[area, c.END]:
            header = stored64(t, address + t.areas[area, c.TO_POINTER])
            if (header & t.forwarded_mask) == t.forwarded_value and range_of(t.areas, header & -8) >= 0:
                return header & -8
    return address


@inlined
def reference_count(t: Tables, row: int, count: int) -> int:
    return count if rule(t, row, c.HAS_ELEMENTS) else rule(t, row, c.FIELDS)


@inlined
def reference_word(t: Tables, row: int, pointer: int, number: int) -> int:
    """Return a measured object's reference as stored, or 0 for null. Its class's offsets fit its size."""
    if rule(t, row, c.HAS_ELEMENTS):
        offset = rule(t, row, c.BASE) + number * t.reference_size
    else:
        offset = t.field_offsets[rule(t, row, c.FIRST_FIELD) + number]
    word = load(t, pointer + offset, t.reference_size)
    return word if word & ~t.null_bits else 0


@kernel
def decode_words(t: Tables, words: Int64s) -> None:
    """Replace each stored reference with the address that it leads to."""
    for position in range(len(words)):
        words[position] = decode(t, words[position]) if words[position] & ~t.null_bits else 0


@kernel
def find_nodes(t: Tables, starts: Int64s, ranks: Int64s, addresses: Int64s, nodes: Int32s) -> None:
    for position in range(len(addresses)):
        bit = bit_of(t, addresses[position])
        nodes[position] = c.BROKEN if bit < 0 else node_at_bit(starts, ranks, bit)
