"""Steps through a span from one object to the next."""

from ddrshell.heap.kernels import tables as c
from ddrshell.heap.kernels.compiling import inlined, kernel
from ddrshell.heap.kernels.decoding import class_row, measure, range_of
from ddrshell.heap.kernels.machine import load32, load64, lowest_bit, or_shared, prefetch, unsigned_shift
from ddrshell.heap.kernels.tables import Array, Tables

# The columns of a FreeRule.
TAG_OFFSET, TAG_MASK, TAG_VALUE, FIXED_SIZE, SIZE_OFFSET, SIZE_SHIFT, SIZE_SCALE = range(7)
CONVINCING_RUN = 4
AHEAD = 2048  # The processor does not fetch ahead across pages by itself.


@inlined
def _free_size(free: Array, pointer: int, room: int) -> int:
    """0 if this is not free memory, and -1 if it is and its size makes no sense."""
    for rule in range(len(free)):
        offset = free[rule, TAG_OFFSET]
        if offset + 4 <= room and load32(pointer + offset) & free[rule, TAG_MASK] == free[rule, TAG_VALUE]:
            size: int = free[rule, FIXED_SIZE]
            if not size and free[rule, SIZE_OFFSET] + 8 <= room:
                stored = unsigned_shift(load64(pointer + free[rule, SIZE_OFFSET]), free[rule, SIZE_SHIFT])
                size = stored * free[rule, SIZE_SCALE]
            return size if size > 0 and not size & 3 else -1
    return 0


@inlined
def _next_marked(marks: Array, origin: int, shift: int, position: int, stop: int) -> int:
    bit = position - origin + (1 << shift) - 1 >> shift
    while origin + (bit << shift) < stop:
        word = unsigned_shift(marks[bit >> 6], bit & 63)
        if word:
            return min(origin + (bit + lowest_bit(word) << shift), stop)
        bit = (bit | 63) + 1
    return stop


@inlined
def _add_bits(starts: Array, word: int, bits: int) -> None:
    """Two spans, and so two threads, may share a word."""
    if bits and 0 <= word < len(starts):
        or_shared(starts.ctypes.data + 8 * word, bits)


@kernel
def walk(
    t: Tables,
    position: int,
    stop: int,
    end: int,
    min_extent: int,
    free: Array,
    marks: Array,
    origin: int,
    shift: int,
    counts: Array,
    starts: Array,
) -> tuple[int, bool]:
    """Counts the objects that start before `stop`. Gives where it got to, and whether Python must look there."""
    area = range_of(t.areas, position)
    if area < 0:
        return position, True
    low, high, to_pointer = t.areas[area, c.START], t.areas[area, c.END], t.areas[area, c.TO_POINTER]
    first_bit, limit, stop = t.areas[area, c.FIRST_BIT], min(end, high), min(stop, high)
    word = bits = 0
    while position < stop:
        if len(marks):
            position = _next_marked(marks, origin, shift, position, stop)
            if position >= stop:
                break
        pointer, room = position + to_pointer, limit - position
        prefetch(pointer + AHEAD)
        hole = _free_size(free, pointer, room)
        if hole:
            if not 0 < hole <= end - position:
                break
            position += hole
            continue
        row = class_row(t, pointer, room)
        if not row or position & t.alignment - 1:
            break
        size, extent, _ = measure(t, row, pointer, room)
        if not size:
            break
        counts[row, 0] += 1
        counts[row, 1] += size
        bit = first_bit + (position - low >> 3)
        if bit >> 6 != word:
            _add_bits(starts, word, bits)
            word, bits = bit >> 6, 0
        bits |= 1 << (bit & 63)
        position += max(extent, min_extent)
    _add_bits(starts, word, bits)
    return position, position < stop


@kernel
def find_footing(t: Tables, position: int, stop: int, end: int, min_extent: int, free: Array) -> int:
    """The first place before `stop` from which a few objects in a row, or all up to the end, make sense."""
    area = range_of(t.areas, position)
    if area < 0:
        return stop
    limit, to_pointer = min(end, t.areas[area, c.END]), t.areas[area, c.TO_POINTER]
    for first in range(position, min(stop, limit), t.alignment):
        at, objects = first, 0
        for _ in range(4 * CONVINCING_RUN):
            step = _free_size(free, at + to_pointer, limit - at) if objects else 0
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
