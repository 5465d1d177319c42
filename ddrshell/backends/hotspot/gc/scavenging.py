"""The Serial and the Parallel collector, which have an eden, two survivor spaces and an old generation."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

from ddrshell.backends.hotspot.gc.contiguous import PausingCollector, space_range
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import Space
from ddrshell.target.memory import WORD


class ScavengingCollector(PausingCollector):
    """Copies from eden and one survivor space into the other survivor space or the old generation."""

    @property
    @abstractmethod
    def young_generation(self) -> Struct: ...

    @abstractmethod
    def old_space(self) -> Space: ...

    def spaces(self) -> Iterator[Space]:
        for kind, name in (("eden", "_eden_space"), ("survivor", "_from_space"), ("survivor", "_to_space")):
            with self.problems.guard(f"the {kind} space"):
                yield self.filled_space(kind, self.young_generation.follow(name))
        yield self.old_space()

    def emptied(self) -> Sequence[range]:
        return self._eden_and_from_space if super().emptied() else []

    def may_be_original(self, address: int) -> bool:
        """Return whether an object may have been copied. CMS links newly promoted ones so that they look marked."""
        scavenged = self.may_be_forwarded and any(address in space for space in self._eden_and_from_space)
        return scavenged or (super().may_be_original(address) and self.compaction is not None)

    def evacuates(self, original: int, target: int) -> bool:
        emptied = self._eden_and_from_space
        return any(original in space for space in emptied) and not any(target in space for space in emptied)

    @cached_property
    def _eden_and_from_space(self) -> list[range]:
        return [space_range(self.young_generation.follow(name)) for name in ("_eden_space", "_from_space")]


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


class Parallel(ScavengingCollector):
    name = "Parallel"

    @cached_property
    def young_generation(self) -> Struct:
        return self.heap.cast("ParallelScavengeHeap").follow("_young_gen")

    def old_space(self) -> Space:
        generation = self.heap.cast("ParallelScavengeHeap").follow("_old_gen")
        return self.filled_space("old", generation.follow("_object_space"))
