"""Turns the bitmap of objects into arrays by node, and their references into edges."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import (
    class_row,
    decode,
    interrupted,
    measure,
    node_at_bit,
    range_of,
    reference_word,
    row_from,
    rule,
)
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.calling import kernel
from ddrshell.compiled.machine import lowest_bit


@kernel
def list_objects(
    t: Tables, first: int, stop: int, starts: Array, ranks: Array, addresses: Array, rows: Array, sizes: Array
) -> None:
    """For these words of the bitmap. An irregular object is left with the size 0."""
    for word in range(first, stop):
        bits, node = starts[word], int(ranks[word])
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        while bits:
            address = t.areas[area, c.START] + (((word << 6) + lowest_bit(bits) - t.areas[area, c.FIRST_BIT]) << 3)
            pointer, room = address + t.areas[area, c.TO_POINTER], t.areas[area, c.END] - address
            row = class_row(t, pointer, room)
            addresses[node], rows[node] = address, row
            sizes[node] = measure(t, row, pointer, room)[0] >> c.SIZE_SHIFT
            node += 1
            bits &= bits - 1


@kernel
def link(
    t: Tables,
    first: int,
    stop: int,
    starts: Array,
    ranks: Array,
    addresses: Array,
    rows: Array,
    offsets: Array,
    edges: Array,
    control: Array,
) -> None:
    """With no `edges`, writes each node's number of edges after its offset's place. With them, fills them in."""
    filling = len(edges) > 0
    low = high = to_pointer = 0
    near_low = near_high = near_bit = 0  # the area of the last reference, which is likely the next one's too
    for node in range(first, stop):
        if interrupted(control, node):
            return
        row, edge = int(rows[node]), int(offsets[node]) if filling else 0
        if rule(t, row, c.CLASS_EDGE):
            if filling:
                edges[edge] = rule(t, row, c.CLASS_EDGE) - 1
            edge += 1
        references = rule(t, row, c.FIELDS)
        if references or rule(t, row, c.HAS_ELEMENTS):
            address = addresses[node]
            if not low <= address < high:
                area = range_of(t.areas, address)
                low, high, to_pointer = t.areas[area, c.START], t.areas[area, c.END], t.areas[area, c.TO_POINTER]
            if not low <= address <= high - rule(t, row, c.MIN_LENGTH):
                references = 0
            elif not references:
                references = measure(t, row, address + to_pointer, high - address)[2]
            for number in range(references):
                word = reference_word(t, row, address + to_pointer, number)
                if word and filling:
                    target = decode(t, word)
                    if not near_low <= target < near_high:
                        area = max(range_of(t.areas, target), 0)
                        near_low, near_high = t.areas[area, c.START], t.areas[area, c.END]
                        near_bit = t.areas[area, c.FIRST_BIT]
                    inside = near_low <= target < near_high and not target & 7
                    target = node_at_bit(starts, ranks, near_bit + ((target - near_low) >> 3)) if inside else c.BROKEN
                    if number < rule(t, row, c.WEAK_FIELDS):
                        # A referent may be dead and gone before its reference is cleared.
                        target = c.WEAK - (node if target < 0 else target)
                    edges[edge] = target
                edge += word != 0
        if not filling:
            offsets[node + 1] = edge


@kernel
def count_by_class(rows: Array, sizes: Array, chosen: Array, counts: Array) -> None:
    for node in range(len(rows)):
        if chosen[node]:
            counts[rows[node], 0] += 1
            counts[rows[node], 1] += int(sizes[node]) << c.SIZE_SHIFT
