"""What the collectors share whose heap is one range of addresses and whose forwarding is in the mark word."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ddrshell.backends.hotspot.gc.collector import IN_MID_MOVE, Collector
from ddrshell.backends.hotspot.gc.full_gc_phase import Compaction, compaction
from ddrshell.backends.hotspot.marks import SELF_FORWARDED
from ddrshell.backends.hotspot.threads.platform import safepoint_answer, thread_addresses
from ddrshell.layout.types import Struct
from ddrshell.model.gc_cycle import GcCycle
from ddrshell.model.heap_shape import HeaderForwarding, Space, Span
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import Problem, bounded
from ddrshell.target.memory import WORD

COMPARED_BYTES = 256
IN_MID_COMPACTION = Problem(
    "the dump was taken while a full collection was compacting the heap, "
    "so an object may be counted twice or not at all",
    None,
)
PHASE_NAMES = {
    Compaction.MARKING: "marking",
    Compaction.PLANNING: "planning where objects go",
    Compaction.ADJUSTING: "adjusting references",
    Compaction.MOVING: "moving objects",
}
ADDRESS_SPACE = 1 << 57  # the most that x86-64 has


def region_range(region: Struct) -> range:
    """Return the addresses of a MemRegion."""
    size = bounded(region["_word_size"] * WORD, ADDRESS_SPACE, "the size of the memory region", region.address)
    return range(region["_start"], region["_start"] + size)


def space_range(space: Struct) -> range:
    return range(space["_bottom"], space["_end"])


class ContiguousCollector(Collector):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.heap = self.types.view("Universe").follow("_collectedHeap")
        if not self.heap:
            raise Damaged("the VM had not yet made its heap")
        self.reserved = region_range(self.heap.follow("_reserved"))

    def contains(self, address: int) -> bool:
        return address in self.reserved

    def capacity(self) -> int:
        return len(self.reserved)

    def filled_space(self, kind: str, space: Struct) -> Space:
        """Return the Space for a structure of the VM's that is filled from its bottom to its top."""
        bottom, top, end = space["_bottom"], space["_top"], space["_end"]
        if not self.reserved.start <= bottom <= top <= end <= self.reserved.stop:
            values = f"bottom {bottom:#x}, top {top:#x}, end {end:#x}"
            raise Damaged(f"the {space.type} at {space.address:#x} makes no sense: {values}", space.address)
        return Space(kind, bottom, end, top - bottom)


class Epsilon(ContiguousCollector):
    """It allocates and never collects."""

    name = "Epsilon"

    def spaces(self) -> Iterator[Space]:
        yield self.filled_space("heap", self.heap.cast("EpsilonHeap").follow("_space"))


class ForwardingCollector(ContiguousCollector):
    """A marked header holds either the address of a copy or, in a full collection, only the plan for one."""

    may_be_forwarded = True

    @abstractmethod
    def is_copy(self, original: int, target: int) -> bool:
        """Return whether the address in a marked header holds a finished copy, and not only the plan for one."""

    @cached_property
    def in_pause(self) -> bool:
        try:
            return bool(self.heap["_is_stw_gc_active", "_is_gc_active"])
        except MissingLayout:
            # A pause needs a safepoint, so only a dump that was taken at one is left in doubt.
            if all(safepoint_answer(self.types, thread) == "stopped" for thread in thread_addresses(self.types)):
                raise
            return False

    @cached_property
    def compaction(self) -> Compaction | None:
        return compaction(self.target, self.contains) if self.in_pause else None

    def has_reached(self, phase: Compaction) -> bool:
        return self.compaction is not None and self.compaction >= phase

    @cached_property
    def is_unsettled(self) -> bool:
        return self.has_reached(Compaction.ADJUSTING)

    def cycle(self) -> GcCycle | None:
        if self.compaction is not None:
            return GcCycle("full collection", PHASE_NAMES.get(self.compaction), self.is_unsettled)
        return GcCycle("pause of the collector", None, moving=True) if self.in_pause else None

    @abstractmethod
    def emptied(self) -> Sequence[range]:
        """Return the ranges that are being evacuated, where a marked header may hold the address of a copy."""

    def forwarding(self) -> HeaderForwarding | None:
        self.warn_if_unsettled()
        marks, sources = self.objects().marks, self.emptied()
        mask = marks.lock_mask | SELF_FORWARDED
        return HeaderForwarding(mask, marks.marked_value, sources) if sources else None

    def may_be_original(self, address: int) -> bool:
        return self.may_be_forwarded and address in self.reserved

    def resolve(self, word: int) -> int:
        if not self.may_be_original(word):
            return word
        self.warn_if_unsettled()
        marks = self.objects().marks
        try:
            mark = self.memory.u64(word)
        except Damaged:
            return word  # The reference is valid for all we know; whoever reads the object meets the fault.
        target = marks.pointer(mark)
        if not marks.is_marked(mark) or target in (0, word) or mark & SELF_FORWARDED:
            return word
        if target in self.reserved and self.compaction is not Compaction.PLANNING and self.is_copy(word, target):
            return target
        if self.compaction not in (Compaction.MARKING, Compaction.PLANNING):
            self.warn(IN_MID_MOVE)
        return word


class PausingCollector(ForwardingCollector):
    """Moves objects only while Java code is stopped, so a true copy has the primitive values of its original."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.may_be_forwarded = self.in_pause

    @abstractmethod
    def evacuates(self, original: int, target: int) -> bool:
        """Return whether a copying collection could move an object between these places."""

    def unwalkable(self) -> str | None:
        if self.in_pause and self.compaction is None:
            return "the dump was taken in a pause of the collector, when objects may be half copied"
        if self.has_reached(Compaction.PLANNING) and self.objects().compact_headers:
            return "the dump was taken in a full collection, which writes over the headers of dead objects"
        return None

    def spans(self, spaces: Sequence[Space]) -> Iterator[Span]:
        if self.has_reached(Compaction.MOVING):
            self.warn(IN_MID_COMPACTION)
        return self.filled_spans(spaces)

    def filled_spans(self, spaces: Sequence[Space]) -> Iterator[Span]:
        return super().spans(spaces)

    def emptied(self) -> Sequence[range]:
        return [self.reserved] if self.in_pause and self.compaction is None else []

    def is_copy(self, original: int, target: int) -> bool:
        with suppress(Damaged):
            if self.evacuates(original, target) and self._has_same_primitives(original, target):
                self.originals[target] = original
                return True
        return False

    def _has_same_primitives(self, original: int, target: int) -> bool:
        objects, read = self.objects(), self.memory.read
        if self.may_be_original(target) and objects.marks.is_marked(self.memory.u64(target)):
            return False
        # A compact header gives up its class to the address of the copy.
        if not objects.compact_headers and objects.class_pointer(original) != objects.class_pointer(target):
            return False
        return all(read(original + at, size) == read(target + at, size) for at, size in self._primitive_parts(target))

    def _primitive_parts(self, address: int) -> Iterator[tuple[int, int]]:
        objects = self.objects()
        java_class = objects.class_of(address)
        for field in java_class.instance_fields:
            if not field.is_reference and not field.hidden:
                yield field.offset, PRIMITIVE_SIZES.get(field.signature, 0)
        if java_class.element_signature in PRIMITIVE_SIZES:
            yield objects.header_size, 4
            yield java_class.array_base, min(objects.length_of(address) * java_class.element_size, COMPARED_BYTES)
