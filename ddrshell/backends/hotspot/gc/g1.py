"""The G1 collector."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.gc import g1_private
from ddrshell.backends.hotspot.gc.contiguous import PausingCollector
from ddrshell.backends.hotspot.gc.full_gc_phase import Compaction
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import HeaderForwarding, MarkMap, Space, Span
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problem, bounded, remembered
from ddrshell.target.memory import WORD

MAX_REGIONS = 1 << 22
SHORTENED_COPIES = Problem(
    "the dump was taken while G1 was in a pause, when it shortens the long arrays that it is copying, "
    "so their last elements may be missed",
    None,
)
# A tag has the first kind whose bits it has all of.
KINDS = {
    "ArchiveMask": "archive",
    "HumongousMask": "humongous",
    "OldMask": "old",
    "SurvTag": "survivor",
    "EdenTag": "eden",
}


class HeapRegion(NamedTuple):
    record: Struct
    space: Space
    continues: bool  # whether it holds more of the humongous object that the region before it holds


class G1(PausingCollector):
    name = "G1"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.heap = self.heap.cast("G1CollectedHeap")

    @cached_property
    def _region_type(self) -> str:
        return "G1HeapRegion" if self.types.has("G1HeapRegion") else "HeapRegion"

    @cached_property
    def region_shift(self) -> int:
        return self.types.view(self._region_type)["LogOfHRGrainBytes"] & 63

    def evacuates(self, original: int, target: int) -> bool:
        return (original >> self.region_shift) != (target >> self.region_shift)

    def forwarding(self) -> HeaderForwarding | None:
        forwarding = super().forwarding()
        if forwarding and self.types.release <= g1_private.LAST_WITH_SHORTENED_COPIES:
            self.warn(SHORTENED_COPIES)
        return forwarding

    def spaces(self) -> Iterator[Space]:
        """Return the committed regions. The record of a region outlasts its memory."""
        spaces = {(space.start - self.reserved.start) >> self.region_shift: space for _, space, _ in self._regions()}
        in_use = sum(1 << index for index, space in spaces.items() if space.kind != "free")
        committed = g1_private.committed_regions(self.heap.follow("_hrm"), len(self._table), in_use)
        if committed is None:
            self.problems.report("G1's map of committed regions was not found, so too many may count as free")
        return (space for index, space in spaces.items() if committed is None or (committed >> index) & 1)

    def has_pinned(self, address: int) -> bool:
        if not self.types.has(self._region_type, "_pinned_object_count"):
            return False
        index = (address - self.reserved.start) >> self.region_shift
        record = self._table[bounded(index, len(self._table) - 1, "the region of the object", address)]
        # The count is below zero while one thread has reported an unpinning and another not yet the pinning.
        return 0 < self.types.view(self._region_type, record)["_pinned_object_count"] < 1 << 63

    def unwalkable(self) -> str | None:
        if reason := super().unwalkable():
            return reason
        if self.in_pause and self.compaction == Compaction.MARKING:
            return "the dump was taken while a full collection was filling the mark bitmap"
        with self.problems.held_back():
            has_bitmap = self._marked_parts() is not None
        return None if has_bitmap else "G1's mark bitmap, which tells objects from dead remains, was not found"

    def filled_spans(self, spaces: Sequence[Space]) -> Iterator[Span]:
        marked = self._marked_parts() or {}
        spans: list[Span] = []
        for _, (kind, start, _, used), continues in self._regions():
            top = start + (used or 0)
            if continues and spans and spans[-1].end == start:
                spans[-1] = spans[-1]._replace(end=self._end_of_humongous(spans[-1].start, start, top))
            elif used and not continues and kind != "free":
                if start in marked:
                    spans.append(marked[start])
                spans.append(Span(marked[start].end if start in marked else start, top))
        return iter(spans)

    def _end_of_humongous(self, address: int, bottom: int, top: int) -> int:
        """Return where a humongous object ends in a later region. The VM's own counts leave out the filler after it."""
        try:
            end = address + self.objects().size_of(address)
        except Damaged:
            return top  # The walk meets the same damage, and reports it.
        return end if bottom < end < top else top

    @remembered
    def _marked_parts(self) -> dict[int, Span] | None:
        """Return the first part of each old region, where dead objects may have lost their classes; None if unknown."""
        old = [region.record for region in self._regions() if region.space.kind == "old"]
        if not old:
            return {}
        limits = g1_private.marked_parts(old, self._tag_offset + -self._tag_offset % WORD, self.types.release)
        if limits is None:
            return None
        parts = {start: Span(start, end, marks=self._mark_map) for start, end in limits.items() if start < end}
        return parts if not parts or g1_private.has_marks(self.memory, parts.values()) else None

    @cached_property
    def _mark_map(self) -> MarkMap | None:
        shift = self.objects().alignment.bit_length() - 1
        return g1_private.mark_map(self.heap, self.reserved, shift, self.types.release)

    @cached_property
    def _table(self) -> Sequence[int]:
        table = self.heap.follow("_hrm").follow("_regions")
        length = bounded(table["_length"], MAX_REGIONS, "the number of regions", table.address)
        if (length << self.region_shift) != (size := self.reserved.stop - self.reserved.start):
            regions = f"{length:,} regions of {1 << self.region_shift:,} bytes"
            raise Damaged(f"G1's table at {table.address:#x} has {regions}, for a heap of {size:,}", table.address)
        return self.memory.words(table["_base"], length)

    @remembered
    def _regions(self) -> list[HeapRegion]:
        regions = []
        for index, address in enumerate(self._table):
            if address:
                with self.problems.guard(f"G1 region {index}"):
                    regions.append(self._region(index, self.types.view(self._region_type, address)))
        return regions

    def _region(self, index: int, record: Struct) -> HeapRegion:
        start = self.reserved.start + (index << self.region_shift)
        end = start + (1 << self.region_shift)
        tag, bottom, top = self.memory.u32(record.address + self._tag_offset), record["_bottom"], record["_top"]
        kind, continues = self._meaning(tag)
        if kind == "humongous":
            top = min(top, end)  # In JDK 8 the first region of an object stretches over the others.
        if kind is None or not start == bottom <= top <= end <= self.reserved.stop:
            values = f"tag {tag:#x}, bottom {bottom:#x}, top {top:#x}"
            raise Damaged(f"its record at {record.address:#x} makes no sense: {values}", record.address)
        return HeapRegion(record, Space(kind, start, end, 0 if kind == "free" else top - start), continues)

    @remembered
    def _meaning(self, tag: int) -> tuple[str | None, bool]:
        """Return a region's kind, and whether it continues a humongous object."""
        if self.types.release == 8:
            return g1_private.TAGS_OF_8.get(tag), tag == g1_private.CONTINUES_HUMONGOUS_OF_8
        known = self.types.constants(f"{self._region_type}Type")
        names = (name for name in KINDS if name in known or name != "ArchiveMask")  # JDK 21 has no such regions.
        kinds = (KINDS[name] for name in names if (tag & known[name]) == known[name])
        return "free" if tag == known["FreeTag"] else next(kinds, None), tag == known["ContinuesHumongousTag"]

    @cached_property
    def _tag_offset(self) -> int:
        types, name = self.types, self._region_type
        if types.has(name, "_type"):
            return types.offset(name, "_type") + types.offset(f"{name}Type", "_tag")
        index = max(index for index, address in enumerate(self._table) if address)
        end = self.reserved.start + ((index + 1) << self.region_shift)
        return g1_private.tag_offset(types.view(name, self._table[index]), index, end)
