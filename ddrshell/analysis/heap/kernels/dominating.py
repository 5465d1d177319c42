"""Dominators by the semi-NCA method, without recursion.

Nodes get numbers in depth-first order, from 1. Number 0 is an imagined node with an edge to every root.
On a heap that is linked at random, nearly all the time goes in waiting for memory, hence the prefetches.
"""

from typing import NamedTuple

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Array, Int32Rows, Int32s, Int64Rows, Int64s, UInt8s, UInt32Rows, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import prefetch

AHEAD = 8  # items between two stages of a prefetch
# The path above an edge's source is fetched before its turn: a further link for every few edges that pass.
HOPS_AHEAD = 6
EDGES_PER_HOP = 4
RING_SIZE = 32  # a power of two, and more than their product
LANDMARK_BITS = 7  # Every so many nodes' offset is a landmark.
NUMBER, NEXT_EDGE, STOP_EDGE = range(3)  # of a node on the stack, which has edges left
LINK, LEAST = range(2)
JUMP, DEPTH = range(2)  # The same two columns, later.
TOP = -1  # in place of a node: the imagined one above the roots
UNREACHED = -2
# What a node retains is packed into a word: its objects, shifted, with its size. If they do not fit, all bits are set.
SIZE_BITS = 22
UNKNOWN, INSIDE, OUTSIDE = range(3)  # of a retained set


@inlined
def _likely_offset(landmarks: Array, node: int) -> int:
    """Estimate a node's offset from the landmarks, which stay in the cache, so that its edges can be fetched early."""
    low, high = int(landmarks[node >> LANDMARK_BITS]), int(landmarks[(node >> LANDMARK_BITS) + 1])
    return low + (((high - low) * (node & ((1 << LANDMARK_BITS) - 1))) >> LANDMARK_BITS)


@kernel
def number_depth_first(
    graph: c.Edges,
    landmarks: UInt32s,
    roots: Int32s,
    numbers: Int32s,
    parents: Int32s,
    semis: Int32s,
    stack: UInt32Rows,
    late_edges: Int64s,
    control: Int64s,
) -> tuple[int, int]:
    """Number the nodes. Return how many numbers are used, and how many edges lead to a lower one: the late edges."""
    offsets, edges = graph
    used, late = 1, 0
    for root in roots:
        at = edge = stop = depth = 0
        first_of_tree = used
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
            elif other < first_of_tree:  # Two roots reach it, by paths that do not meet.
                semis[other] = 0
            elif other < at and semis[other]:
                late_edges[late] = (other << 32) | at
                late += 1
    return used, late


@inlined
def _prefetch_paths(late_edges: Array, edge: int, work: Array, prefetch_ring: Array) -> None:
    """Fetch one more link of each coming edge's path. The ring holds how far each has got."""
    farthest = edge - HOPS_AHEAD * EDGES_PER_HOP
    at = prefetch_ring[farthest & (RING_SIZE - 1)] = late_edges[farthest] & c.U32
    prefetch(work.ctypes.data + 8 * at)
    for hops_left in range(1, HOPS_AHEAD):
        place = (edge - hops_left * EDGES_PER_HOP) & (RING_SIZE - 1)
        at = prefetch_ring[place] = work[prefetch_ring[place], LINK]
        prefetch(work.ctypes.data + 8 * at)


