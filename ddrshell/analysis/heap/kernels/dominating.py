"""Dominators by the semi-NCA method, without recursion.

Nodes get numbers in depth-first order, from 1. Number 0 is an imagined node with an edge to every root.
On a heap that is linked at random, nearly all the time goes in waiting for memory, hence the prefetches.
"""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Array, Bools, Int32Rows, Int32s, Int64Rows, Int64s, UInt32Rows, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import prefetch

U32 = 0xFFFF_FFFF
AHEAD = 8
# The path above an edge's source is fetched before its turn: a further link for every few edges that pass.
HOPS_AHEAD, EDGES_PER_HOP = 6, 4
SCOUTS = 32  # a power of two, and more than their product
LANDMARK_BITS = 7  # Every so many nodes' offset is a landmark.
NUMBER, NEXT_EDGE, STOP_EDGE = range(3)  # of a node on the stack, which has edges left
LINK, LEAST = range(2)
JUMP, DEPTH = range(2)  # The same two columns, later.


@inlined
def _likely_offset(landmarks: Array, node: int) -> int:
    """The landmarks are few enough to stay in the cache, so a node's edges can be fetched together with its offset."""
    low, high = int(landmarks[node >> LANDMARK_BITS]), int(landmarks[(node >> LANDMARK_BITS) + 1])
    return low + (((high - low) * (node & ((1 << LANDMARK_BITS) - 1))) >> LANDMARK_BITS)


@kernel
def number(
    offsets: UInt32s,
    edges: Int32s,
    landmarks: UInt32s,
    roots: Int32s,
    numbers: Int32s,
    parents: Int32s,
    semis: Int32s,
    stack: UInt32Rows,
    late_edges: Int64s,
    control: Int64s,
) -> tuple[int, int]:
    """Gives how many numbers are used, and how many edges lead to a lower one. Only those need keeping."""
    used, late = 1, 0
    for root in roots:
        at = edge = stop = depth = 0
        if not numbers[root]:
            at = numbers[root] = used
            used, edge, stop = used + 1, int(offsets[root]), int(offsets[root + 1])
        semis[numbers[root]] = 0
        while edge < stop or depth:
            if edge == stop:
                depth -= 1
                at, edge, stop = int(stack[depth, NUMBER]), int(stack[depth, NEXT_EDGE]), int(stack[depth, STOP_EDGE])
                if depth >= 3 * AHEAD:
                    prefetch(edges.ctypes.data + 4 * stack[depth - 3 * AHEAD, NEXT_EDGE])
                    first = int(stack[depth - 2 * AHEAD, NEXT_EDGE])
                    for soon in range(first, min(int(stack[depth - 2 * AHEAD, STOP_EDGE]), first + AHEAD)):
                        prefetch(numbers.ctypes.data + 4 * edges[soon])
                    first = int(stack[depth - AHEAD, NEXT_EDGE])
                    for soon in range(first, min(int(stack[depth - AHEAD, STOP_EDGE]), first + AHEAD)):
                        other = int(numbers[max(edges[soon], 0)])
                        prefetch(semis.ctypes.data + 4 * other if other else offsets.ctypes.data + 4 * edges[soon])
            if edge + 2 * AHEAD < stop:
                prefetch(numbers.ctypes.data + 4 * edges[edge + 2 * AHEAD])
                prefetch(offsets.ctypes.data + 4 * edges[edge + 2 * AHEAD])
                prefetch(edges.ctypes.data + 4 * offsets[max(edges[edge + AHEAD], 0)])
            target = int(edges[edge])
            edge += 1
            if target < 0:
                continue
            other = int(numbers[target])
            if not other:
                numbers[target], parents[used], semis[used] = used, at, at
                first, last = int(offsets[target]), int(offsets[target + 1])
                if first < last:
                    if edge < stop:
                        stack[depth, NUMBER], stack[depth, NEXT_EDGE], stack[depth, STOP_EDGE] = at, edge, stop
                        depth += 1
                    at, edge, stop = used, first, last
                    for soon in range(first, min(last, first + AHEAD)):
                        prefetch(numbers.ctypes.data + 4 * edges[soon])
                        prefetch(offsets.ctypes.data + 4 * edges[soon])
                        prefetch(edges.ctypes.data + 4 * _likely_offset(landmarks, max(edges[soon], 0)))
                used += 1
                if interrupted(control, used):
                    return used, late
            elif other > at:
                semis[other] = min(semis[other], at)
            elif other < at:
                late_edges[late] = (other << 32) | at
                late += 1
    return used, late


