"""The heap's objects as arrays. An object's node is its place in address order."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ddrshell.analysis.heap.census import Census
from ddrshell.analysis.heap.description import HeapLayout
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import find_nodes
from ddrshell.analysis.heap.kernels.indexing import count_by_class, list_addresses, list_objects, nodes_of_rows
from ddrshell.analysis.heap.references import address_array
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import PIECE, in_parallel, pieces, positions_where
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import MAX_OBJECTS
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged, ShellError

WORDS_AT_ONCE = 1 << 15  # of the bitmap: 16 MiB of the heap
INDEX_BYTES = 8  # for each object
FEW_ADDRESSES = 1 / 200  # of all objects: as long as it takes to list every address


class ObjectIndex:
    ARRAYS = ("starts", "ranks", "rows", "sizes")

    def __init__(self, layout: HeapLayout, starts: Array, ranks: Array, rows: Array, sizes: Array) -> None:
        self.layout, self.count = layout, int(ranks[-1])
        self.starts, self.ranks = starts, ranks  # a bit for each object; how many come before each word of them
        self.rows, self.sizes = rows, sizes  # of `layout.classes`; shifted by SIZE_SHIFT
        # The kernels cannot read these: split and off-heap arrays, and objects that the core holds in pieces.
        self.irregular: list[int] = []
        self._areas = layout.tables.areas[:, [c.FIRST_BIT, c.START]].T.tolist()
        self._single_addresses = int(self.count * FEW_ADDRESSES)

    @classmethod
    def of(cls, layout: HeapLayout, census: Census) -> "ObjectIndex":
        ranks = scratch.zeros(layout.bitmap_words + 1, np.int64)
        np.bitwise_count(census.starts.view(np.uint64), out=ranks[1:])
        count = int(np.cumsum(ranks, out=ranks)[-1])
        if count > MAX_OBJECTS:
            raise ShellError(f"the heap has {count:,} objects; the limit is {MAX_OBJECTS:,}")
        scratch.require_room(count * INDEX_BYTES, f"an index of {count:,} objects")
        index = cls(layout, census.starts, ranks, scratch.zeros(count, np.int32), scratch.zeros(count, np.uint32))
        index.each_word("Listing objects", list_objects, index.rows, index.sizes)
        index.irregular = index.select(lambda part: index.sizes[part] == 0).tolist()
        for node in index.irregular:
            with layout.vm.problems.guard("the heap walk"):
                index.rows[node] = layout.learn(index.address(node))
                index.sizes[node] = layout.irregular_size(index.address(node)) >> c.SIZE_SHIFT
        return index

    def each_word(self, title: str, loop: Callable[..., None], *arrays: object, own: Array | None = None) -> None:
        """Run a kernel over all words of the bitmap. Each call gets a copy of `own` to work in."""

        def run(piece: tuple[int, int], control: Array) -> None:
            loop(self.layout.tables, *piece, self.starts, self.ranks, *arrays, *([] if own is None else [own.copy()]))
            control[DONE] += piece[1] - piece[0]

        in_parallel(title, len(self.starts), run, pieces(len(self.starts), WORDS_AT_ONCE))

    @cached_property
    def addresses(self) -> Array:
        """Return each node's address. This doubles the size of the index, so it is only for work on many objects."""
        addresses = scratch.zeros(self.count, np.int64)
        self.each_word("Listing addresses", list_addresses, addresses)
        self._single_addresses = 0
        return addresses

    def address(self, node: int) -> int:
        if self._single_addresses <= 0:
            return int(self.addresses[node])
        self._single_addresses -= 1
        word = int(self.ranks.searchsorted(node, "right")) - 1
        bits, (first_bits, starts) = self.starts.item(word), self._areas
        for _ in range(int(node) - self.ranks.item(word)):
            bits &= bits - 1
        area = bisect_right(first_bits, word << 6) - 1
        return int(starts[area] + 8 * ((word << 6) + (bits & -bits).bit_length() - 1 - first_bits[area]))

    def addresses_of(self, nodes: Array) -> list[int]:
        if len(nodes) > self._single_addresses:
            return list(self.addresses[nodes].tolist())
        return list(map(self.address, nodes.tolist()))

    def size(self, node: int) -> int:
        return int(self.sizes[node]) << c.SIZE_SHIFT

    def size_of_all(self, nodes: Array | slice) -> int:
        return int(self.sizes[nodes].sum(dtype=np.int64)) << c.SIZE_SHIFT

    def object(self, node: int) -> JavaObject:
        obj = JavaObject(self.layout.vm.objects, self.address(node))
        if known := self.layout.classes.get(self.rows.item(node)):
            obj.java_class = known
        return obj

    def nodes_at(self, addresses: Sequence[int] | Array) -> Array:
        """Return the node at each address, or BROKEN where no object starts."""
        if isinstance(addresses, np.ndarray):
            wanted = np.ascontiguousarray(addresses, np.int64)
        else:
            wanted = address_array(addresses)
        nodes = np.zeros(len(wanted), np.int32)
        find_nodes(self.layout.tables, self.starts, self.ranks, wanted, nodes)
        return nodes

    def node_at(self, address: int) -> int | None:
        node = int(self.nodes_at([address])[0])
        return None if node < 0 else node

    def node_around(self, address: int) -> int | None:
        """Return the node of the object that has this address among its own bytes."""
        node = bisect_right(range(self.count), address, key=self.address) - 1
        try:
            inside = node >= 0 and address < self.address(node) + self.layout.shape.extent_of(self.address(node))
        except Damaged:
            return None
        return node if inside else None

    def select(self, test: Callable[[slice], Array]) -> Array:
        """Return the nodes that pass a test, which gets a slice of them at a time."""
        return positions_where(test, pieces(self.count))

    def instances(self, wanted: Callable[[JavaClass], bool]) -> Array:
        return self.of_rows(self.layout.by_class(wanted, np.bool_))

    def of_rows(self, chosen: Array) -> Array:
        """Return the nodes for whose rows `chosen` is true."""
        if not chosen.any():
            return np.zeros(0, np.int32)
        nodes = np.zeros(PIECE, np.int32)
        if (count := nodes_of_rows(self.rows, chosen, nodes)) > len(nodes):
            nodes_of_rows(self.rows, chosen, nodes := scratch.zeros(count, np.int32))
        return nodes[:count]

    def counts(self, chosen: Array) -> Array:
        """Return objects and bytes by row, of the nodes for which `chosen` is true."""
        counts = np.zeros((len(self.layout.classes) + 1, 2), np.int64)
        count_by_class(self.rows, self.sizes, chosen.view(np.uint8), counts)
        return counts
