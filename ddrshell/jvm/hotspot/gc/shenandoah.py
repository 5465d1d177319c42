"""The Shenandoah collector, which copies objects while Java code runs and mends the references later."""

from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.jvm.hotspot.gc.contiguous import WORD, ForwardingCollector

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot

REGION = "ShenandoahHeapRegion"


class Shenandoah(ForwardingCollector):
    name = "Shenandoah"

    def __init__(self, vm: "HotSpot") -> None:
        super().__init__(vm)
        if vm.flag("ShenandoahGCMode") == "generational":
            self.name = "Shenandoah (generational)"

    def is_copy(self, original: int, target: int) -> bool:
        """Copies come out of the collection set. A full collection, which only plans them, has none."""
        types, objects = self.vm.types, self.vm.objects
        if not types.has(REGION, "_state"):
            return objects.class_pointer(original) == objects.class_pointer(target)
        index = original - self.reserved.start >> (types.view(REGION)["RegionSizeBytesShift"] & 63)
        region = self.vm.memory.u64(self.heap.cast("ShenandoahHeap")["_regions"] + index * WORD)
        return self.vm.memory.u8(region + types.offset(REGION, "_state")) in self._evacuated_states

    @cached_property
    def _evacuated_states(self) -> set[int]:
        return {self.vm.types.constant(REGION, state) for state in ("_cset", "_pinned_cset", "_trash")}
