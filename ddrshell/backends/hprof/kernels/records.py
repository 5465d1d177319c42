"""What all passes know of a record: its length, its class, and where its object lies.

A pass takes a pointer only after `record_length` has shown that those bytes are in its window.
"""

from typing import NamedTuple

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, MARKS
from ddrshell.compiled.arrays import Array, Int32s, Int64Rows, Int64s
from ddrshell.compiled.calling import inlined
from ddrshell.compiled.machine import (
    bit_count,
    byte_swap,
    load8,
    load16,
    load32,
    load64,
    unsigned_shift,
    wrapping_product,
)

HASH_FACTOR = 0x1E3779B97F4A7C15
AHEAD = 2048  # The processor does not fetch ahead across pages by itself.
LARGE = 256 << 10  # An array whose record is this long may end outside the window, and is copied in parts.
# A class's row. A field's step is its offset in the image, shifted, with its size; that is 0 for a reference.
ID, KIND, LENGTH, SIZE, FIRST_STEP, STEPS = range(6)
STEP_SHIFT = 4
START, END, TO_OFFSET = range(3)
NOWHERE = 1  # the address of an id that a renumbered file has no object for


class Numbers(NamedTuple):
    """How to read an id."""

    id_size: int
    ids: Int64s  # in rising order; empty if the ids are addresses
    addresses: Int64s  # one for each of those


class ReadPlan(NamedTuple):
    numbers: Numbers
    areas: Int64Rows
    starts: Int64s  # a bit for every 8 bytes of the image
    ranks: Int64s  # how many objects come before each word of those
    rows: Int64Rows  # from 1
    slots: Int32s  # rows, hashed by id; a power of 2, and some are 0
    by_type: Int64s  # the rows of the primitive arrays
    steps: Int64s
    class_row: int  # of java.lang.Class
    reference_size: int
    reference_base: int
    reference_shift: int


class Fields(NamedTuple):
    """Where the records of a class's instances have their references."""

    rows: Int64Rows  # by row: FIRST_PLACE, PLACES and WEAK_PLACES, which come first
    places: Int64s  # offsets among the values


FIRST_PLACE, PLACES, WEAK_PLACES = range(3)


@inlined
def u16(at: int) -> int:
    return unsigned_shift(byte_swap(load16(at)), 48)


@inlined
def u32(at: int) -> int:
    return unsigned_shift(byte_swap(load32(at)), 32)


@inlined
def id_at(at: int, size: int) -> int:
    return byte_swap(load64(at)) if size == 8 else u32(at)


@inlined
def address_of(p: Numbers, key: int) -> int:
    """Return the address that an id stands for."""
    if not len(p.ids) or not key:
        return key
    low, high = 0, len(p.ids)
    while high - low > 1:
        middle = (low + high) >> 1
        if p.ids[middle] <= key:
            low = middle
        else:
            high = middle
    return int(p.addresses[low]) if p.ids[low] == key else NOWHERE


@inlined
def slot_of(key: int, slots: Array) -> int:
    return unsigned_shift(wrapping_product(key, HASH_FACTOR), 32) & (len(slots) - 1)


@inlined
def _value_size(code: int, id_size: int) -> int:
    """Return the size of a value with this type code, or 0 if the code is no type."""
    if code == f.OBJECT:
        return id_size
    return 1 << (code & 3) if f.FIRST_PRIMITIVE <= code <= f.LAST_PRIMITIVE else 0


@inlined
def _class_length(at: int, room: int, id_size: int) -> int:
    length = 9 + 7 * id_size
    for part in range(3):  # constants, statics, and the fields of an instance
        if length + 2 > room:
            return length + 2
        count, name = u16(at + length), id_size if part else 2
        length += 2
        for _ in range(count):
            length += name + 1
            if length > room:
                return length
            size = _value_size(load8(at + length - 1), id_size)
            if not size:
                return 0
            length += size if part < 2 else 0
    return length