@inlined
def _scout(late_edges: Array, edge: int, work: Array, scouts: Array) -> None:
    """`scouts` is a ring: how far the path of each coming edge has been fetched."""
    farthest = edge - HOPS_AHEAD * EDGES_PER_HOP
    at = scouts[farthest & (SCOUTS - 1)] = late_edges[farthest] & U32
    prefetch(work.ctypes.data + 8 * at)
    for hops_left in range(1, HOPS_AHEAD):
        place = (edge - hops_left * EDGES_PER_HOP) & (SCOUTS - 1)
        at = scouts[place] = work[scouts[place], LINK]
        prefetch(work.ctypes.data + 8 * at)


@kernel
def dominate(
    late_edges: Int64s, semis: Int32s, found: Int32s, work: Int32Rows, scouts: Int64s, control: Int64s
) -> None:
    """`late_edges` are sorted by their targets. `found` starts as the parents, and ends as the dominators."""
    edge = len(late_edges) - 1
    for node in range(len(semis) - 1, 0, -1):
        if interrupted(control, node):
            return
        semi = int(semis[node])
        while edge >= 0 and (late_edges[edge] >> 32) == node:
            if edge >= HOPS_AHEAD * EDGES_PER_HOP:
                _scout(late_edges, edge, work, scouts)
            at = late_edges[edge] & U32
            edge -= 1
            # LEAST has the least semi-dominator from a node up to its link. Paths get halved.
            while at > node and semi:
                above = work[at, LINK]
                if above > node:
                    work[at, LEAST], work[at, LINK] = min(work[at, LEAST], work[above, LEAST]), work[above, LINK]
                semi = min(semi, int(work[at, LEAST]))
                at = work[at, LINK]
        semis[node], work[node, LEAST], work[node, LINK] = semi, semi, found[node]
    # Jumps of skew-binary lengths keep the climb logarithmic, where a long linked list would make it linear.
    for node in range(1, len(semis)):
        if interrupted(control, node):
            return
        at = int(found[node])
        while at > semis[node]:
            at = work[at, JUMP] if work[at, JUMP] > semis[node] else found[at]
        jump = work[at, JUMP]
        further = work[jump, JUMP]
        is_even = work[at, DEPTH] - work[jump, DEPTH] == work[jump, DEPTH] - work[further, DEPTH]
        found[node], work[node, DEPTH], work[node, JUMP] = at, work[at, DEPTH] + 1, further if is_even else at


@kernel
def invert(
    first: int,
    stop: int,
    numbers: Int32s,
    rows: Int32s,
    sizes: UInt32s,
    order: Int32s,
    retained: Int64s,
    counts: Int64Rows,
) -> None:
    """For these nodes, if live: puts each, and its own size, under its number, and counts it under its row."""
    for node in range(first, stop):
        if numbers[node]:
            size = int(sizes[node]) << c.SIZE_SHIFT
            order[numbers[node]], retained[numbers[node]] = node, size
            counts[rows[node], 0] += 1
            counts[rows[node], 1] += size


@kernel
def retain(above: Int32s, retained: Int64s, members: Int32s) -> None:
    for at in range(len(above) - 1, 0, -1):
        retained[above[at]] += retained[at]
        members[above[at]] += members[at]


@kernel
def extend_to_retained(first: int, left: int, above: Int32s, chosen: Bools) -> int:
    """Chooses all that the chosen numbers dominate; with them, at most `left`. Gives where the last one ends."""
    at = first
    while left and at < len(above):
        chosen[at] |= chosen[above[at]]
        left -= chosen[at]
        at += 1
    return at


@kernel
def count_nodes(nodes: Int32s, rows: Int32s, sizes: UInt32s, counts: Int64Rows) -> None:
    for at in range(len(nodes)):
        if at + 4 * AHEAD < len(nodes):
            prefetch(rows.ctypes.data + 4 * nodes[at + 4 * AHEAD])
            prefetch(sizes.ctypes.data + 4 * nodes[at + 4 * AHEAD])
        counts[rows[nodes[at]], 0] += 1
        counts[rows[nodes[at]], 1] += int(sizes[nodes[at]]) << c.SIZE_SHIFT
