"""What each search for waste is given, and what it returns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.waste.holders import THE_JVM, Holders
from ddrshell.analysis.heap.waste.kinds import WasteKind
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass

NONE = -1


class Wasted(NamedTuple):
    """Objects that have one kind of waste. The last three columns are NONE where they do not apply."""

    kind: WasteKind
    nodes: Array
    saves: Array  # bytes
    holders: Array  # as `Holders` numbers them
    originals: Array | int = NONE  # the nodes of the copies that would stay
    members: Array | int = NONE
    slots: Array | int = NONE  # of a sparse collection, all; of a colliding map, those in use


class LiveHeap:
    def __init__(self, heap: HeapStages) -> None:
        self.stages, self.reach, self.index = heap, heap.reach(), heap.index()
        self.holders = Holders(self.reach)
        self.is_accounted = scratch.zeros(self.index.count, np.bool_)  # arrays that count with their owners
        self.gaps: dict[str, Sequence[WasteKind]] = {}  # sentences on what was not looked at, and for which kinds

    def instances(self, wanted: Callable[[JavaClass], bool]) -> Array:
        nodes = self.index.instances(wanted)
        return nodes.compress(self.reach.live(nodes))

    def sizes(self, nodes: Array) -> Array:
        return self.index.sizes[nodes].astype(np.int64) << c.SIZE_SHIFT

    def filled_slots(self, arrays: Array) -> Array:
        """Return how many elements of each array of references are not null."""
        offsets, rows = self.reach.graph.edges.offsets, self.index.rows[arrays]
        kept, classes = self.reach.graph.references.class_kept_by_instances, self.index.layout.classes
        has_class_edge = np.zeros(len(classes) + 1, np.bool_)
        for row in np.flatnonzero(np.bincount(rows)).tolist():
            has_class_edge[row] = bool(kept(classes[row]))
        counts: Array = offsets[arrays + 1].astype(np.int64) - offsets[arrays] - has_class_edge[rows]
        return counts

    def copies(self, kind: WasteKind, nodes: Array, groups: Array) -> tuple[Wasted, Array]:
        """Return all but one of each group of equal objects, and their positions. `groups` are below `len(nodes)`.

        The copy that stays is the JVM's, or else the one whose holder's name comes first. So the answer does not
        change when a collector moves them.
        """
        repeated = np.flatnonzero(np.bincount(groups)[groups] > 1)
        holders, groups = self.holders.of(nodes[repeated]), groups[repeated]
        best = np.full(len(nodes), np.iinfo(np.int64).max)
        np.minimum.at(best, groups, self.holders.ranks()[holders] << 32 | repeated)
        originals = best[groups] & c.U32
        goes = (originals != repeated) & (holders != THE_JVM)
        copies = nodes[repeated[goes]]
        return Wasted(kind, copies, self.sizes(copies), holders[goes], nodes[originals[goes]]), repeated[goes]
