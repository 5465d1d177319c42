"""Searches, compares and encodes the characters of Strings."""

from typing import NamedTuple

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import range_of
from ddrshell.compiled.arrays import STOP, Bools, Int32s, Int64Rows, Int64s, UInt8s, UInt16s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import byte_swap, load8, load16, load_shared, unsigned_shift, wrapping_product

STAR = -1  # in a pattern
SWAPPED = 3  # in place of a width: UTF-16 in a foreign byte order


class Texts(NamedTuple):
    """Each pointer leads to `length * width` bytes of this process: `locate` gave it, or Python holds them."""

    pointers: Int64s
    lengths: Int32s  # in characters
    widths: UInt8s  # 1 for Latin-1, 2 for UTF-16, or SWAPPED


@kernel
def locate(areas: Int64Rows, addresses: Int64s, sizes: Int64s) -> None:
    """Turn each address into a pointer, or into 0 unless that many bytes lie in one area."""
    low = high = to_pointer = 0
    for position in range(len(addresses)):
        address = addresses[position]
        if not low <= address < high:
            area = range_of(areas, address)
            if area >= 0:
                low, high, to_pointer = areas[area, c.START], areas[area, c.END], areas[area, c.TO_POINTER]
        inside = low <= address < high and 0 <= sizes[position] <= high - address
        addresses[position] = address + to_pointer if inside else 0


@inlined
def _character(pointer: int, width: int, place: int) -> int:
    if width == 1:
        return load8(pointer + place)
    unit = load16(pointer + 2 * place)
    return unsigned_shift(byte_swap(unit), 48) if width == SWAPPED else unit


@kernel
def match_texts(texts: Texts, pattern: Int32s, folded: UInt16s, matches: Bools, control: Int64s) -> None:
    """Set whether the pattern covers each whole text, whose characters are first looked up in `folded`."""
    for text in range(len(matches)):
        pointer, length, width = texts.pointers[text], int(texts.lengths[text]), int(texts.widths[text])
        place = step = 0
        after_star = resume = -1
        while place < length:
            if step < len(pattern) and pattern[step] == STAR:
                step += 1
                after_star, resume = step, place
                if step == len(pattern):
                    place = length
            elif step < len(pattern) and pattern[step] == folded[_character(pointer, width, place)]:
                step += 1
                place += 1
            elif after_star < 0:
                break
            else:
                if load_shared(control.ctypes.data + 8 * STOP):
                    return
                resume += 1
                step, place = after_star, resume
        while step < len(pattern) and pattern[step] == STAR:
            step += 1
        matches[text] = place == length and step == len(pattern)


@kernel
def hash_texts(texts: Texts, factor: int, hashes: UInt32s, control: Int64s) -> None:
    """Hash each text by its characters, so that its width does not matter."""
    for text in range(len(hashes)):
        if load_shared(control.ctypes.data + 8 * STOP):
            return
        pointer, width, mixed = texts.pointers[text], int(texts.widths[text]), int(texts.lengths[text])
        for place in range(texts.lengths[text]):
            mixed ^= unsigned_shift(mixed, 29) ^ (_character(pointer, width, place) << 32)
            mixed = wrapping_product(mixed, factor)
        hashes[text] = unsigned_shift(mixed, 32)


@kernel
def group_texts(
    texts: Texts, hashes: UInt32s, low: int, high: int, slots: Int32s, firsts: Int64s, control: Int64s
) -> None:
    """Find the first equal of each text with `low <= hash < high`. `slots` has more room than those, a power of 2."""
    for text in range(len(hashes)):
        if not low <= hashes[text] < high:
            continue
        if load_shared(control.ctypes.data + 8 * STOP):
            return
        pointer, length, width = texts.pointers[text], int(texts.lengths[text]), int(texts.widths[text])
        slot = hashes[text] & (len(slots) - 1)
        while slots[slot]:
            other = slots[slot] - 1
            if hashes[other] == hashes[text] and texts.lengths[other] == length:
                theirs, their_width, place = texts.pointers[other], int(texts.widths[other]), 0
                while place < length and _character(pointer, width, place) == _character(theirs, their_width, place):
                    place += 1
                if place == length:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            slots[slot] = text + 1
        firsts[text] = slots[slot] - 1


@kernel
def equal_texts(first: Texts, second: Texts, equal: Bools) -> None:
    for text in range(len(equal)):
        length, place = int(first.lengths[text]), 0
        if length == second.lengths[text]:
            ours, theirs = first.pointers[text], second.pointers[text]
            our_width, their_width = int(first.widths[text]), int(second.widths[text])
            while place < length and _character(ours, our_width, place) == _character(theirs, their_width, place):
                place += 1
            equal[text] = place == length


@kernel
def encode_texts(texts: Texts, ends: Int64s, out: UInt8s) -> int:
    """Write the texts as UTF-8, with U+FFFD for a lone surrogate, and return the size. An empty `out` only measures."""
    size = 0
    for text in range(len(ends)):
        pointer, length, width, place = texts.pointers[text], int(texts.lengths[text]), int(texts.widths[text]), 0
        while place < length:
            code = _character(pointer, width, place)
            place += 1
            if 0xD800 <= code < 0xE000:
                low = _character(pointer, width, place) - 0xDC00 if place < length else -1
                is_pair = code < 0xDC00 and 0 <= low < 0x400
                code, place = 0x10000 + ((code - 0xD800) << 10) + low if is_pair else 0xFFFD, place + is_pair
            more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
            if size + more < len(out):
                out[size] = ((0xFF80 >> more) & 0xFF) | (code >> (6 * more)) if more else code
                for byte in range(1, more + 1):
                    out[size + byte] = 0x80 | ((code >> (6 * (more - byte))) & 0x3F)
            size += more + 1
        ends[text] = size
    return size
