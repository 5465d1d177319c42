"""The second pass gives each object its class and size, and the third its references as nodes."""

from typing import NamedTuple

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.kernels import records as r
from ddrshell.backends.hprof.kernels.records import (
    Fields,
    ReadPlan,
    address_of,
    area_of,
    element_count,
    id_at,
    image_size,
    is_clear,
    node_at,
    reference_id,
    reference_places,
    row_of,
    surveyed_length,
)
from ddrshell.compiled.arrays import Array, Int32s, Int64Rows, Int64s, UInt8s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import load8, or_shared, prefetch
from ddrshell.model.heap_shape import BROKEN, SIZE_SHIFT, WEAK

MANY_REFERENCES = 255
NO_CLASS, OVERLAPPING = range(2)  # why an object is dropped
BASE, SCALE = range(2)  # of a class's size in the VM
# An array that the image gets in parts or in another place, or an object with many references.
KIND, ADDRESS, NODE, ROW, COUNT, POSITION = range(6)
LARGE_ARRAY, MOVED_ARRAY, WIDE = range(3)
EDGE, TARGET, WEAK_HOLDER = range(3)  # of an edge that is pending; the last is -1 for a strong one


class Columns(NamedTuple):
    """By node."""

    rows: Int32s
    sizes: UInt32s
    references: UInt8s  # that are not null, up to MANY_REFERENCES


class Notes(NamedTuple):
    objects: Int64Rows
    dropped: Int64s  # a bitmap like that of the starts, which all threads share
    faults: Int64Rows  # a count, and the position of the first


@inlined
def _note(notes: Notes, number: int, kind: int, address: int, node: int, row: int, count: int, position: int) -> int:
    table = notes.objects
    table[number, KIND], table[number, ADDRESS], table[number, NODE] = kind, address, node
    table[number, ROW], table[number, COUNT], table[number, POSITION] = row, count, position
    return number + 1


@kernel
def list_objects(
    window: UInt8s,
    base: int,
    position: int,
    p: ReadPlan,
    fields: Fields,
    sizes: Int64Rows,
    alignment: int,
    out: Columns,
    notes: Notes,
) -> tuple[int, int]:
    """Write the columns of each marked object, from a position in a window that starts at `base`.

    Return the position reached, which is short of the window's end only if the notes are full; and their number.
    """
    stop, id_size = base + len(window), p.numbers.id_size
    low = high = to_offset = noted = 0
    while base <= position < stop and noted + 2 <= len(notes.objects):
        at = window.ctypes.data + position - base
        prefetch(at + r.AHEAD)
        tag, length = load8(at), surveyed_length(at, stop - position, id_size)
        if not length or (tag == f.OBJECT_ARRAY and length > stop - position):
            return stop, noted
        address = address_of(p.numbers, id_at(at + 1, id_size)) if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY else 0
        if address and not low <= address < high:
            low, high, to_offset = area_of(p.areas, address)
        offset = address + to_offset
        node = node_at(p, offset) if address and low <= address < high and not address & 7 else -1
        if node >= 0:
            row, count = row_of(p, at, length), element_count(at, id_size)
            size = image_size(p, row, tag, count)
            fits = row != 0 and address + size <= high and is_clear(p.starts, offset, size)
            if not row or (tag == f.INSTANCE and not fits):
                fault = OVERLAPPING if row else NO_CLASS
                notes.faults[fault, 0] += 1
                notes.faults[fault, 1] = notes.faults[fault, 1] or position
                if (offset >> 9) < len(notes.dropped):
                    or_shared(notes.dropped.ctypes.data + 8 * (offset >> 9), 1 << ((offset >> 3) & 63))
            else:
                if tag >= f.OBJECT_ARRAY and (length >= r.LARGE or not fits):
                    elements = position + (10 + id_size if tag == f.PRIMITIVE_ARRAY else 9 + 2 * id_size)
                    noted = _note(
                        notes, noted, LARGE_ARRAY if fits else MOVED_ARRAY, address, node, row, count, elements
                    )
                places, first = reference_places(fields, row, at, id_size)
                held = 0
                for number in range(places):
                    held += reference_id(fields, first, number, at, id_size) != 0
                if held >= MANY_REFERENCES:
                    noted = _note(notes, noted, WIDE, address, node, row, held, position)
                out.rows[node], out.references[node] = row, min(held, MANY_REFERENCES)
                size = (sizes[row, BASE] + count * sizes[row, SCALE] + alignment - 1) & -alignment
                out.sizes[node] = size >> SIZE_SHIFT
        position += length
    return position, noted


