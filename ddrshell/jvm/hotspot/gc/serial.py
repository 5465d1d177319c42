"""The Serial collector."""

from functools import cached_property

from ddrshell.jvm.hotspot.gc.contiguous import ScavengingCollector
from ddrshell.layout.table import Struct


class Serial(ScavengingCollector):
    name = "Serial"

    @cached_property
    def young_generation(self) -> Struct:
        types = self.vm.types
        heap = self.heap.cast("GenCollectedHeap" if types.has("GenCollectedHeap") else "SerialHeap")
        return types.view("DefNewGeneration", self.vm.memory.u64(heap.address_of("_young_gen", "_gens")))
