"""Dominators by the semi-NCA method, without recursion.

Nodes get numbers in depth-first order, from 1. Number 0 is an imagined node with an edge to every root.
"""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.calling import kernel

U32 = 0xFFFF_FFFF
TOP, UNREACHED = -1, -2  # in place of a dominator


@kernel
def number(
    offsets: Array,
    edges: Array,
    roots: Array,
    numbers: Array,
    order: Array,
    parents: Array,
    semis: Array,
    cursors: Array,
    late_edges: Array,
    control: Array,
) -> tuple[int, int]:
    """Gives how many numbers are used, and how many edges lead to a lower one. Only those need keeping."""
    used, late = 1, 0
    for root in roots:
        at = 0
        if not numbers[root]:
            at = numbers[root] = used
            order[at], parents[at], cursors[at] = root, 0, 0
            used += 1
        semis[numbers[root]] = 0
        while at:
            first, stop = int(offsets[order[at]]), int(offsets[order[at] + 1])
            following = int(parents[at])
            for edge in range(first + cursors[at], stop):
                target = edges[edge]
                if target < 0:
                    continue
                other = int(numbers[target])
                if not other:
                    cursors[at] = edge + 1 - first
                    following = numbers[target] = used
                    order[used], parents[used], semis[used], cursors[used] = target, at, at, 0
                    used += 1
                    if interrupted(control, used):
                        return used, late
                    break
                if other > at:
                    semis[other] = min(semis[other], at)
                elif other < at and semis[other]:
                    late_edges[late] = (other << 32) | at
                    late += 1
            at = following
    return used, late


@kernel
def dominate(late_edges: Array, semis: Array, found: Array, links: Array, least: Array, control: Array) -> None:
    """`late_edges` are sorted. `found` and `links` start as the parents, and `found` ends as the dominators."""
    edge = len(late_edges) - 1
    for node in range(len(semis) - 1, 0, -1):
        if interrupted(control, node):
            return
        while edge >= 0 and (late_edges[edge] >> 32) == node:
            at = late_edges[edge] & U32
            edge -= 1
            while at > node:  # `least` has the least semi-dominator from a node up to its link. Paths get halved.
                above = links[at]
                if above > node:
                    least[at], links[at] = min(least[at], least[above]), links[above]
                semis[node] = min(semis[node], least[at])
                at = links[at]
        least[node] = semis[node]
    # Jumps of skew-binary lengths keep the climb logarithmic, where a long linked list would make it linear.
    jumps, depths = links, least
    jumps[0] = depths[0] = 0
    for node in range(1, len(semis)):
        if interrupted(control, node):
            return
        at = int(found[node])
        while at > semis[node]:
            at = jumps[at] if jumps[at] > semis[node] else found[at]
        jump = jumps[at]
        found[node], depths[node] = at, depths[at] + 1
        jumps[node] = jumps[jump] if depths[at] - depths[jump] == depths[jump] - depths[jumps[jump]] else at


@kernel
def retain(order: Array, dominators: Array, sizes: Array, retained: Array, members: Array) -> None:
    for position in range(len(order) - 1, -1, -1):
        node = order[position]
        retained[node] += int(sizes[node]) << c.SIZE_SHIFT
        members[node] += 1
        if dominators[node] >= 0:
            retained[dominators[node]] += retained[node]
            members[dominators[node]] += members[node]


@kernel
def extend_to_retained(order: Array, dominators: Array, chosen: Array) -> None:
    for node in order:
        if dominators[node] >= 0 and chosen[dominators[node]]:
            chosen[node] = True