@kernel
def tally(rows: Int32s, sizes: UInt32s, counts: Int64Rows) -> None:
    for node in range(len(rows)):
        counts[rows[node], 0] += 1
        counts[rows[node], 1] += int(sizes[node]) << SIZE_SHIFT


@kernel
def renumber(rows: Int32s, new_rows: Int32s) -> None:
    for node in range(len(rows)):
        rows[node] = new_rows[rows[node]]


@inlined
def _resolve(p: ReadPlan, pending: Array, count: int, targets: Array) -> None:
    """Turn addresses into nodes. It has two loops, so that many reads of the bitmap are under way at once."""
    low = high = to_offset = 0
    for number in range(count):
        address = pending[number, TARGET]
        if not low <= address < high:
            low, high, to_offset = area_of(p.areas, address)
        offset = pending[number, TARGET] = address + to_offset if low <= address < high and not address & 7 else -1
        prefetch(p.starts.ctypes.data + 8 * (offset >> 9))
        prefetch(p.ranks.ctypes.data + 8 * (offset >> 9))
    for number in range(count):
        offset, holder = pending[number, TARGET], pending[number, WEAK_HOLDER]
        target = BROKEN if offset < 0 else node_at(p, offset)
        if holder >= 0:  # A referent may be dead and gone before its reference is cleared.
            target = WEAK - (holder if target < 0 else target)
        targets[pending[number, EDGE]] = target


@kernel
def link(
    window: UInt8s,
    p: ReadPlan,
    fields: Fields,
    rows: Int32s,
    kept: Int32s,
    offsets: UInt32s,
    targets: Int32s,
    pending: Int64Rows,
) -> None:
    """Write each object's edges: first `kept[row]` unless it is BROKEN, and then its references."""
    id_size = p.numbers.id_size
    position = low = high = to_offset = waiting = 0
    while position < len(window):
        at = window.ctypes.data + position
        prefetch(at + r.AHEAD)
        tag, length = load8(at), surveyed_length(at, len(window) - position, id_size)
        if not length or (tag == f.OBJECT_ARRAY and length > len(window) - position):
            break
        address = address_of(p.numbers, id_at(at + 1, id_size)) if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY else 0
        if address and not low <= address < high:
            low, high, to_offset = area_of(p.areas, address)
        node = node_at(p, address + to_offset) if address and low <= address < high and not address & 7 else -1
        if node >= 0:
            row, edge, last = int(rows[node]), int(offsets[node]), int(offsets[node + 1])
            if kept[row] != BROKEN:
                targets[edge] = kept[row]
                edge += 1
            places, first = reference_places(fields, row, at, id_size)
            weak, room = fields.rows[row, r.WEAK_PLACES], length - 9 - 3 * id_size
            for number in range(places):
                if first >= 0 and fields.places[first + number] > room:
                    break
                key = reference_id(fields, first, number, at, id_size)
                if key and edge < last:
                    pending[waiting, EDGE], pending[waiting, TARGET] = edge, address_of(p.numbers, key)
                    pending[waiting, WEAK_HOLDER] = node if number < weak else -1
                    edge, waiting = edge + 1, waiting + 1
                    if waiting == len(pending):
                        _resolve(p, pending, waiting, targets)
                        waiting = 0
        position += length
    _resolve(p, pending, waiting, targets)
