"""Copies objects from their records into the image."""

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, CLASS_WORD, ELSEWHERE
from ddrshell.backends.hprof.kernels import records as r
from ddrshell.backends.hprof.kernels.records import (
    ReadPlan,
    address_of,
    area_of,
    element_count,
    id_at,
    image_size,
    is_clear,
    node_at,
    row_of,
    surveyed_length,
    u16,
    u32,
)
from ddrshell.compiled.arrays import UInt8s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import (
    byte_swap,
    load8,
    load64,
    or_shared,
    prefetch,
    store8,
    store16,
    store32,
    store64,
    unsigned_shift,
)


@inlined
def _store_reference(p: ReadPlan, to: int, target: int) -> None:
    key = address_of(p.numbers, target)
    if p.reference_size == 8:
        store64(to, key)
    elif key:
        word = unsigned_shift(key - p.reference_base, p.reference_shift)
        is_exact = 0 < word < ELSEWHERE and p.reference_base + (word << p.reference_shift) == key
        store32(to, word if is_exact else ELSEWHERE)


@inlined
def _copy_fields(p: ReadPlan, row: int, at: int, to: int) -> None:
    for step in range(p.rows[row, r.FIRST_STEP], p.rows[row, r.FIRST_STEP] + p.rows[row, r.STEPS]):
        place, size = to + (p.steps[step] >> r.STEP_SHIFT), p.steps[step] & ((1 << r.STEP_SHIFT) - 1)
        if size == 0:
            _store_reference(p, place, id_at(at, p.numbers.id_size))
        elif size == 4:
            store32(place, u32(at))
        elif size == 8:
            store64(place, byte_swap(load64(at)))
        elif size == 1:
            store8(place, load8(at))
        else:
            store16(place, u16(at))
        at += size or p.numbers.id_size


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
            _store_reference(
                p, to + number * p.reference_size, id_at(at + number * p.numbers.id_size, p.numbers.id_size)
            )
    elif size == 2:
        for place in range(0, 2 * count, 2):
            store16(to + place, u16(at + place))
    elif size == 4:
        for place in range(0, 4 * count, 4):
            store32(to + place, u32(at + place))
    else:
        for place in range(0, 8 * count, 8):
            _store_unless_zero(to + place, byte_swap(load64(at + place)))


@kernel
def fill(window: UInt8s, p: ReadPlan, image: UInt8s, first: int, stop: int) -> None:
    """Write the marked objects that reach into these offsets of the image, and that are not there yet.

    A large array gets only its header, and so does one that would reach the next object.
    """
    id_size = p.numbers.id_size
    position = low = high = to_offset = 0
    while position < len(window):
        at = window.ctypes.data + position
        prefetch(at + r.AHEAD)
        tag, length = load8(at), surveyed_length(at, len(window) - position, id_size)
        if not length:
            return
        position += length
        address = address_of(p.numbers, id_at(at + 1, id_size)) if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY else 0
        if address and not low <= address < high:
            low, high, to_offset = area_of(p.areas, address)
        offset = address + to_offset
        if not (address and low <= address < high and first - length < offset < stop) or address & 7:
            continue
        row, to = row_of(p, at, length), image.ctypes.data + offset
        # The atomic read is a write to the processor, so a new page faults once and not twice.
        if not row or node_at(p, offset) < 0 or high + to_offset > len(image) or or_shared(to, 0) & ELSEWHERE:
            continue
        count = element_count(at, id_size)
        size = image_size(p, row, tag, count)
        store32(to, row)
        if address + size > high or not is_clear(p.starts, offset, size):
            store32(to + CLASS_WORD, ELSEWHERE)
        elif tag == f.INSTANCE:
            _copy_fields(p, row, at + 9 + 2 * id_size, to)
        elif tag != f.CLASS_DUMP:
            store32(to + CLASS_WORD, count)
            stored = p.rows[row, r.SIZE] if tag == f.PRIMITIVE_ARRAY else 0
            if length < r.LARGE:
                _copy_elements(p, at + length - count * (stored or id_size), to + ARRAY_HEADER, count, stored)


@kernel
def copy_elements(window: UInt8s, count: int, size: int, p: ReadPlan, to: UInt8s) -> None:
    """Copy the elements with which the window starts. A size of 0 means references."""
    if count * (size or p.numbers.id_size) <= len(window) and count * (size or p.reference_size) <= len(to):
        _copy_elements(p, window.ctypes.data, to.ctypes.data, count, size)
