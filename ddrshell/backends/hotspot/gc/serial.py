"""The Serial collector."""

from functools import cached_property

from ddrshell.backends.hotspot.gc.contiguous import ScavengingCollector
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import Space
from ddrshell.target.memory import WORD


class Serial(ScavengingCollector):
    name = "Serial"

    @cached_property
    def young_generation(self) -> Struct:
        return self.generation("DefNewGeneration", old=False)

    def old_space(self) -> Space:
        return self.filled_space("old", self.generation("TenuredGeneration", old=True).follow("_the_space"))

    def generation(self, type_name: str, *, old: bool) -> Struct:
        types = self.types
        heap = self.heap.cast("GenCollectedHeap" if types.has("GenCollectedHeap") else "SerialHeap")
        if heap.has("_gens"):
            return types.view(type_name, self.memory.u64(heap.address_of("_gens") + old * WORD))
        return heap.follow("_old_gen" if old else "_young_gen", as_type=type_name)
