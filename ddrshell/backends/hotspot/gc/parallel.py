"""The Parallel collector."""

from functools import cached_property

from ddrshell.backends.hotspot.gc.contiguous import ScavengingCollector
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import Space


class Parallel(ScavengingCollector):
    name = "Parallel"

    @cached_property
    def young_generation(self) -> Struct:
        return self.heap.cast("ParallelScavengeHeap").follow("_young_gen")

    def old_space(self) -> Space:
        generation = self.heap.cast("ParallelScavengeHeap").follow("_old_gen")
        return self.filled_space("old", generation.follow("_object_space"))
