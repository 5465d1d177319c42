"""The three passes over a heap's records: where ids lie, where objects start, and their values.

Each takes a pointer only after `_length` has shown that the whole record is in the file.
"""

from typing import NamedTuple

from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, CLASS_WORD, ELSEWHERE, MARKS
from ddrshell.backends.hprof.reading import format as f
from ddrshell.compiled.arrays import Array, Int32s, Int64Rows, Int64s, UInt8s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import (
    byte_swap,
    load8,
    load16,
    load32,
    load64,
    or_shared,
    prefetch,
    store8,
    store16,
    store32,
    store64,
    unsigned_shift,
    wrapping_product,
)

GRANULE_SHIFT = 20  # The image has room for each such piece of the ids that has an object.
HASH_FACTOR = 0x1E3779B97F4A7C15
AHEAD = 2048  # The processor does not fetch ahead across pages by itself.
# What `survey` counts, and why it stops.
LISTED, GRANULES, ID_BITS, PLAIN_IDS, ODD_IDS, HAS_FLATTENED, LAST_OBJECT = range(7)
DONE, FULL, OVERRUN, UNKNOWN, TOO_WIDE = range(5)
# A class's row. A field's step is its offset in the image, shifted, with its size; that is 0 for a reference.
ID, KIND, LENGTH, SIZE, FIRST_STEP, STEPS = range(6)
STEP_SHIFT = 4
START, END, TO_OFFSET = range(3)
# Why `mark` leaves an object out.
NO_CLASS, NO_ADDRESS, REPEATED = range(3)
NOWHERE = 1  # the address of an id that a renumbered file has no object for


class ReadPlan(NamedTuple):
    id_size: int
    areas: Int64Rows
    starts: Int64s  # a bit for every 8 bytes of the image
    rows: Int64Rows  # from 1
    slots: Int32s  # rows, hashed by id; a power of 2, and some are 0
    by_type: Int64s  # the rows of the primitive arrays
    class_row: int  # of java.lang.Class
    ids: Int64s  # in rising order; empty if the ids are addresses
    addresses: Int64s  # one for each of those
    steps: Int64s
    reference_size: int
    reference_base: int
    reference_shift: int


@inlined
def _u16(at: int) -> int:
    return unsigned_shift(byte_swap(load16(at)), 48)


@inlined
def _u32(at: int) -> int:
    return unsigned_shift(byte_swap(load32(at)), 32)


@inlined
def _id(at: int, size: int) -> int:
    return byte_swap(load64(at)) if size == 8 else _u32(at)


@inlined
def _address(p: ReadPlan, key: int) -> int:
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
def _slot(key: int, slots: Array) -> int:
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
        count, name = _u16(at + length), id_size if part else 2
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
def _length(at: int, room: int, id_size: int) -> int:
    """Return the length of a record, of which a byte is there: 0 if it is none, above `room` if it does not fit."""
    tag, header = load8(at), 9 + 2 * id_size
    if tag == f.INSTANCE:
        return header + _u32(at + header - 4) if header <= room else header
    if tag == f.PRIMITIVE_ARRAY:
        header = 10 + id_size
        if header > room:
            return header
        size = _value_size(load8(at + header - 1), 0)
        return header + size * _u32(at + 5 + id_size) if size else 0
    if tag == f.OBJECT_ARRAY:
        return header + id_size * _u32(at + 5 + id_size) if header <= room else header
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
def _is_address(key: int) -> bool:
    return 0 < key < MARKS - (1 << 40) and not key & 7


@kernel
def survey(
    file: UInt8s, position: int, stop: int, end: int, id_size: int, granules: Int64s, listed: Int64s, counts: Int64s
) -> tuple[int, int, int]:
    """Go over the records that start before `stop`. Return the position reached, its segment's end, and why it stopped.

    It lists classes and roots, and puts each granule + 1 in a set.
    """
    low = high = bits = plain = last = 0
    reason = DONE
    while 0 <= position < min(stop, len(file)):
        at = file.ctypes.data + position
        tag, room = load8(at), min(end, len(file)) - position
        if room <= 0:
            if tag != f.SEGMENT or position + f.RECORD_HEADER > len(file):
                break
            position += f.RECORD_HEADER  # jhsdb may give each object a segment of its own.
            end = position + _u32(at + 5)
            continue
        prefetch(at + AHEAD)
        length = _length(at, room, id_size) if tag != f.SEGMENT else 0
        if not 0 < length <= room:
            reason = OVERRUN if length else UNKNOWN
            break
        if f.INSTANCE <= tag <= f.PRIMITIVE_ARRAY:
            last = position
        elif counts[LISTED] == len(listed):
            reason = FULL
            break
        else:
            listed[counts[LISTED]] = position
            counts[LISTED] += 1
        if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY:
            key = _id(at + 1, id_size)
            if not _is_address(key):
                counts[ODD_IDS] += 1
                counts[HAS_FLATTENED] |= key == f.FIRST_FLATTENED
            else:
                bits, plain = bits | key, plain + 1
                if key < low or key + length > high:
                    first, final = key >> GRANULE_SHIFT, (key + length) >> GRANULE_SHIFT
                    if counts[GRANULES] + final - first >= len(granules) >> 1:
                        reason = TOO_WIDE
                        break
                    for granule in range(first + 1, final + 2):
                        slot = _slot(granule, granules)
                        while granules[slot] and granules[slot] != granule:
                            slot = (slot + 1) & (len(granules) - 1)
                        counts[GRANULES] += not granules[slot]
                        granules[slot] = granule
                    low, high = first << GRANULE_SHIFT, (final + 1) << GRANULE_SHIFT
        position += length
    counts[ID_BITS] |= bits
    counts[PLAIN_IDS] += plain
    counts[LAST_OBJECT] = max(counts[LAST_OBJECT], last)
    return position, end, reason


