"""Turns the bitmap of objects into arrays by node, and their references into edges."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import (
    bit_of,
    class_row,
    decode,
    load,
    measure,
    node_at_bit,
    row_from,
    rule,
)
from ddrshell.compiled.arrays import Array, Bools, Int32s, Int64Rows, Int64s, UInt8s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import lowest_bit, prefetch

AHEAD = 2048  # The processor does not fetch ahead across pages by itself.
EDGE, TARGET, WEAK_HOLDER = range(3)  # of an edge that is pending; the last is -1 for a strong one
PENDING = 128  # edges that are resolved together


@inlined
def _pointer(t: Tables, area: int, word: int) -> int:
    """Return a pointer to the bytes that a word of the bitmap stands for."""
    return int(t.areas[area, c.START] + t.areas[area, c.TO_POINTER] + 8 * ((word << 6) - t.areas[area, c.FIRST_BIT]))


@kernel
def list_objects(t: Tables, first: int, stop: int, starts: Int64s, ranks: Int64s, rows: Int32s, sizes: UInt32s) -> None:
    """Write the row and size of each object in these words of the bitmap. An irregular one gets the size 0."""
    for word in range(first, stop):
        bits, node = starts[word], int(ranks[word])
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        origin, limit = _pointer(t, area, word), t.areas[area, c.END] + t.areas[area, c.TO_POINTER]
        while bits:
            pointer = origin + 8 * lowest_bit(bits)
            room = limit - pointer
            prefetch(pointer + AHEAD)
            row = class_row(t, pointer, room)
            rows[node], sizes[node] = row, measure(t, row, pointer, room)[0] >> c.SIZE_SHIFT
            node += 1
            bits &= bits - 1


@kernel
def list_addresses(t: Tables, first: int, stop: int, starts: Int64s, ranks: Int64s, addresses: Int64s) -> None:
    for word in range(first, stop):
        bits, node = starts[word], int(ranks[word])
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        origin = _pointer(t, area, word) - t.areas[area, c.TO_POINTER]
        while bits:
            addresses[node] = origin + 8 * lowest_bit(bits)
            node += 1
            bits &= bits - 1


@inlined
def _reference_places(t: Tables, row: int, pointer: int, room: int) -> tuple[int, int]:
    """Return how many references an object has; and for an array, where they start, or else 0."""
    if rule(t, row, c.HAS_ELEMENTS):
        return measure(t, row, pointer, room)[2], pointer + rule(t, row, c.BASE)
    return rule(t, row, c.FIELDS) if room >= rule(t, row, c.MIN_LENGTH) else 0, 0


@kernel
def count_edges(
    t: Tables, first: int, stop: int, starts: Int64s, ranks: Int64s, rows: Int32s, offsets: UInt32s
) -> None:
    """Write to `offsets[node + 1]` the number of edges of each object in these words of the bitmap."""
    size = t.reference_size
    for word in range(first, stop):
        bits = starts[word]
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        origin, limit = _pointer(t, area, word), t.areas[area, c.END] + t.areas[area, c.TO_POINTER]
        for node in range(ranks[word], ranks[word + 1]):
            row, pointer = int(rows[node]), origin + 8 * lowest_bit(bits)
            bits &= bits - 1
            prefetch(pointer + AHEAD)
            count, elements = _reference_places(t, row, pointer, limit - pointer)
            edges, fields = int(rule(t, row, c.CLASS_EDGE) != 0), rule(t, row, c.FIRST_FIELD)
            for number in range(count):
                slot = elements + number * size if elements else pointer + t.field_offsets[fields + number]
                edges += (load(t, slot, size) & ~t.null_bits) != 0
            offsets[node + 1] = edges


@inlined
def _resolve(t: Tables, starts: Array, ranks: Array, pending: Array, count: int, edges: Array) -> None:
    """Turn stored words into nodes. It has two loops, so that many reads of the bitmap are under way at once."""
    for position in range(count):
        bit = pending[position, TARGET] = bit_of(t, decode(t, pending[position, TARGET]))
        prefetch(starts.ctypes.data + 8 * (bit >> 6))
        prefetch(ranks.ctypes.data + 8 * (bit >> 6))
    for position in range(count):
        bit, holder = pending[position, TARGET], pending[position, WEAK_HOLDER]
        target = c.BROKEN if bit < 0 else node_at_bit(starts, ranks, bit)
        if holder >= 0:  # A referent may be dead and gone before its reference is cleared.
            target = c.WEAK - (holder if target < 0 else target)
        edges[pending[position, EDGE]] = target


@kernel
def link(
    t: Tables, first: int, stop: int, starts: Int64s, ranks: Int64s, rows: Int32s, graph: c.Edges, pending: Int64Rows
) -> None:
    """Fill in the edges that `count_edges` counted, for the objects in these words of the bitmap."""
    (offsets, edges), size, waiting = graph, t.reference_size, 0
    for word in range(first, stop):
        bits = starts[word]
        area = row_from(t.areas, c.FIRST_BIT, word << 6) if bits else 0
        origin, limit = _pointer(t, area, word), t.areas[area, c.END] + t.areas[area, c.TO_POINTER]
        for node in range(ranks[word], ranks[word + 1]):
            row, pointer, edge = int(rows[node]), origin + 8 * lowest_bit(bits), int(offsets[node])
            bits &= bits - 1
            prefetch(pointer + AHEAD)
            if rule(t, row, c.CLASS_EDGE):
                edges[edge] = rule(t, row, c.CLASS_EDGE) - 1
                edge += 1
            count, elements = _reference_places(t, row, pointer, limit - pointer)
            fields, weak = rule(t, row, c.FIRST_FIELD), rule(t, row, c.WEAK_FIELDS)
            for number in range(count):
                slot = elements + number * size if elements else pointer + t.field_offsets[fields + number]
                stored = load(t, slot, size)
                if stored & ~t.null_bits:
                    pending[waiting, EDGE], pending[waiting, TARGET] = edge, stored
                    pending[waiting, WEAK_HOLDER] = node if number < weak else -1
                    edge, waiting = edge + 1, waiting + 1
                    if waiting == len(pending):
                        _resolve(t, starts, ranks, pending, waiting, edges)
                        waiting = 0
    _resolve(t, starts, ranks, pending, waiting, edges)


@kernel
def count_by_class(rows: Int32s | UInt8s, sizes: UInt32s, chosen: UInt8s, counts: Int64Rows) -> None:
    for node in range(len(rows)):
        if chosen[node]:
            counts[rows[node], 0] += 1
            counts[rows[node], 1] += int(sizes[node]) << c.SIZE_SHIFT


@kernel
def accumulate(counts: UInt32s) -> int:
    """Replace the counts with their running sums. Return the last, which the array may be too narrow for."""
    total = 0
    for position in range(len(counts)):
        total += counts[position]
        counts[position] = total
    return total


@kernel
def nodes_of_rows(rows: Int32s, chosen: Bools, nodes: Int32s) -> int:
    """List the nodes whose rows are chosen. Return how many there are, even if not all fit."""
    count = 0
    for node in range(len(rows)):
        if chosen[rows[node]]:
            if count < len(nodes):
                nodes[count] = node
            count += 1
    return count
