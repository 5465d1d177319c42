"""Turns the bitmap of objects into arrays by node, and their references into edges."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import (
    class_row,
    decode,
    measure,
    node_at_bit,
    range_of,
    reference_word,
    row_from,
    rule,
)
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import lowest_bit, prefetch

AHEAD = 2048  # The processor does not fetch ahead across pages by itself.


@inlined
def _address(t: Tables, area: int, word: int, bits: int) -> int:
    """Of the first object among these bits of a word of the bitmap."""
    return int(t.areas[area, c.START] + (((word << 6) + lowest_bit(bits) - t.areas[area, c.FIRST_BIT]) << 3))


@kernel
def list_objects(t: Tables, first: int, stop: int, starts: Array, ranks: Array, rows: Array, sizes: Array) -> None:
    """For these words of the bitmap. An irregular object is left with the size 0."""
    for word in range(first, stop):
        bits, node = starts[word], int(ranks[word])
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        while bits:
            address = _address(t, area, word, bits)
            pointer, room = address + t.areas[area, c.TO_POINTER], t.areas[area, c.END] - address
            prefetch(pointer + AHEAD)
            row = class_row(t, pointer, room)
            rows[node], sizes[node] = row, measure(t, row, pointer, room)[0] >> c.SIZE_SHIFT
            node += 1
            bits &= bits - 1


@kernel
def list_addresses(t: Tables, first: int, stop: int, starts: Array, ranks: Array, addresses: Array) -> None:
    for word in range(first, stop):
        bits, node = starts[word], int(ranks[word])
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        while bits:
            addresses[node] = _address(t, area, word, bits)
            node += 1
            bits &= bits - 1


@kernel
def link(
    t: Tables, first: int, stop: int, starts: Array, ranks: Array, rows: Array, offsets: Array, edges: Array
) -> None:
    """For these words of the bitmap.

    With no `edges`, writes each node's number of edges after its offset's place. With them, fills them in.
    """
    filling = len(edges) > 0
    near_low = near_high = near_bit = 0  # the area of the last reference, which is likely the next one's too
    for word in range(first, stop):
        bits = starts[word]
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        high, to_pointer = t.areas[area, c.END], t.areas[area, c.TO_POINTER]
        for node in range(ranks[word], ranks[word + 1]):
            row, edge, address = int(rows[node]), int(offsets[node]) if filling else 0, _address(t, area, word, bits)
            bits &= bits - 1
            prefetch(address + to_pointer + AHEAD)
            if rule(t, row, c.CLASS_EDGE):
                if filling:
                    edges[edge] = rule(t, row, c.CLASS_EDGE) - 1
                edge += 1
            references = rule(t, row, c.FIELDS) if address <= high - rule(t, row, c.MIN_LENGTH) else 0
            if rule(t, row, c.HAS_ELEMENTS):
                references = measure(t, row, address + to_pointer, high - address)[2]
            for number in range(references):
                stored = reference_word(t, row, address + to_pointer, number)
                if stored and filling:
                    target = decode(t, stored)
                    if not near_low <= target < near_high:
                        near = max(range_of(t.areas, target), 0)
                        near_low, near_high = t.areas[near, c.START], t.areas[near, c.END]
                        near_bit = t.areas[near, c.FIRST_BIT]
                    inside = near_low <= target < near_high and not target & 7
                    target = node_at_bit(starts, ranks, near_bit + ((target - near_low) >> 3)) if inside else c.BROKEN
                    if number < rule(t, row, c.WEAK_FIELDS):
                        # A referent may be dead and gone before its reference is cleared.
                        target = c.WEAK - (node if target < 0 else target)
                    edges[edge] = target
                edge += stored != 0
            if not filling:
                offsets[node + 1] = edge


@kernel
def count_by_class(rows: Array, sizes: Array, chosen: Array, counts: Array) -> None:
    for node in range(len(rows)):
        if chosen[node]:
            counts[rows[node], 0] += 1
            counts[rows[node], 1] += int(sizes[node]) << c.SIZE_SHIFT


@kernel
def accumulate(counts: Array) -> int:
    """Running sums, in place. Gives the last, which the array may be too narrow for."""
    total = 0
    for position in range(len(counts)):
        total += counts[position]
        counts[position] = total
    return total


@kernel
def nodes_of_rows(rows: Array, chosen: Array, nodes: Array) -> int:
    """Gives how many there are, even if not all fit."""
    count = 0
    for node in range(len(rows)):
        if chosen[rows[node]]:
            if count < len(nodes):
                nodes[count] = node
            count += 1
    return count
