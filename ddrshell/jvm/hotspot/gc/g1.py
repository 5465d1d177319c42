"""The G1 collector."""

from functools import cached_property

from ddrshell.jvm.hotspot.gc.contiguous import PausingCollector


class G1(PausingCollector):
    name = "G1"

    @cached_property
    def region_shift(self) -> int:
        types = self.vm.types
        return types.view("G1HeapRegion" if types.has("G1HeapRegion") else "HeapRegion")["LogOfHRGrainBytes"] & 63

    def evacuates(self, original: int, target: int) -> bool:
        return original >> self.region_shift != target >> self.region_shift
