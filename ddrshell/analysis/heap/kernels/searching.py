"""Breadth-first searches of the object graph, along its edges or against them."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Bools, Int32s, Int64s, UInt8s
from ddrshell.compiled.calling import kernel
from ddrshell.compiled.machine import prefetch

AHEAD = 8  # nodes between two stages of a prefetch


@kernel
def mark_reachable(
    graph: c.Edges,
    rows: Int32s,
    levels_by_row: UInt8s,
    level: int,
    queue: Int32s,
    length: int,
    levels: UInt8s,
    parents: Int32s,
    control: Int64s,
) -> None:
    """Give this level to all that the queued nodes reach, through references that are no weaker than it."""
    (offsets, edges), head = graph, 0
    while head < length and not interrupted(control, head):
        # Each read needs the one before, so they are asked for in stages, well ahead of their turn.
        if head + 3 * AHEAD < length:
            prefetch(offsets.ctypes.data + 4 * queue[head + 3 * AHEAD])
            prefetch(edges.ctypes.data + 4 * offsets[queue[head + 2 * AHEAD]])
            first = int(offsets[queue[head + AHEAD]])
            for edge in range(first, min(int(offsets[queue[head + AHEAD] + 1]), first + AHEAD)):
                prefetch(levels.ctypes.data + edges[edge])
        node = queue[head]
        head += 1
        for edge in range(offsets[node], offsets[node + 1]):
            target = int(edges[edge])
            if target <= c.WEAK and levels_by_row[rows[node]] <= level:
                target = c.WEAK - target
            if target >= 0 and not levels[target]:
                levels[target], parents[target] = level, node
                queue[length] = target
                length += 1


@kernel
def reverse(graph: c.Edges, backward: c.Edges, control: Int64s) -> None:
    """Fill `backward`, which starts as zeros, with the reversed edges. An edge that is weak stays weak."""
    (offsets, edges), (back_offsets, back_edges) = graph, backward
    nodes = len(offsets) - 1
    for edge in range(offsets[nodes]):
        if edges[edge] != c.BROKEN:
            back_offsets[edges[edge] if edges[edge] >= 0 else c.WEAK - edges[edge]] += 1
    for node in range(nodes):
        back_offsets[node + 1] += back_offsets[node]
    for node in range(nodes - 1, -1, -1):
        if interrupted(control, node):
            return
        for edge in range(offsets[node], offsets[node + 1]):
            if edges[edge] != c.BROKEN:
                target = edges[edge] if edges[edge] >= 0 else c.WEAK - edges[edge]
                back_offsets[target] -= 1
                back_edges[back_offsets[target]] = node if edges[edge] >= 0 else c.WEAK - node


@kernel
def holders(backward: c.Edges, rows: Int32s, barriers: UInt8s, queue: Int32s, seen: Bools, control: Int64s) -> int:
    """Queue all that reaches `queue[0]` through strong edges and past no barrier, and return how many there are."""
    head, length = 0, 1
    seen[queue[0]] = True
    while head < length and not interrupted(control, head):
        node = queue[head]
        if not head or not barriers[rows[node]]:
            for edge in range(backward.offsets[node], backward.offsets[node + 1]):
                source = backward.targets[edge]
                if source >= 0 and not seen[source]:
                    seen[source] = True
                    queue[length] = source
                    length += 1
        head += 1
    return length
