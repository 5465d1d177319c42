"""Finds for each node the labels that every path from a root to it passes. Those are the labels that retain it.

It is the data-flow problem of dominators, with labels in place of nodes: a node's set is what the sets that reach it
have in common. Few sets are distinct, so each is stored once, as a list that shares its tail, and has a number.
"""

from typing import NamedTuple

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Bools, Int32Rows, Int32s, Int64Rows, Int64s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import prefetch, unsigned_shift, wrapping_product

AHEAD = 8  # nodes between two stages of a prefetch
EMPTY = 1  # The set 0 is that of a node which has not been reached.
REST, RANK = range(2)  # of a set: the set without its label of the highest rank, and that rank
KEY, RESULT = range(2)  # of a remembered operation
USED, RANKED, IS_FULL = range(3)
DUE = 1  # A node's state is its set, shifted, with this bit if its edges have yet to pass that set on.
CUT = -1  # in place of an edge's label: the edge is not followed
NODE, FIRST_LABEL = range(2)  # of a root


class Sets(NamedTuple):
    rows: Int32Rows
    slots: Int32s  # The sets, hashed by their rows. Its length is a power of two, and more than theirs.
    memo: Int64Rows  # Its length is a power of two.
    ranks: Int32s  # By label, in the order in which they are met: a label deep in the heap is then cheap to add.
    stack: Int32s  # room for every label
    counts: Int64s


class Labels(NamedTuple):
    """The label 0 is none."""

    kinds: Int32s  # by node, or empty
    of_kinds: Int32Rows  # Kinds that have the same first label have the same others.
    of_edges: Int32s  # or empty


@inlined
def hashed(key: int, length: int) -> int:
    return unsigned_shift(wrapping_product(key, c.HASH_FACTOR), 32) & (length - 1)


@inlined
def joined(s: Sets, rest: int, rank: int) -> int:
    """Return the list that has this head and tail, and make it if it is new."""
    slot = hashed((rest << 24) + rank, len(s.slots))
    while s.slots[slot]:
        known = int(s.slots[slot])
        if s.rows[known, REST] == rest and s.rows[known, RANK] == rank:
            return known
        slot = (slot + 1) & (len(s.slots) - 1)
    new = int(s.counts[USED])
    if new == len(s.rows):
        s.counts[IS_FULL] = 1
        return rest
    s.rows[new, REST], s.rows[new, RANK], s.slots[slot], s.counts[USED] = rest, rank, new, new + 1
    return new


@inlined
def _rebuilt(s: Sets, tail: int, depth: int) -> int:
    for position in range(depth - 1, -1, -1):
        tail = joined(s, tail, int(s.stack[position]))
    return tail


@inlined
def _with(s: Sets, members: int, label: int) -> int:
    """Return the set with a label added."""
    if not label:
        return members
    key = (members << 32) | label
    slot = hashed(key, len(s.memo))
    if s.memo[slot, KEY] != key:
        if not s.ranks[label]:
            s.counts[RANKED] += 1
            s.ranks[label] = s.counts[RANKED]
        at, depth, rank = members, 0, int(s.ranks[label])
        while s.rows[at, RANK] > rank:
            s.stack[depth], at, depth = s.rows[at, RANK], int(s.rows[at, REST]), depth + 1
        s.stack[depth] = rank
        s.memo[slot, KEY] = key
        s.memo[slot, RESULT] = members if s.rows[at, RANK] == rank else _rebuilt(s, at, depth + 1)
    return int(s.memo[slot, RESULT])


@inlined
def _with_own(s: Sets, members: int, labels: Labels, node: int) -> int:
    """Return the set with a node's labels added."""
    if not len(labels.kinds):
        return members
    kind, more = labels.kinds[node], members
    for column in range(labels.of_kinds.shape[1]):
        more = _with(s, more, int(labels.of_kinds[kind, column]))
        if more == members:
            break
    return more


@inlined
def _common(s: Sets, old: int, new: int) -> int:
    """Return the intersection of two sets."""
    key = -((old << 32) | new)
    slot = hashed(key, len(s.memo))
    if s.memo[slot, KEY] != key:
        left, right, depth, has_lost = old, new, 0, False
        while left not in (right, EMPTY):
            rank, other = s.rows[left, RANK], s.rows[right, RANK]
            if rank == other:
                s.stack[depth], depth = rank, depth + 1
            if rank >= other:
                left, has_lost = int(s.rows[left, REST]), has_lost or rank > other
            if rank <= other:
                right = int(s.rows[right, REST])
        s.memo[slot, KEY], s.memo[slot, RESULT] = key, _rebuilt(s, left, depth) if has_lost else old
    return int(s.memo[slot, RESULT])


