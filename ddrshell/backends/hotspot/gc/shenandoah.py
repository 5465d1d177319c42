"""The Shenandoah collector, which copies objects while Java code runs and mends the references later."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ddrshell.backends.hotspot.gc.contiguous import ForwardingCollector
from ddrshell.model.heap_shape import Space
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

REGION = "ShenandoahHeapRegion"
MAX_REGIONS = 1 << 22
COLLECTION_SET, TRASH = "collection set", "trash"
KINDS = {
    "_empty_uncommitted": None,
    "_empty_committed": "free",
    **dict.fromkeys(("_regular", "_pinned"), "regular"),
    **dict.fromkeys(("_humongous_start", "_humongous_cont", "_pinned_humongous_start"), "humongous"),
    **dict.fromkeys(("_cset", "_pinned_cset"), COLLECTION_SET),
    "_trash": TRASH,
}


class Shenandoah(ForwardingCollector):
    name = "Shenandoah"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flags.value("ShenandoahGCMode") == "generational":
            self.name = "Shenandoah (generational)"

    def spaces(self) -> Iterator[Space]:
        types, heap = self.types, self.heap.cast("ShenandoahHeap")
        kinds = {types.constant(REGION, state): kind for state, kind in KINDS.items()}
        count = bounded(heap["_num_regions"], MAX_REGIONS, "the number of regions", heap.address)
        for address in self.memory.words(heap["_regions"], count):
            with self.problems.guard("a Shenandoah region"):
                state = self.memory.u8(address + types.low_offset(REGION, "_state", 1))
                if state not in kinds:
                    raise Damaged(f"the region at {address:#x} has the unknown state {state}", address)
                if kind := kinds[state]:
                    yield self.filled_space(kind, types.view(REGION, address))

    def unwalkable(self) -> str:
        return "Shenandoah leaves dead objects whose classes may be gone among the live ones"

    def emptied(self) -> Sequence[range]:
        return [range(space.start, space.end) for space in self.spaces() if space.kind in (COLLECTION_SET, TRASH)]

    def is_copy(self, original: int, target: int) -> bool:
        """Return whether the original is in the collection set. A full collection, which plans copies, has none."""
        types, objects = self.types, self.objects()
        if not types.has(REGION, "_state"):
            return objects.class_pointer(original) == objects.class_pointer(target)
        return self._state_at(original) in self._evacuated_states

    def has_pinned(self, address: int) -> bool:
        types, states = self.types, (state for state in KINDS if state.startswith("_pinned"))
        return types.has(REGION, "_state") and self._state_at(address) in {types.constant(REGION, s) for s in states}

    def _state_at(self, address: int) -> int:
        types = self.types
        index = (address - self.reserved.start) >> (types.view(REGION)["RegionSizeBytesShift"] & 63)
        region = self.memory.u64(self.heap.cast("ShenandoahHeap")["_regions"] + index * WORD)
        return self.memory.u8(region + types.low_offset(REGION, "_state", 1))

    @cached_property
    def _evacuated_states(self) -> set[int]:
        return {self.types.constant(REGION, state) for state in ("_cset", "_pinned_cset", "_trash")}
