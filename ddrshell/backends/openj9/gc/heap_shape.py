"""OpenJ9's heap, described for the kernels. No real dump has had one of metronome's large objects."""

from collections.abc import Sequence
from functools import cached_property

from ddrshell.backends.openj9.gc.allocation_buffers import unused_buffers
from ddrshell.backends.openj9.gc.object_model import MIN_OBJECT_SIZE
from ddrshell.backends.openj9.gc.regions import RegionDescriptor
from ddrshell.backends.openj9.gc.spaces import Spaces, allocated_end
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.structures import Lazy, gc_extensions
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import (
    FreeRule,
    HeaderFormat,
    HeaderForwarding,
    HeapShape,
    MarkMap,
    ReferenceFormat,
    SizeRule,
    Space,
    Span,
)
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, remembered
from ddrshell.target.memory import WORD

MAX_MARK_SHIFT = 6


class OpenJ9HeapShape(HeapShape):
    def __init__(self, objects: OpenJ9Objects, threads: Lazy[Threads], problems: Problems) -> None:
        self.objects, self._threads, self.problems, self.types = objects, threads, problems, objects.types
        self._extensions, self._spaces = gc_extensions(objects.java_vm), Spaces(objects, threads, problems)

    @remembered
    def spaces(self) -> Sequence[Space]:
        return list(self._spaces.all())

    def capacity(self) -> int | None:
        return self.problems.attempt("the heap's limit", lambda: self._extensions["memoryMax"])

    def unwalkable(self) -> str | None:
        return "a collection was copying objects when the dump was taken" if self._forwarding() else None

    @remembered
    def spans(self) -> Sequence[Span]:
        buffers = unused_buffers(self._extensions, self.objects.regions, self._threads(), self.problems)
        spans: list[Span] = []
        empty = {space.start for space in self.spaces() if space.used == 0}
        for region in self.objects.regions.committed():
            if region.holds_objects and region.start not in empty:
                with self.problems.guard(f"the objects in the region at {region.start:#x}"):
                    spans.extend(self._span(region).without(buffers))
        return spans

    def header_format(self) -> HeaderFormat:
        objects, size = self.objects, self.objects.reference_size
        return HeaderFormat(
            class_offset=0,
            class_size=size,
            class_shift=0,
            class_mask=objects.class_mask & ((1 << (8 * size)) - 1),
            alignment=objects.alignment,
            min_size=objects.consumed(MIN_OBJECT_SIZE),
            hash_flag=objects.moved,
            split_count_offset=objects.arrays.split_length_offset,
            split_header=objects.arrays.split_header,
        )

    def reference_format(self) -> ReferenceFormat:
        return ReferenceFormat(self.objects.reference_size, shift=self.objects.shift, forwarding=self._forwarding())

    def size_rule(self, java_class: JavaClass) -> SizeRule:
        own = self.objects.class_at(java_class.address)
        if not own.is_array:
            return SizeRule(own.unaligned_size, hash_offset=own.view["backfillOffset"])
        arrays, scale = self.objects.arrays, self.objects.element_size(own)
        return SizeRule(arrays.header, arrays.length_offset, scale, largest_count=arrays.longest_inline(scale))

    def extent_of(self, address: int) -> int:
        return self.objects.extent_of(address)

    @remembered
    def _forwarding(self) -> HeaderForwarding | None:
        with self.problems.guard("the state of the collector"):
            if self._spaces.is_compacting():
                self.problems.report("a collection was compacting the heap, so objects and references may be torn")
            if sources := self._spaces.evacuated():
                return HeaderForwarding(self.objects.forwarding_tags, self.objects.forwarded, sources)
        return None

    def _span(self, region: RegionDescriptor) -> Span:
        start, size = region.start, region.end - region.start
        if region.kind.endswith("_MARKED"):
            return Span(start, region.end, marks=self._marks)
        if region.kind == "SEGREGATED_LARGE":
            return Span(start, region.end, min_extent=size)
        if region.kind == "SEGREGATED_SMALL":
            cell = self._cell_size(region)
            return Span(start, start + size // cell * cell, self._holes(cell), cell)
        return Span(start, allocated_end(region), self._holes(WORD))

    def _cell_size(self, region: RegionDescriptor) -> int:
        view = region.view.cast("MM_HeapRegionDescriptorSegregated")
        sizes = view.follow("_segregatedSizeClasses").address_of("smallCellSizes")
        cell = self.objects.memory.u64(sizes + WORD * view["_sizeClass"])
        if cell % WORD or not MIN_OBJECT_SIZE <= cell <= region.end - region.start:
            raise Damaged(f"its cells cannot be {cell:,} bytes long", view.address)
        return cell

    def _holes(self, smallest: int) -> tuple[FreeRule, ...]:
        """Return the rules that tell free memory. A hole of the smallest size has no room to state it."""
        names = ("OBJ_HEAP_HOLE_MASK", "MULTI_SLOT_HOLE", "SINGLE_SLOT_HOLE")
        mask, long, short = (self.types.constant("J9Consts", f"J9_GC_{name}") for name in names)
        size_offset = self.types.offset("MM_HeapLinkedFreeHeader", "_size")
        tag = self.objects.memory.order.low_part(4, of=self.objects.reference_size)
        return FreeRule(tag, mask, long, size_offset=size_offset), FreeRule(tag, mask, short, fixed_size=smallest)

    @cached_property
    def _marks(self) -> MarkMap:
        """Return the mark map, as balanced leaves what lies between the objects of an old region as it was."""
        marks = self._extensions.follow("previousMarkMap")
        shift = bounded(marks["_heapMapBitShift"], MAX_MARK_SHIFT, "the shift of the mark map", marks.address)
        return MarkMap(marks["_heapMapBits"], marks["_heapBase"], shift)
