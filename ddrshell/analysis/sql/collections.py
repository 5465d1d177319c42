"""The tables `collections` and `entries`, of those that are alive: garbage may be half taken apart."""

import numpy as np

from ddrshell.analysis.heap.members import Members, capacities, is_collection, sizes
from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.sql.names import TABLES
from ddrshell.analysis.sql.tables import NodeTable, Table
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled.arrays import Array


def collections(heap: Heap) -> Table:
    index, nodes = heap.index(), _live_collections(heap)
    others = {"size": lambda: _counts(sizes(index, nodes)), "capacity": lambda: _counts(capacities(index, nodes))}
    return NodeTable(heap, TABLES["collections"].split(), {"_address": nodes}, others)


def entries(heap: Heap) -> Table:
    nodes = _live_collections(heap)
    found = Members.of(heap.index(), nodes)
    objects = {"collection": nodes[found.owners], "key": found.keys, "value": found.values}
    return NodeTable(heap, TABLES["entries"].split(), objects, {"position": lambda: _counts(found.places)})


def _live_collections(heap: Heap) -> Array:
    nodes = heap.index().instances(is_collection)
    return nodes[heap.reach().live(nodes)].astype(np.intp)


def _counts(values: Array) -> Vector:
    return Vector(values, values >= 0)
