"""Tells which field each edge is, and hands each object to the nearest owner above it."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import interrupted, range_of, reference_word, rule
from ddrshell.analysis.heap.kernels.retaining import EMPTY, IS_FULL, RANK, REST, Sets, joined
from ddrshell.compiled.arrays import Bools, Int32s, Int64Rows, Int64s, UInt8s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import prefetch

AHEAD = 32
GAP = 1  # the label that stands for the middle of a long path
MAX_STEPS = 5  # of a path, before its gap and its last step
LABEL = RANK  # A path is a list whose head is its last step.
OBJECTS, BYTES, LARGEST = range(3)  # of a tally; the last is a node


@kernel
def label_fields(
    t: Tables,
    first: int,
    addresses: Int64s,
    rows: Int32s,
    has_labels: Bools,
    of_fields: Int32s,
    offsets: UInt32s,
    labels: Int32s,
) -> None:
    """Label the edges of the nodes from `first` on. `of_fields` is in the order of the tables' field offsets."""
    for node in range(first, len(addresses)):
        row, address = int(rows[node]), addresses[node]
        area = range_of(t.areas, address) if has_labels[row] else -1
        if area < 0 or t.areas[area, c.END] - address < rule(t, row, c.MIN_LENGTH):
            continue
        edge, pointer = int(offsets[node]) + (rule(t, row, c.CLASS_EDGE) != 0), address + t.areas[area, c.TO_POINTER]
        for number in range(rule(t, row, c.FIELDS)):
            if edge < offsets[node + 1] and reference_word(t, row, pointer, number):  # A null has no edge.
                labels[edge] = of_fields[rule(t, row, c.FIRST_FIELD) + number]
                edge += 1


@kernel
def label_nodes(first: int, stop: int, graph: c.Edges, of_edges: Int32s, parents: Int32s, of_nodes: Int32s) -> None:
    """Give each child of these nodes the label of the first labelled edge from its parent."""
    offsets, edges = graph
    for node in range(first, stop):
        for edge in range(int(offsets[node]), int(offsets[node + 1])):
            if edge + AHEAD < len(edges):
                prefetch(parents.ctypes.data + 4 * edges[edge + AHEAD])
            target = edges[edge]
            if of_edges[edge] and target >= 0 and parents[target] == node and not of_nodes[target]:
                of_nodes[target] = of_edges[edge]


@inlined
def _extended(s: Sets, path: int, label: int) -> int:
    """Return the path with one more step. A step that it already has cuts it back to there, so that it has no loop."""
    at, steps = path, 0
    while at != EMPTY:
        if s.rows[at, LABEL] == label:
            return at
        at, steps = int(s.rows[at, REST]), steps + 1
    if steps > MAX_STEPS:
        path = int(s.rows[path, REST])
        if steps == MAX_STEPS + 1:
            path = joined(s, path, GAP)
    return joined(s, path, label)


@kernel
def trace_paths(
    s: Sets,
    parents: Int32s,
    live: Bools,
    labels: Int32s,
    starts_anew: Bools,
    stack: Int32s,
    paths: Int32s,
    control: Int64s,
) -> None:
    """Give each live node the list of the labels on its root path, from the last one that `starts_anew`."""
    for node in range(len(parents)):
        if s.counts[IS_FULL] or interrupted(control, node):
            return
        if not live[node]:
            continue
        at, depth = node, 0
        while at >= 0 and not paths[at]:
            stack[depth], at, depth = at, int(parents[at]), depth + 1
        path = int(paths[at]) if at >= 0 else EMPTY
        for position in range(depth - 1, -1, -1):
            label = int(labels[stack[position]])
            if label:
                path = joined(s, EMPTY, label) if starts_anew[label] else _extended(s, path, label)
            paths[stack[position]] = path


@kernel
def tally(keys: Int32s, chosen: Bools, sizes: UInt32s, totals: Int64Rows) -> None:
    """Count each chosen node under its key."""
    for node in range(len(keys)):
        if chosen[node]:
            key = keys[node]
            if not totals[key, OBJECTS] or sizes[node] > sizes[totals[key, LARGEST]]:
                totals[key, LARGEST] = node
            totals[key, OBJECTS] += 1
            totals[key, BYTES] += int(sizes[node]) << c.SIZE_SHIFT


@kernel
def climb(above: Int32s, stops: UInt8s, nodes: Int32s, known: Int32s, keepers: Int32s) -> None:
    """Find each node's nearest dominator that `stops`, or else its outermost; -1 if it has none.

    `known` starts as zeros. It remembers the answer plus 1 for each dominator that was passed.
    """
    for position in range(len(nodes)):
        first = at = int(above[nodes[position]])
        steps = 0
        while at >= 0 and not (stops[at] or known[at]) and above[at] >= 0 and steps < len(above):
            at, steps = int(above[at]), steps + 1
        keepers[position] = keeper = int(known[at]) - 1 if at >= 0 and known[at] else at
        for _ in range(steps):
            known[first], first = keeper + 1, int(above[first])
