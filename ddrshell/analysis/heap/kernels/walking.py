"""Steps through a span from one object to the next."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import class_row, load, measure, range_of, rule, stored32, stored64
from ddrshell.compiled.arrays import Array, Int64Rows, Int64s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import (
    load32,
    load64,
    lowest_bit,
    or_shared,
    prefetch,
    store64,
    unsigned_shift,
    wrapping_product,
)

# The columns of a FreeRule.
TAG_OFFSET, TAG_MASK, TAG_VALUE, FIXED_SIZE, SIZE_OFFSET, SIZE_SHIFT, SIZE_SCALE = range(7)
CONVINCING_RUN = 4  # objects in a row that are unlikely to be chance
AHEAD = 2048  # The processor does not fetch ahead across pages by itself.


@inlined
def _free_size(t: Tables, free: Array, pointer: int, room: int) -> int:
    """Return the size of the free memory at the pointer: 0 if it is none, and -1 if its size makes no sense."""
    for number in range(len(free)):
        offset = free[number, TAG_OFFSET]
        if offset + 4 <= room and (stored32(t, pointer + offset) & free[number, TAG_MASK]) == free[number, TAG_VALUE]:
            size: int = free[number, FIXED_SIZE]
            if not size and free[number, SIZE_OFFSET] + 8 <= room:
                stored = unsigned_shift(stored64(t, pointer + free[number, SIZE_OFFSET]), free[number, SIZE_SHIFT])
                size = stored * free[number, SIZE_SCALE]
            return size if size > 0 and not size & 3 else -1
    return 0


@inlined
def _next_marked(marks: Array, origin: int, shift: int, position: int, stop: int) -> int:
    bit = (position - origin + (1 << shift) - 1) >> shift
    while origin + (bit << shift) < stop:
        word = unsigned_shift(marks[bit >> 6], bit & 63)
        if word:
            return min(origin + ((bit + lowest_bit(word)) << shift), stop)
        bit = (bit | 63) + 1
    return stop


@inlined
def _add_bits(starts: Array, word: int, bits: int) -> None:
    """Set bits of the bitmap atomically, as two spans, and so two threads, may share a word."""
    if bits and 0 <= word < len(starts):
        or_shared(starts.ctypes.data + 8 * word, bits)


@inlined
def _unusual_bits(t: Tables, free: Array) -> int:
    """Return the header bits that mark free memory or a stored hash; negative if free memory is marked elsewhere."""
    bits, low_half = t.hash_flag, t.class_offset + (t.class_size - 4) * len(t.swaps)
    for number in range(len(free)):
        bits |= free[number, TAG_VALUE] if free[number, TAG_OFFSET] == low_half and free[number, TAG_VALUE] else -1
    return bits


@inlined
def _stride(
    t: Tables, pointer: int, stop: int, limit: int, unusual: int, counts: Array, starts: Array, to_bit: int
) -> int:
    """Count ordinary objects, in a third of the instructions that `walk` takes. Return a pointer to the first other."""
    class_mask = t.class_mask & unsigned_shift(-1, 64 - 8 * t.class_size + t.class_shift)
    while pointer < stop:
        prefetch(pointer + AHEAD)
        header = load(t, pointer + t.class_offset, t.class_size) if len(t.swaps) else load64(pointer + t.class_offset)
        key = unsigned_shift(header, t.class_shift) & class_mask
        row = load32(t.slots.ctypes.data + 4 * unsigned_shift(wrapping_product(key, c.HASH_FACTOR), 64 - c.SLOT_BITS))
        if header & unusual or rule(t, row, c.KEY) != key:
            break
        scale = rule(t, row, c.SCALE)
        length = stored32(t, pointer + (rule(t, row, c.COUNT_OFFSET) & (c.QUICK_HEADER - 4))) * scale
        size = (length + rule(t, row, c.QUICK_BASE)) & -t.alignment
        if not scale <= length < rule(t, row, c.QUICK_STOP) or size > limit - pointer:
            break
        total = counts.ctypes.data + 16 * (row & (c.MAX_CLASSES - 1))
        word = starts.ctypes.data + (((pointer + to_bit) >> 9) << 3)
        store64(total, load64(total) + 1)
        store64(total + 8, load64(total + 8) + size)
        store64(word, load64(word) | (1 << (((pointer + to_bit) >> 3) & 63)))
        pointer += size
    return pointer


@kernel
def walk(
    t: Tables,
    position: int,
    stop: int,
    end: int,
    min_extent: int,
    free: Int64Rows,
    marks: Int64s,
    origin: int,
    shift: int,
    counts: Int64Rows,
    starts: Int64s,
) -> tuple[int, bool]:
    """Count the objects that start before `stop`. Return the address reached, and whether Python must look there."""
    area = range_of(t.areas, position)
    if area < 0:
        return position, True
    low, high, to_pointer = t.areas[area, c.START], t.areas[area, c.END], t.areas[area, c.TO_POINTER]
    first_bit, limit, stop = t.areas[area, c.FIRST_BIT], min(end, high), min(stop, high)
    word = bits = 0
    # The fast path sets bits with no lock, so it keeps to the words of the bitmap that lie wholly in this slice.
    to_bit, unusual = 8 * first_bit - low, _unusual_bits(t, free)
    quick_start = ((position + to_bit) | 511) + 1 - to_bit
    quick_stop = ((min(stop, limit - c.QUICK_HEADER) + to_bit) & -512) - to_bit
    fits = len(counts) == c.MAX_CLASSES and ((quick_stop + to_bit) >> 9) <= len(starts)
    if not fits or unusual < 0 or len(marks) or min_extent > t.min_size:
        quick_stop = 0
    while position < stop:
        if quick_start <= position < quick_stop and not position & (t.alignment - 1):
            ends = quick_stop + to_pointer, limit + to_pointer
            position = _stride(t, position + to_pointer, ends[0], ends[1], unusual, counts, starts, to_bit - to_pointer)
            position -= to_pointer
            if position >= stop:
                break
        if len(marks):
            position = _next_marked(marks, origin, shift, position, stop)
            if position >= stop:
                break
        pointer, room = position + to_pointer, limit - position
        hole = _free_size(t, free, pointer, room)
        if hole:
            if not 0 < hole <= end - position:
                break
            position += hole
            continue
        row = class_row(t, pointer, room)
        if not row or position & (t.alignment - 1):
            break
        size, extent, _ = measure(t, row, pointer, room)
        if not size:
            break
        counts[row, 0] += 1
        counts[row, 1] += size
        bit = first_bit + ((position - low) >> 3)
        if (bit >> 6) != word:
            _add_bits(starts, word, bits)
            word, bits = bit >> 6, 0
        bits |= 1 << (bit & 63)
        position += max(extent, min_extent)
    _add_bits(starts, word, bits)
    return position, position < stop


@kernel
def resynchronise(t: Tables, position: int, stop: int, end: int, min_extent: int, free: Int64Rows) -> int:
    """Return the first address before `stop` from which a few objects in a row, or all up to the end, make sense."""
    area = range_of(t.areas, position)
    if area < 0:
        return stop
    limit, to_pointer = min(end, t.areas[area, c.END]), t.areas[area, c.TO_POINTER]
    for first in range(position, min(stop, limit), t.alignment):
        at, objects = first, 0
        for _ in range(4 * CONVINCING_RUN):
            step = _free_size(t, free, at + to_pointer, limit - at) if objects else 0
            if not step:
                row = class_row(t, at + to_pointer, limit - at)
                step = measure(t, row, at + to_pointer, limit - at)[1] if row else 0
                step = max(step, min_extent) if step else 0
                objects += 1
            if not 0 < step <= limit - at:
                break
            at += step
            if at == limit or objects == CONVINCING_RUN:
                return first
    return stop