@kernel
def list_ids(file: UInt8s, position: int, stop: int, id_size: int, ids: Int64s, lengths: Int64s, count: int) -> int:
    """Add the id and the record's length of each class and object to the `count` that are listed. Return the count."""
    stop = min(stop, len(file))
    while 0 <= position < stop and 0 <= count < min(len(ids), len(lengths)):
        at = file.ctypes.data + position
        length = _length(at, stop - position, id_size)
        if not 0 < length <= stop - position:
            break
        if f.CLASS_DUMP <= load8(at) <= f.PRIMITIVE_ARRAY:
            ids[count], lengths[count] = _id(at + 1, id_size), length
            count += 1
        position += length
    return count


@inlined
def _row(p: ReadPlan, at: int, length: int) -> int:
    """Return the row of an object's class; 0 if the file does not describe that, or the record does not match it."""
    tag = load8(at)
    if tag == f.PRIMITIVE_ARRAY:
        return int(p.by_type[load8(at + 9 + p.id_size)])
    if tag == f.CLASS_DUMP:
        return p.class_row
    key = _id(at + p.id_size + (5 if tag == f.INSTANCE else 9), p.id_size)
    slot = _slot(key, p.slots)
    while p.slots[slot] and p.rows[p.slots[slot], ID] != key:
        slot = (slot + 1) & (len(p.slots) - 1)
    row = int(p.slots[slot])
    fits = p.rows[row, KIND] == tag and (tag != f.INSTANCE or p.rows[row, LENGTH] == length - 9 - 2 * p.id_size)
    return row if fits else 0


@inlined
def _area(areas: Array, key: int) -> tuple[int, int, int]:
    low, high = 0, len(areas)
    while high - low > 1:
        middle = (low + high) >> 1
        if areas[middle, START] <= key:
            low = middle
        else:
            high = middle
    return areas[low, START], areas[low, END], areas[low, TO_OFFSET]


@kernel
def mark(
    file: UInt8s, position: int, stop: int, p: ReadPlan, tallies: Int64s, samples: Int64s, faults: Int64Rows
) -> None:
    """Set each object's bit, and count it by row.

    `samples` gets some records' positions, and `faults` a count and a position each.
    """
    stop, low, high, to_offset = min(stop, len(file)), 0, 0, 0
    while 0 <= position < stop:
        at = file.ctypes.data + position
        prefetch(at + AHEAD)
        length = _length(at, stop - position, p.id_size)
        if not 0 < length <= stop - position:
            return
        if f.CLASS_DUMP <= load8(at) <= f.PRIMITIVE_ARRAY:
            key, row, fault = _address(p, _id(at + 1, p.id_size)), _row(p, at, length), -1
            tallies[row] += 1
            if not low <= key < high:
                low, high, to_offset = _area(p.areas, key)
            bit = (key + to_offset) >> 3
            if not (_is_address(key) and low <= key < high and (bit >> 6) < len(p.starts)):
                fault = NO_ADDRESS
            elif not row:
                fault = NO_CLASS
            elif or_shared(p.starts.ctypes.data + 8 * (bit >> 6), 1 << (bit & 63)) & (1 << (bit & 63)):
                fault = REPEATED if load8(at) != f.CLASS_DUMP else -1  # Some releases write a class twice.
            elif not samples[_slot(key, samples)] and load8(at) != f.CLASS_DUMP:
                samples[_slot(key, samples)] = position
            if fault >= 0:
                faults[fault, 0] += 1
                faults[fault, 1] = faults[fault, 1] or position
        position += length


