"""ConcurrentHashMap's bins: all of them, the one for a hash code, or all at once as arrays.

Source: java/util/concurrent/ConcurrentHashMap.java, JDK 6 to 25.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ddrshell.javalib.collections.hash_maps import chained_entries
from ddrshell.javalib.collections.layout import (
    CONCURRENT,
    MAX_SIZE,
    Entries,
    Hashing,
    Instance,
    Layout,
    hash_table,
    linked,
    striped_sum,
)
from ddrshell.model.fast_path import NoFastPath
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.problems import bounded

if TYPE_CHECKING:
    from ddrshell.model.bulk import Array, BulkReader

# The head of a bin that is no plain list has a negative hash.
MOVED = -1
TREE_BIN = -2
MAX_BULK_CHAIN = 64  # A map with a longer bin is read on its own, which finds cycles.


def walk_bins(heads: "Array", firsts: "Array", null: int, visit: "Callable[[Array, Array], Array]") -> "Array":
    """Walk many bins of hash tables at once, a step at a time. Return the positions of those that are too long.

    A bin that is a tree has its nodes chained too, from its entry in `firsts`. `visit` is given the positions of the
    bins that go on and a node of each, and returns the next nodes. A node is an address, or a number in a heap's index.
    """
    import numpy as np

    bins, nodes = np.arange(len(heads)), np.where(firsts != null, firsts, heads)
    for _ in range(MAX_BULK_CHAIN):
        bins, nodes = bins[nodes != null], nodes[nodes != null]
        if not len(nodes):
            break
        nodes = visit(bins, nodes)
    return bins.compress(nodes != null)


def keys_in_bulk(reader: "BulkReader", mapping: JavaObject) -> "Array":
    """Return the addresses of its keys. While its table grows, some may come twice."""
    import numpy as np

    parts = [np.zeros(0, np.int64)]

    def visit(_: "Array", nodes: "Array") -> "Array":
        keys, following = reader.fields(nodes, "key", "next")
        parts.append(keys[keys != 0])
        return np.asarray(following)

    for table in filter(None, map(mapping.reference, ("table", "nextTable"))):
        heads = reader.elements(table)
        firsts, trees = np.zeros_like(heads), reader.having(heads, "first")
        firsts[trees] = reader.fields(heads[trees], "first")[0]
        if len(walk_bins(heads, firsts, 0, visit)):
            raise NoFastPath(f"a bin of the map at {mapping.address:#x} is too long")
    return np.concatenate(parts)


def _bin_for(table: JavaObject, code: int) -> Iterator[JavaObject]:
    """Yield the nodes among which a key with this spread hash code would be."""
    index = code % table.array_length
    return _nodes(table[index], table.array_length, index)


def _nodes(head: JavaValue, length: int, index: int) -> Iterator[JavaObject]:
    """Yield the nodes of one bin. While the table grows, a moved bin's are in two bins of the next table."""
    heads = [head]
    if isinstance(head, JavaObject) and head.expect("hash") == MOVED:
        larger = head.required("nextTable")
        bounded(index + length, larger.array_length - 1, "a bin of the next table", larger.address)
        heads = [larger[index], larger[index + length]]
    for first in heads:
        if isinstance(first, JavaObject) and first.expect("hash") == TREE_BIN:
            first = first.expect("first")
        yield from (node for node in linked(first, "next") if node.integer("hash") >= 0)


def _entries(this: Instance) -> Entries:
    if not this.has_field("table"):  # Up to JDK 7 it is several plain tables.
        for segment in this.required("segments"):
            if isinstance(segment, JavaObject):
                yield from chained_entries(segment.reference("table"))
    elif table := this.reference("table"):
        for index, head in enumerate(table):
            if head is not None:
                yield from ((node.expect("key"), node.expect("val")) for node in _nodes(head, len(table), index))


def _size(this: Instance) -> int | None:
    base = this.expect("baseCount") if this.has_field("baseCount") else None
    if not isinstance(base, int):
        return None
    total = max(striped_sum(base, this.reference("counterCells")), 0)  # A removal may be counted before its insertion.
    return bounded(total, MAX_SIZE, "the size of the map", this.address)


HASHING = Hashing("val", lambda code: (code ^ (code >> 16)) & MAX_SIZE, _bin_for)
ENTRIES = {f"{CONCURRENT}ConcurrentHashMap": Layout(_entries, _size, lags=True, hashing=HASHING, storage=hash_table())}