@inlined
def record_length(at: int, room: int, id_size: int) -> int:
    """Return the length of a record, of which a byte is there: 0 if it is none, above `room` if it does not fit."""
    tag, header = load8(at), 9 + 2 * id_size
    if tag == f.INSTANCE:
        return header + u32(at + header - 4) if header <= room else header
    if tag == f.PRIMITIVE_ARRAY:
        header = 10 + id_size
        if header > room:
            return header
        size = _value_size(load8(at + header - 1), 0)
        return header + size * u32(at + 5 + id_size) if size else 0
    if tag == f.OBJECT_ARRAY:
        return header + id_size * u32(at + 5 + id_size) if header <= room else header
    if tag == f.CLASS_DUMP:
        return _class_length(at, room, id_size)
    if tag in (f.UNKNOWN_ROOT, f.STICKY_CLASS, f.MONITOR):
        return 1 + id_size
    if tag in (f.NATIVE_STACK, f.THREAD_BLOCK):
        return 5 + id_size
    if tag in (f.JNI_LOCAL, f.JAVA_FRAME, f.THREAD):
        return 9 + id_size
    if tag == f.SEGMENT:  # A slice may go on through many segments.
        return f.RECORD_HEADER
    return 1 + 2 * id_size if tag == f.JNI_GLOBAL else 0


@inlined
def surveyed_length(at: int, room: int, id_size: int) -> int:
    """Return the length of a record that the survey has passed, or 0 if it no longer fits its window."""
    length = record_length(at, room, id_size)
    is_large_array = length >= LARGE and load8(at) >= f.OBJECT_ARRAY
    return length if length <= room or is_large_array else 0


@inlined
def is_address(key: int) -> bool:
    return 0 < key < MARKS - (1 << 40) and not key & 7


@inlined
def row_of(p: ReadPlan, at: int, length: int) -> int:
    """Return the row of an object's class; 0 if the file does not describe that, or the record does not match it."""
    tag = load8(at)
    if tag == f.PRIMITIVE_ARRAY:
        return int(p.by_type[load8(at + 9 + p.numbers.id_size)])
    if tag == f.CLASS_DUMP:
        return p.class_row
    key = id_at(at + p.numbers.id_size + (5 if tag == f.INSTANCE else 9), p.numbers.id_size)
    slot = slot_of(key, p.slots)
    while p.slots[slot] and p.rows[p.slots[slot], ID] != key:
        slot = (slot + 1) & (len(p.slots) - 1)
    row = int(p.slots[slot])
    fits = p.rows[row, KIND] == tag and (tag != f.INSTANCE or p.rows[row, LENGTH] == length - 9 - 2 * p.numbers.id_size)
    return row if fits else 0


@inlined
def area_of(areas: Array, key: int) -> tuple[int, int, int]:
    low, high = 0, len(areas)
    while high - low > 1:
        middle = (low + high) >> 1
        if areas[middle, START] <= key:
            low = middle
        else:
            high = middle
    return areas[low, START], areas[low, END], areas[low, TO_OFFSET]


@inlined
def node_at(p: ReadPlan, offset: int) -> int:
    """Return the place, in address order, of the object that starts at this offset in the image; or -1."""
    up_to_it = p.starts[offset >> 9] << (63 - ((offset >> 3) & 63))
    node: int = p.ranks[offset >> 9] + bit_count(up_to_it) - 1
    return node if up_to_it < 0 else -1


@inlined
def element_count(at: int, id_size: int) -> int:
    return u32(at + 5 + id_size) if load8(at) >= f.OBJECT_ARRAY else 0


@inlined
def image_size(p: ReadPlan, row: int, tag: int, count: int) -> int:
    return int(ARRAY_HEADER + count * p.rows[row, SIZE] if tag >= f.OBJECT_ARRAY else p.rows[row, SIZE])


@inlined
def reference_places(fields: Fields, row: int, at: int, id_size: int) -> tuple[int, int]:
    """Return how many references a record has; and where their places are listed, or -1 for an array's."""
    if load8(at) == f.OBJECT_ARRAY:
        return u32(at + 5 + id_size), -1
    return fields.rows[row, PLACES], fields.rows[row, FIRST_PLACE]


@inlined
def reference_id(fields: Fields, first: int, number: int, at: int, id_size: int) -> int:
    place = number * id_size if first < 0 else fields.places[first + number]
    return id_at(at + 9 + 2 * id_size + place, id_size)


@inlined
def is_clear(starts: Array, offset: int, size: int) -> bool:
    """Return whether no other object starts within these bytes of the image."""
    first, last = offset >> 3, (offset + size - 1) >> 3
    word, bits = first >> 6, starts[first >> 6] & (-2 << (first & 63))
    while word < (last >> 6):
        if bits:
            return False
        word += 1
        bits = starts[word]
    return not bits << (63 - (last & 63))
