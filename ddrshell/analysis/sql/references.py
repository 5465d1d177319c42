"""The table `refs`: each field, element and static that refers to an object."""

from collections.abc import Iterator

import numpy as np

from ddrshell.analysis.heap.description import reference_fields
from ddrshell.analysis.heap.fields import array_lengths, elements, references_at
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strings import PIECE
from ddrshell.analysis.sql.names import TABLES
from ddrshell.analysis.sql.tables import SqlTable
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.bulk import enumerate_items
from ddrshell.model.services import Service
from ddrshell.plumbing.progress import progress

ROW_BYTES = 40
Part = tuple[Array, Array, Array]  # sources, targets, and labels: a name's number, or an index's complement


def refs(heap: HeapStages) -> SqlTable:
    most = len(heap.reach().graph.edges.targets)  # Finding what is alive also reports its broken references.
    scratch.require_room(most * ROW_BYTES, f"a table of {most:,} references")
    if not heap.vm.has(Service.FIELDS):
        return _unnamed_refs(heap)
    names, weak = _field_names(heap)
    whole = [scratch.zeros(most, np.int32) for _ in range(3)]
    count = 0
    for part in _reference_batches(heap, names):
        valid = np.flatnonzero(part[1] >= 0)
        if count + len(valid) > len(whole[0]):  # The graph's edges are only an estimate of the fields.
            whole = [np.concatenate([column, np.zeros(count // 8 + len(valid), np.int32)]) for column in whole]
        for ours, theirs in zip(whole, part, strict=True):
            ours[count : count + len(valid)] = theirs[valid]
        count += len(valid)
    sources, targets, labels = (column[:count] for column in whole)
    others = {
        "field": lambda: Vector(labels, labels >= 0, words=names),
        "position": lambda: Vector(~labels, labels < 0),
        "weak": lambda: Vector(np.isin(labels, weak)),
    }
    return SqlTable(heap, TABLES["refs"].split(), count, {"source": sources, "target": targets}.get, others)


def _unnamed_refs(heap: HeapStages) -> SqlTable:
    """Return the graph's edges, for a dump that does not say in which field or element a reference is."""
    offsets, edges = heap.graph().edges
    sources = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
    is_sound = (edges != c.BROKEN) & (edges != c.WEAK - sources)
    sources, edges = sources[is_sound], edges[is_sound]
    nothing = np.zeros(len(edges), np.int32), np.zeros(len(edges), np.bool_)
    others = {
        "field": lambda: Vector(*nothing, words=[""]),
        "position": lambda: Vector(*nothing),
        "weak": lambda: Vector(edges < 0),
    }
    nodes = {"source": sources, "target": np.where(edges < 0, c.WEAK - edges, edges)}
    table = SqlTable(heap, TABLES["refs"].split(), len(edges), nodes.get, others)
    table.remarks.append("In refs, field and position are NULL and weak is inferred, as the dump records none of them.")
    return table


def _field_names(heap: HeapStages) -> tuple[list[str], list[int]]:
    """Return the names of reference fields in the order of the kernels' offsets, and the numbers of the weak ones."""
    layout = heap.layout()
    firsts, counts, weak = layout.tables.rules[: len(layout.classes) + 1, c.FIRST_FIELD : c.WEAK_FIELDS + 1].T
    names = [""] * int((firsts + counts).max())
    for row in np.flatnonzero(counts).tolist():
        names[firsts[row] : firsts[row] + counts[row]] = [field.name for field in reference_fields(layout.classes[row])]
    rows, places = enumerate_items(weak)
    return names, (firsts[rows] + places).tolist()


def _reference_batches(heap: HeapStages, names: list[str]) -> Iterator[Part]:
    index, tables = heap.index(), heap.layout().tables
    rules = tables.rules[: len(index.layout.classes) + 1]
    with progress("Listing references", index.count) as show:
        for first, stop in pieces(index.count, PIECE):
            rows = index.rows[first:stop]
            holders, places = enumerate_items(rules[:, c.FIELDS][rows])
            numbers = rules[:, c.FIRST_FIELD][rows][holders] + places
            slots = index.addresses[first:stop][holders] + tables.field_offsets[numbers]
            _, positions, targets = references_at(index, slots)
            yield holders[positions] + first, targets, numbers[positions]
            arrays = np.flatnonzero(rules[:, c.HAS_ELEMENTS][rows]) + first
            holders, places = enumerate_items(array_lengths(index, arrays).clip(0))
            for _, positions, targets in elements(index, arrays[holders], places):
                yield arrays[holders[positions]], targets, ~places[positions]
            show(stop)
    for node in index.of_rows(rules[:, c.ASK_VM] != 0).tolist():
        held = heap.references().unstored(index.address(node)).references
        labels = np.arange(len(names), len(names) + len(held))
        names += [reference.label for reference in held]
        yield np.full(len(held), node), index.nodes_at([reference.object for reference in held]), labels
