"""Turns objects into HPROF's big-endian records."""

import numpy as np

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import decode, node_at_bit, range_of, stored32, stored64
from ddrshell.compiled.arrays import Int32s, Int64Rows, Int64s, UInt8s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import byte_swap, load64, store64, unsigned_shift

# A class's plan. TYPE is its id, or its elements' type code. FIRST and COUNT choose among the fields; an array has one.
# LENGTH is the bytes of its values in the file, or of one element. REACH is where its last field, or its count, ends.
TAG, TYPE, FIRST, COUNT, LENGTH, REACH = range(6)
INSTANCE, OBJECT_ARRAY, PRIMITIVE_ARRAY = 0x21, 0x22, 0x23
# A field is one word: its offset, its size as stored, and in the lowest byte its kind.
OFFSET_SHIFT = 16
SIZE_SHIFT = 8
BYTE = 0xFF
PRIMITIVE, STRONG, WEAK = range(3)
# Who writes a node.
NOBODY, KERNEL, PYTHON = range(3)

NO_TRACE = 1  # The serial number of an empty stack trace: where an object was allocated is not known.
SPARE = 25 + 8  # the longest header, and what `_put` may write past its value


@inlined
def _put(pointer: int, value: int, size: int) -> int:
    store64(pointer, byte_swap(value << (64 - 8 * size)))
    return pointer + size


@kernel
def encode(
    t: Tables,
    first: int,
    stop: int,
    starts: Int64s,
    ranks: Int64s,
    addresses: Int64s,
    rows: Int32s,
    writers: UInt8s,
    plans: Int64Rows,
    fields: Int64s,
    out: UInt8s,
) -> tuple[int, int, int]:
    """Write nodes to `out`. Return the next node, the bytes written, and how many strong references are broken.

    It stops early at a node that does not fit `out`, or its area.
    """
    begin = at = int(np.int64(out.ctypes.data))
    low = high = to_pointer = broken = 0
    target_low = target_high = target_bit = 0  # the area of the last reference, which is likely the next one's too
    for node in range(first, stop):
        if writers[node] != KERNEL:
            continue
        address, row = addresses[node], int(rows[node])
        if not low <= address < high:
            area = range_of(t.areas, address)
            low, high, to_pointer = t.areas[area, c.START], t.areas[area, c.END], t.areas[area, c.TO_POINTER]
        pointer, step = address + to_pointer, 0
        tag, type_, field = plans[row, TAG], plans[row, TYPE], plans[row, FIRST]
        count, length, reach = plans[row, COUNT], plans[row, LENGTH], plans[row, REACH]
        if tag != INSTANCE and low <= address <= high - reach:
            count, step = stored32(t, pointer + reach - 4), (fields[field] >> SIZE_SHIFT) & BYTE
            length, reach = count * length, count and (fields[field] >> OFFSET_SHIFT) + count * step
        if not low <= address <= high - reach or at - begin + length + SPARE > len(out):
            return node, at - begin, broken
        at = _put(_put(_put(at, tag, 1), address, 8), NO_TRACE, 4)
        if tag == INSTANCE:
            at = _put(_put(at, type_, 8), length, 4)
        else:
            at = _put(_put(at, count, 4), type_, 8 if tag == OBJECT_ARRAY else 1)
        while step == 1 and count >= 8:
            store64(at, load64(pointer + (fields[field] >> OFFSET_SHIFT)))
            at, pointer, count = at + 8, pointer + 8, count - 8
        for _ in range(count):
            packed = fields[field]
            size = (packed >> SIZE_SHIFT) & BYTE
            end = pointer + (packed >> OFFSET_SHIFT) + size
            start = max(end - 8, address + to_pointer)  # The load stays inside the object, which has 8 bytes or more.
            above = 8 * (end - size - start) if len(t.swaps) else 64 - 8 * (end - start)
            value = unsigned_shift(stored64(t, start) << above, 64 - 8 * size)
            if (packed & BYTE) != PRIMITIVE:
                word, value, size = value, 0, 8
                if word & ~t.null_bits:
                    target = decode(t, word)
                    if not target_low <= target < target_high:
                        area = max(range_of(t.areas, target), 0)
                        target_low, target_high = t.areas[area, c.START], t.areas[area, c.END]
                        target_bit = t.areas[area, c.FIRST_BIT]
                    referent = c.BROKEN
                    if target_low <= target < target_high and not target & 7:
                        referent = node_at_bit(starts, ranks, target_bit + ((target - target_low) >> 3))
                    if referent < 0:
                        broken += (packed & BYTE) == STRONG
                    elif writers[referent] != NOBODY:
                        value = target
            at = _put(at, value, size)
            pointer += step
            field += tag == INSTANCE
    return stop, at - begin, broken
