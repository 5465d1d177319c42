"""The parts of the address space that hold objects."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.layout.table import Struct
from ddrshell.problems import bounded, chain

if TYPE_CHECKING:
    from ddrshell.jvm.openj9.vm import OpenJ9

DESCRIPTOR = "MM_HeapRegionDescriptor"
MAX_REGIONS = 1 << 24
OBJECT_KINDS = ("ADDRESS_ORDERED", "BUMP_ALLOCATED", "SEGREGATED_")


class Regions:
    """Balanced and metronome keep equal regions in a table; the other policies list a few large ones."""

    def __init__(self, vm: "OpenJ9") -> None:
        self.types = vm.types
        self._manager = vm.gc_extensions.follow("heapRegionManager")
        kinds = self.types.constants(f"{DESCRIPTOR}__RegionType") or self.types.constants(DESCRIPTOR)
        self._object_kinds = {
            kind for name, kind in kinds.items() if name.startswith(OBJECT_KINDS) and not name.endswith("_IDLE")
        }
        self._table_start, self._shift = self._manager["_lowTableEdge"], self._manager["_regionShift"]
        self._table_count = bounded(
            self._manager["_tableRegionCount"], MAX_REGIONS, "the region count", self._manager.address
        )
        self._table_spans: dict[int, range] = {}

    def contains(self, address: int) -> bool:
        position = bisect_right(self._listed, address, key=lambda span: span.start)
        if position and address in self._listed[position - 1]:
            return True
        index = address - self._table_start >> self._shift
        return 0 <= index < self._table_count and address in self._table_span(index)

    def spans(self) -> Iterator[range]:
        yield from self._listed
        yield from filter(None, map(self._table_span, range(self._table_count)))

    @cached_property
    def _listed(self) -> list[range]:
        view = self.types.view
        regions = chain(self._manager["_auxRegionDescriptorList"], lambda at: view(DESCRIPTOR, at)["_nextRegion"])
        spans = (self._span(view(DESCRIPTOR, address)) for address in regions)
        return sorted(filter(None, spans), key=lambda span: span.start)

    def _table_span(self, index: int) -> range:
        if index not in self._table_spans:
            address = self._manager["_regionTable"] + index * self._manager["_tableDescriptorSize"]
            self._table_spans[index] = self._span(self.types.view(DESCRIPTOR, address))
        return self._table_spans[index]

    def _span(self, region: Struct) -> range:
        """Empty for a region that is free, or that holds only the elements of an array."""
        if region["_regionType"] not in self._object_kinds:
            return range(0)
        return range(region["_lowAddress"], region["_highAddress"])