@kernel
def dominate(
    late_edges: Int64s, semis: Int32s, idoms: Int32s, work: Int32Rows, prefetch_ring: Int64s, control: Int64s
) -> None:
    """Turn `idoms` from each number's parent into its immediate dominator. `late_edges` are sorted by target."""
    edge = len(late_edges) - 1
    for node in range(len(semis) - 1, 0, -1):
        if interrupted(control, node):
            return
        semi = int(semis[node])
        while edge >= 0 and (late_edges[edge] >> 32) == node:
            if semi and edge >= HOPS_AHEAD * EDGES_PER_HOP:
                _prefetch_paths(late_edges, edge, work, prefetch_ring)
            at = late_edges[edge] & c.U32
            edge -= 1
            # LEAST has the least semi-dominator from a node up to its link. Paths get halved.
            while at > node and semi:
                above = work[at, LINK]
                if above > node:
                    work[at, LEAST], work[at, LINK] = min(work[at, LEAST], work[above, LEAST]), work[above, LINK]
                semi = min(semi, int(work[at, LEAST]))
                at = work[at, LINK]
        semis[node], work[node, LEAST], work[node, LINK] = semi, semi, idoms[node]
    # Jumps of skew-binary lengths keep the climb logarithmic, where a long linked list would make it linear.
    for node in range(1, len(semis)):
        if interrupted(control, node):
            return
        at = int(idoms[node])
        while at > semis[node]:
            at = work[at, JUMP] if work[at, JUMP] > semis[node] else idoms[at]
        jump = work[at, JUMP]
        further = work[jump, JUMP]
        is_even = work[at, DEPTH] - work[jump, DEPTH] == work[jump, DEPTH] - work[further, DEPTH]
        idoms[node], work[node, DEPTH], work[node, JUMP] = at, work[at, DEPTH] + 1, further if is_even else at


@kernel
def invert(
    first: int, numbers: Int32s, rows: Int32s, sizes: UInt32s, order: Int32s, retained: Int64s, counts: Int64Rows
) -> None:
    """Put each live node from `first` on, and its own size, under its number, and count it under its row."""
    for node in range(first, len(numbers)):
        if node + 2 * AHEAD < len(numbers):
            prefetch(order.ctypes.data + 4 * numbers[node + 2 * AHEAD])
            prefetch(retained.ctypes.data + 8 * numbers[node + 2 * AHEAD])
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


class Numbered(NamedTuple):
    """The tree by depth-first number."""

    order: Int32s  # nodes
    above: Int32s
    retained: Int64s
    members: Int32s


@kernel
def arrange_by_node(
    first: int, numbers: Int32s, rows: Int32s, tree: Numbered, above: Int32s, totals: UInt32s, at_top: Int64Rows
) -> None:
    """Write the dominator and the packed total of each node from `first` on. Count what those at the top retain."""
    for node in range(first, len(numbers)):
        if node + 2 * AHEAD < len(numbers):
            prefetch(tree.above.ctypes.data + 4 * numbers[node + 2 * AHEAD])
            prefetch(tree.members.ctypes.data + 4 * numbers[node + 2 * AHEAD])
            prefetch(tree.retained.ctypes.data + 8 * numbers[node + 2 * AHEAD])
            prefetch(tree.order.ctypes.data + 4 * tree.above[numbers[node + AHEAD]])
        number = numbers[node]
        above[node] = tree.order[tree.above[number]] if number else UNREACHED
        if number:
            members, units = int(tree.members[number]), tree.retained[number] >> c.SIZE_SHIFT
            totals[node] = c.U32 if units >> SIZE_BITS else min((members << SIZE_BITS) | units, c.U32)
            if not tree.above[number]:
                at_top[rows[node], 0] += members
                at_top[rows[node], 1] += tree.retained[number]


@kernel
def count_retained(
    first: int, stop: int, above: Int32s, states: UInt8s, rows: Int32s, sizes: UInt32s, counts: Int64Rows
) -> None:
    """Count the nodes that are INSIDE, or that have such a dominator. Threads may share `states`, as they agree."""
    for node in range(first, stop):
        at, steps = node, 0
        while at >= 0 and states[at] == UNKNOWN and steps < len(above):
            at, steps = int(above[at]), steps + 1
        state, at = states[at] if at >= 0 else OUTSIDE, node
        for _ in range(steps):
            states[at], at = state, int(above[at])
        if state == INSIDE:
            counts[rows[node], 0] += 1
            counts[rows[node], 1] += int(sizes[node]) << c.SIZE_SHIFT
