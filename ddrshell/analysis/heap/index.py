"""The heap's objects as arrays. An object's node is its place in address order."""

from collections.abc import Callable, Sequence

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.census import Census
from ddrshell.analysis.heap.description import HeapLayout
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import find_nodes
from ddrshell.analysis.heap.kernels.indexing import count_by_class, list_objects
from ddrshell.analysis.heap.references import address_array
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.errors import Damaged, ShellError
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject

MAX_OBJECTS = (1 << 31) - 3


class ObjectIndex:
    def __init__(self, layout: HeapLayout, census: Census) -> None:
        self.layout, self.starts = layout, census.starts
        self.ranks = scratch.zeros(layout.bitmap_words + 1, np.int64)
        np.bitwise_count(self.starts.view(np.uint64), out=self.ranks[1:])
        np.cumsum(self.ranks, out=self.ranks)
        self.count = int(self.ranks[-1])
        if self.count > MAX_OBJECTS:
            raise ShellError(f"the heap has {self.count:,} objects; the limit is {MAX_OBJECTS:,}")
        self.addresses = scratch.zeros(self.count, np.int64)
        self.rows = scratch.zeros(self.count, np.int32)  # of `layout.classes`
        self.sizes = scratch.zeros(self.count, np.uint32)  # shifted by SIZE_SHIFT
        in_parallel("Listing objects", layout.bitmap_words, self._list, pieces(layout.bitmap_words, 1 << 16))
        # The kernels cannot read these: split and off-heap arrays, and objects that the core holds in pieces.
        self.irregular: list[int] = self.select(lambda part: self.sizes[part] == 0).tolist()
        for node in self.irregular:
            with layout.vm.problems.guard("the heap walk"):
                self.rows[node] = layout.learn(self.address(node))
                self.sizes[node] = layout.irregular_size(self.address(node)) >> c.SIZE_SHIFT

    def address(self, node: int) -> int:
        return int(self.addresses[node])

    def size(self, node: int) -> int:
        return int(self.sizes[node]) << c.SIZE_SHIFT

    def size_of_all(self, nodes: Array) -> int:
        return int(self.sizes[nodes].sum(dtype=np.int64)) << c.SIZE_SHIFT

    def object(self, node: int) -> JavaObject:
        found = JavaObject(self.layout.vm.objects, self.address(node))
        if known := self.layout.classes.get(self.rows.item(node)):
            found.java_class = known
        return found

    def nodes_at(self, addresses: Sequence[int] | Array) -> Array:
        """BROKEN where no object starts."""
        wanted = addresses if isinstance(addresses, np.ndarray) else address_array(addresses)
        nodes = np.zeros(len(wanted), np.int32)
        find_nodes(self.layout.tables, self.starts, self.ranks, wanted, nodes)
        return nodes

    def node_at(self, address: int) -> int | None:
        node = int(self.nodes_at([address])[0])
        return None if node < 0 else node

    def node_around(self, address: int) -> int | None:
        """The object that has this address among its own bytes."""
        node = int(np.searchsorted(self.addresses, min(address, 1 << 62), "right")) - 1
        try:
            inside = node >= 0 and address < self.address(node) + self.layout.shape.extent_of(self.address(node))
        except Damaged:
            return None
        return node if inside else None

    def select(self, test: Callable[[slice], Array]) -> Array:
        """The nodes that pass. The test gets a piece at a time, so that its temporary arrays stay small."""
        found = [np.flatnonzero(test(slice(*piece))).astype(np.int32) + piece[0] for piece in pieces(self.count)]
        return np.concatenate([np.zeros(0, np.int32), *found])

    def instances(self, wanted: Callable[[JavaClass], bool]) -> Array:
        chosen = self.layout.by_class(wanted, np.bool_)
        return self.select(lambda part: chosen[self.rows[part]])

    def counts(self, chosen: Array) -> Array:
        """Objects and bytes by row, of the nodes for which `chosen` is true."""
        counts = np.zeros((len(self.layout.classes) + 1, 2), np.int64)
        count_by_class(self.rows, self.sizes, chosen, counts)
        return counts

    def _list(self, piece: tuple[int, int], control: Array) -> None:
        list_objects(self.layout.tables, *piece, self.starts, self.ranks, self.addresses, self.rows, self.sizes)
        control[DONE] += piece[1] - piece[0]
