"""The parts of the address space that hold objects."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, remembered

DESCRIPTOR = "MM_HeapRegionDescriptor"
MAX_REGIONS = 1 << 24
OBJECT_KINDS = ("ADDRESS_ORDERED", "BUMP_ALLOCATED", "SEGREGATED_")


class RegionDescriptor(NamedTuple):
    view: Struct
    kind: str  # as the VM names it
    start: int
    end: int
    holds_objects: bool


class Regions:
    """Balanced and metronome keep equal regions in a table; the other policies list a few large ones."""

    def __init__(self, extensions: Struct, problems: Problems) -> None:
        self.types, self.problems, self._heap = extensions.types, problems, extensions.follow("heap")
        self._manager = manager = extensions.follow("heapRegionManager")
        kinds = self.types.constants(f"{DESCRIPTOR}__RegionType") or self.types.constants(DESCRIPTOR)
        self._kind_names = {kind: name for name, kind in kinds.items()}
        self._object_kinds = {
            kind for name, kind in kinds.items() if name.startswith(OBJECT_KINDS) and not name.endswith("_IDLE")
        }
        self._table_start, self._shift = manager["_lowTableEdge"], manager["_regionShift"]
        self._table_count = bounded(manager["_tableRegionCount"], MAX_REGIONS, "the region count", manager.address)
        if self._table_count and self._table_count != (manager["_highTableEdge"] - self._table_start) >> self._shift:
            message = f"the table of regions counts {self._table_count:,}, which is not what lies between its edges"
            raise Damaged(message, self._manager.address_of("_tableRegionCount"))
        self._table_span = cache(lambda index: self._span(self._region_descriptor(index)))

    def contains(self, address: int) -> bool:
        position = bisect_right(self._auxiliary_spans, address, key=lambda span: span.start)
        if position and address in self._auxiliary_spans[position - 1]:
            return True
        index = (address - self._table_start) >> self._shift
        return 0 <= index < self._table_count and address in self._table_span(index)

    def table_entry(self, address: int) -> Struct | None:
        index = (address - self._table_start) >> self._shift
        return self._region_descriptor(index) if 0 <= index < self._table_count else None

    @remembered
    def committed(self) -> Sequence[RegionDescriptor]:
        """Return the committed regions in address order. Those that one large object covers count as one."""
        regions: list[RegionDescriptor] = []
        with self.problems.guard("the heap's regions"):
            for view in [*self._auxiliary(), *map(self._region_descriptor, range(self._table_count))]:
                with self.problems.guard(f"the region described at {view.address:#x}"):
                    covered = regions and regions[-1].start < view["_lowAddress"] < regions[-1].end
                    if not covered and (region := self._region(view)).kind != "RESERVED":
                        regions.append(region)
        return sorted(regions, key=lambda region: region.start)

    def _region(self, view: Struct) -> RegionDescriptor:
        kind, start, end = view["_regionType"], view["_lowAddress"], view["_highAddress"]
        if kind not in self._kind_names:
            raise Damaged(f"{kind} is no kind of region", view.address)
        if self._kind_names[kind] == "SEGREGATED_LARGE":
            end = start + (end - start) * max(view["_regionsInSpan"], 1)
        bounded(end - start, self._heap["_maximumMemorySize"], "the size of the region", view.address)
        return RegionDescriptor(view, self._kind_names[kind], start, end, kind in self._object_kinds)

    def _auxiliary(self) -> Iterator[Struct]:
        return self._manager.follow("_auxRegionDescriptorList", as_type=DESCRIPTOR).linked("_nextRegion")

    def _region_descriptor(self, index: int) -> Struct:
        first, size = self._manager["_regionTable"], self._manager["_tableDescriptorSize"]
        return self.types.view(DESCRIPTOR, first + index * size)

    @cached_property
    def _auxiliary_spans(self) -> list[range]:
        return sorted(filter(None, map(self._span, self._auxiliary())), key=lambda span: span.start)

    def _span(self, region: Struct) -> range:
        """Return where a region has objects: nowhere if it is free, or holds only the elements of an array."""
        if region["_regionType"] not in self._object_kinds:
            return range(0)
        return range(region["_lowAddress"], region["_highAddress"])
