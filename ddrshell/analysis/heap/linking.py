"""Builds the object graph: the kernels follow fields and elements, and Python adds what only the VM knows."""

import numpy as np

from ddrshell.analysis.heap.description import is_weak, reference_fields
from ddrshell.analysis.heap.graph import Graph
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Edges
from ddrshell.analysis.heap.kernels.indexing import PENDING, accumulate, count_edges, link
from ddrshell.analysis.heap.references import References
from ddrshell.analysis.heap.roots import CONSERVATIVE, WEAK, RootSources, RootTable
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.heap_shape import ObjectList
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problem

MAX_EDGES = (1 << 32) - 1
MAX_STRAY_ROOTS = 10  # reported for each group
GRAPH_BYTES = 48  # for each object, at the peak of finding dominators
Troubles = dict[int, list[Problem]]  # by node


def link_graph(index: ObjectIndex, references: References, sources: RootSources, counts: Array) -> Graph:
    """Build the graph of the indexed objects. `counts` has objects and bytes by row."""
    scratch.require_room(index.count * GRAPH_BYTES, f"the graph of {index.count:,} objects")
    roots, troubles = root_nodes(index, sources), Troubles()
    _describe_classes(index, references, counts)
    parts = [_unstored_edges(index, references, troubles), *_irregular_edges(index, references, troubles)]
    holders, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    graph = Graph(index, references, sources, roots, _edges(index, holders, targets))
    graph.problems = troubles
    return graph


def root_nodes(index: ObjectIndex, sources: RootSources) -> RootTable:
    """Return the roots with nodes for their addresses, and report those that lead to no object."""
    table = sources.table()
    table = table._replace(targets=index.nodes_at(table.targets))
    is_stray = (table.targets < 0) & ((table.flags & (WEAK | CONSERVATIVE)) == 0)
    for source in np.unique(table.sources[is_stray]).tolist():
        for group in sources.groups(source):
            if group.weak or not group.exact:
                continue
            strays = np.flatnonzero(index.nodes_at(group.objects) < 0)
            whose = f' of "{group.thread.name}"' if group.thread else ""
            for position in strays[:MAX_STRAY_ROOTS]:
                address = group.objects[position]
                message = f"a {group.kind} root{whose} refers to {address:#x}, where there is no object"
                sources.problems.report(message, address)
            if len(strays) > MAX_STRAY_ROOTS:
                more = len(strays) - MAX_STRAY_ROOTS
                sources.problems.report(f"{more:,} more {group.kind} roots{whose} lead to no object")
    return table.where(table.targets >= 0)


def _describe_classes(index: ObjectIndex, references: References, counts: Array) -> None:
    layout, problems = index.layout, index.layout.vm.problems
    mirrors = [0] * (len(layout.classes) + 1)
    rows = np.setdiff1d(np.append(np.flatnonzero(counts[: len(mirrors), 0]), index.rows[index.irregular]), [0])
    left = set(rows[~layout.describe_many(rows)].tolist())

    def describe(row: int) -> None:
        java_class = layout.classes[row]
        if (asks_vm := references.asks_vm(java_class)) or row in left:
            layout.describe(row, asks_vm)
        mirrors[row] = references.class_kept_by_instances(java_class)

    problems.guard_each(rows.tolist(), describe, lambda row: f"the references of {layout.classes[row].name}")
    layout.tables.rules[: len(mirrors), c.CLASS_EDGE] = index.nodes_at(mirrors) + 1


def _unstored_edges(index: ObjectIndex, references: References, troubles: Troubles) -> tuple[Array, Array]:
    asked = index.layout.tables.rules[: len(index.layout.classes) + 1, c.ASK_VM] != 0
    nodes = index.of_rows(asked)
    addresses, classes = index.addresses_of(nodes), map(index.layout.classes.__getitem__, index.rows[nodes].tolist())
    positions, targets, problems = references.unstored_of_many(addresses, list(classes))
    troubles.update((int(nodes[position]), list(met)) for position, met in problems.items())
    return nodes[positions], index.nodes_at(targets)


def _irregular_edges(index: ObjectIndex, references: References, troubles: Troubles) -> list[tuple[Array, Array]]:
    problems, parts = index.layout.vm.problems, []
    for node in index.irregular:
        with problems.held_back() as met, problems.guard(f"the object at {index.address(node):#x}"):
            for part in references.stored(index.address(node)):
                targets = index.nodes_at(part.targets)
                targets[: part.weak] = c.WEAK - np.where(targets < 0, node, targets)[: part.weak]
                targets = targets[part.targets != 0]
                parts.append((np.full(len(targets), node, np.int32), targets))
        troubles.setdefault(node, []).extend(met)
    return parts


def _edges(index: ObjectIndex, holders: Array, more: Array) -> Edges:
    """Count each node's edges, and then fill them in. Those from Python go last."""
    offsets, order = scratch.zeros(index.count + 1, np.uint32), np.argsort(holders, kind="stable")
    holders, more = holders[order], more[order]
    listed = index.layout.object_list
    if listed:
        _count_listed(index, listed, offsets[1:])
    else:
        index.each_word("Counting references", count_edges, index.rows, offsets)
    ends = np.flatnonzero(np.diff(holders, append=-1)) + 1
    nodes, lengths = holders[ends - 1], np.diff(ends, prepend=0)
    offsets[nodes + 1] += lengths.astype(np.uint32)
    total = accumulate(offsets)
    if total > MAX_EDGES:
        raise ShellError(f"the heap has {total:,} references; the limit is {MAX_EDGES:,}")
    edges = Edges(offsets, scratch.zeros(total, np.int32))
    if listed:
        fields = [[], *(reference_fields(each) for each in index.layout.classes.values())]
        places, weak = [[field.offset for field in own] for own in fields], [sum(map(is_weak, own)) for own in fields]
        listed.link(places, weak, _kept_classes(index), *edges)
    else:
        index.each_word("Following references", link, index.rows, edges, own=np.zeros((PENDING, 3), np.int64))
    edges.targets[np.repeat(offsets[nodes + 1] - ends, lengths) + np.arange(len(more))] = more
    return edges


def _count_listed(index: ObjectIndex, listed: ObjectList, counts: Array) -> None:
    listed.count_references(counts)
    if (keeps_class := _kept_classes(index) != c.BROKEN).any():
        for first, stop in pieces(index.count):
            counts[first:stop] += keeps_class.take(index.rows[first:stop])


def _kept_classes(index: ObjectIndex) -> Array:
    """Return, by row, the node of the Class object that each instance has an edge to, or BROKEN."""
    return (index.layout.tables.rules[: len(index.layout.classes) + 1, c.CLASS_EDGE] - 1).astype(np.int32)