@kernel
def seed(s: Sets, roots: Int32Rows, states: Int32s, queue: Int32s) -> int:
    """Give each root the labels that all its rows have, and queue it. Return the length of the queue."""
    length = 0
    for root in range(len(roots)):
        node, members = roots[root, NODE], EMPTY
        for column in range(FIRST_LABEL, roots.shape[1]):
            members = _with(s, members, int(roots[root, column]))
        if states[node]:
            members = _common(s, int(states[node]) >> 1, members)
        else:
            queue[length], length = node, length + 1
        states[node] = (members << 1) | DUE
    return length


@kernel
def spread(
    s: Sets,
    graph: c.Edges,
    labels: Labels,
    states: Int32s,
    queue: Int32s,
    length: int,
    to_the_end: int,
    at_once: int,
    control: Int64s,
) -> int:
    """Pass on the set of each queued node that is due, and return how many were.

    A node that is reached for the first time is queued. One whose set shrinks becomes due, and with `to_the_end` is
    queued again; or else the first `at_once` of them go next. The queue is a ring whose length is a power of two.
    """
    (offsets, edges), mask, head, visited = graph, len(queue) - 1, 0, 0
    while head < length and not s.counts[IS_FULL] and not interrupted(control, head):
        if head + 4 * AHEAD < length:
            prefetch(states.ctypes.data + 4 * queue[(head + 4 * AHEAD) & mask])
            soon = queue[(head + 3 * AHEAD) & mask]
            if states[soon] & DUE:
                prefetch(offsets.ctypes.data + 4 * soon)
                prefetch(labels.kinds.ctypes.data + 4 * soon)
            soon = queue[(head + 2 * AHEAD) & mask]
            if states[soon] & DUE:
                prefetch(edges.ctypes.data + 4 * offsets[soon])
                prefetch(labels.of_edges.ctypes.data + 4 * offsets[soon])
            soon = queue[(head + AHEAD) & mask]
            if states[soon] & DUE:
                for edge in range(int(offsets[soon]), min(int(offsets[soon + 1]), int(offsets[soon]) + AHEAD)):
                    prefetch(states.ctypes.data + 4 * edges[edge])
        node = queue[head & mask]
        head += 1
        if not states[node] & DUE:
            continue
        states[node] ^= DUE
        own, visited = _with_own(s, int(states[node]) >> 1, labels, node), visited + 1
        for edge in range(offsets[node], offsets[node + 1]):
            target, label = edges[edge], int(labels.of_edges[edge]) if len(labels.of_edges) else 0
            if target < 0 or label == CUT:
                continue
            state = int(states[target])
            if state >> 1 in (EMPTY, own):
                continue
            members = _with(s, own, label)
            if state:
                members = _common(s, state >> 1, members)
            if members != state >> 1:
                states[target] = (members << 1) | DUE
                if not state or (to_the_end and not state & DUE):
                    queue[length & mask], length = target, length + 1
                elif not state & DUE and at_once > 0:
                    head, at_once = head - 1, at_once - 1
                    queue[head & mask] = target
    return visited


@kernel
def settle(s: Sets, labels: Labels, sizes: UInt32s, states: Int32s, totals: Int64Rows) -> None:
    """Replace each state with the node's set, its own label included. Count each node under that set and its tails."""
    for node in range(len(states)):
        members = int(states[node]) >> 1
        if members:
            members = _with_own(s, members, labels, node)
        states[node] = members
        totals[members, 0] += 1
        totals[members, 1] += int(sizes[node]) << c.SIZE_SHIFT
    for members in range(len(totals) - 1, EMPTY, -1):
        totals[s.rows[members, REST], 0] += totals[members, 0]
        totals[s.rows[members, REST], 1] += totals[members, 1]


@kernel
def inherit(rows: Int32Rows, marks: Bools) -> None:
    """Mark each set whose tail is marked. A tail has a lower number."""
    for members in range(EMPTY + 1, len(marks)):
        marks[members] |= marks[rows[members, REST]]