@inlined
def _is_clear(starts: Array, offset: int, size: int) -> bool:
    """Return whether no other object starts within these bytes of the image."""
    first, last = offset >> 3, (offset + size - 1) >> 3
    word, bits = first >> 6, starts[first >> 6] & (-2 << (first & 63))
    while word < (last >> 6):
        if bits:
            return False
        word += 1
        bits = starts[word]
    return not bits << (63 - (last & 63))


@inlined
def _store_reference(p: ReadPlan, to: int, target: int) -> None:
    key = _address(p, target)
    if p.reference_size == 8:
        store64(to, key)
    elif key:
        word = unsigned_shift(key - p.reference_base, p.reference_shift)
        is_exact = 0 < word < ELSEWHERE and p.reference_base + (word << p.reference_shift) == key
        store32(to, word if is_exact else ELSEWHERE)


@inlined
def _copy_fields(p: ReadPlan, row: int, at: int, to: int) -> None:
    for step in range(p.rows[row, FIRST_STEP], p.rows[row, FIRST_STEP] + p.rows[row, STEPS]):
        place, size = to + (p.steps[step] >> STEP_SHIFT), p.steps[step] & ((1 << STEP_SHIFT) - 1)
        if size == 0:
            _store_reference(p, place, _id(at, p.id_size))
        elif size == 4:
            store32(place, _u32(at))
        elif size == 8:
            store64(place, byte_swap(load64(at)))
        elif size == 1:
            store8(place, load8(at))
        else:
            store16(place, _u16(at))
        at += size or p.id_size


@inlined
def _store_unless_zero(to: int, word: int) -> None:
    """Store a word unless it is 0, so that a large empty buffer stays a hole in the image."""
    if word:
        store64(to, word)


@inlined
def _copy_elements(p: ReadPlan, at: int, to: int, count: int, size: int) -> None:
    """Copy an array's elements from the file to the image. A size of 0 means references."""
    if size == 1:
        for place in range(0, count - 7, 8):
            _store_unless_zero(to + place, load64(at + place))
        for place in range(count & -8, count):
            store8(to + place, load8(at + place))
    elif size == 0:
        for number in range(count):
            _store_reference(p, to + number * p.reference_size, _id(at + number * p.id_size, p.id_size))
    elif size == 2:
        for place in range(0, 2 * count, 2):
            store16(to + place, _u16(at + place))
    elif size == 4:
        for place in range(0, 4 * count, 4):
            store32(to + place, _u32(at + place))
    else:
        for place in range(0, 8 * count, 8):
            _store_unless_zero(to + place, byte_swap(load64(at + place)))


@kernel
def fill(file: UInt8s, position: int, stop: int, p: ReadPlan, image: UInt8s, overlapping: Int64s) -> tuple[int, int]:
    """Write the objects. One that would reach the next gets only its header, and is listed in `overlapping`.

    Return the position reached, which is short of `stop` only if that list is full, and how many were listed.
    """
    stop, low, high, to_offset, listed = min(stop, len(file)), 0, 0, 0, 0
    while 0 <= position < stop and listed < len(overlapping):
        at = file.ctypes.data + position
        prefetch(at + AHEAD)
        length = _length(at, stop - position, p.id_size)
        if not 0 < length <= stop - position:
            return stop, listed
        tag = load8(at)
        row = _row(p, at, length) if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY else 0
        key = _address(p, _id(at + 1, p.id_size))
        if row and not low <= key < high:
            low, high, to_offset = _area(p.areas, key)
        if row and _is_address(key) and low <= key < high and high + to_offset <= len(image):
            to, is_array = image.ctypes.data + key + to_offset, tag >= f.OBJECT_ARRAY
            count = _u32(at + 5 + p.id_size) if is_array else 0
            size = ARRAY_HEADER + count * p.rows[row, SIZE] if is_array else p.rows[row, SIZE]
            store32(to, row)
            if key + size > high or not _is_clear(p.starts, key + to_offset, size):
                store32(to + CLASS_WORD, ELSEWHERE)
                overlapping[listed] = position
                listed += 1
            elif is_array:
                store32(to + CLASS_WORD, count)
                stored = p.rows[row, SIZE] if tag == f.PRIMITIVE_ARRAY else 0
                _copy_elements(p, at + length - count * (stored or p.id_size), to + ARRAY_HEADER, count, stored)
            elif tag == f.INSTANCE:
                _copy_fields(p, row, at + 9 + 2 * p.id_size, to)
        position += length
    return position, listed


@kernel
def copy_elements(file: UInt8s, position: int, count: int, size: int, p: ReadPlan, to: UInt8s) -> None:
    """Copy the elements of an array that is stored apart from its header."""
    if 0 <= position <= len(file) - count * (size or p.id_size) and count * (size or p.reference_size) <= len(to):
        _copy_elements(p, file.ctypes.data + position, to.ctypes.data, count, size)
