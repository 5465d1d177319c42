"""The Parallel collector."""

from functools import cached_property

from ddrshell.jvm.hotspot.gc.contiguous import ScavengingCollector
from ddrshell.layout.table import Struct


class Parallel(ScavengingCollector):
    name = "Parallel"

    @cached_property
    def young_generation(self) -> Struct:
        return self.heap.cast("ParallelScavengeHeap").follow("_young_gen")
