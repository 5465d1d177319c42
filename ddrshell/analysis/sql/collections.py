"""The tables `collections` and `entries`, of those that are alive: garbage may be half taken apart."""

import numpy as np

from ddrshell.analysis.heap.field_paths import has_members
from ddrshell.analysis.heap.fields import positions_of
from ddrshell.analysis.heap.members import (
    Members,
    capacities,
    described,
    has_trait,
    is_collection,
    sizes,
    without_pieces,
)
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.sql.names import TABLES
from ddrshell.analysis.sql.tables import SqlTable
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import size_of, standard_class
from ddrshell.javalib.collections.layout import Trait
from ddrshell.model.classes import JavaClass
from ddrshell.model.services import Service


def collections(heap: HeapStages) -> SqlTable:
    heap.vm.require(Service.FIELDS)
    index, nodes = heap.index(), _live_collections(heap)

    def size() -> Vector:
        counts = sizes(index, nodes)
        for node in (unknown := nodes[counts < 0]).tolist():
            with heap.problems.guard(f"the collection at {index.address(node):#x}"):
                size_of(index.object(node))  # If damage is the cause, this reports it.
        if len(unknown):
            table.remarks.append(f"size is unknown, and so NULL, for {described(index, unknown)}.")
        return _counts(counts)

    others = {"size": size, "capacity": lambda: _counts(capacities(index, nodes))}
    table = SqlTable(heap, TABLES["collections"].split(), len(nodes), {"_address": nodes}.get, others)
    if len(unread := _unsupported_collections(heap)):
        table.remarks.append(f"The table collections lacks {described(index, unread)}, for which there is no reader.")
    return table


def entries(heap: HeapStages) -> SqlTable:
    heap.vm.require(Service.FIELDS)
    index, nodes = heap.index(), _live_collections(heap)
    members = Members.of(index, nodes)
    objects = {"collection": nodes[members.owners], "key": members.keys, "value": members.values}
    others = {"position": lambda: _counts(members.places)}
    table = SqlTable(heap, TABLES["entries"].split(), len(members.keys), objects.get, others)
    doubtful = np.delete(nodes, members.owners)
    if len(unread := np.concatenate([_unsupported_collections(heap), doubtful[sizes(index, doubtful) < 0]])):
        table.remarks.append(
            f"The table entries lacks the members of {described(index, unread)}, for which there is no reader."
        )
    if len(unboxed := nodes[positions_of(index, nodes, lambda each: has_trait(each, Trait.PRIMITIVES))]):
        table.remarks.append(f"In entries, the primitives that are in {described(index, unboxed)} are NULL.")
    return table


def _live_collections(heap: HeapStages) -> Array:
    return without_pieces(heap.index(), _live(heap, heap.index().instances(is_collection)))


def _live(heap: HeapStages, nodes: Array) -> Array:
    return nodes[heap.reach().live(nodes)].astype(np.intp)


def _unsupported_collections(heap: HeapStages) -> Array:
    def has_none(java_class: JavaClass) -> bool:
        return not java_class.is_array and has_members(java_class) and not standard_class(java_class)

    return _live(heap, heap.index().instances(has_none))


def _counts(values: Array) -> Vector:
    return Vector(values, values >= 0)
