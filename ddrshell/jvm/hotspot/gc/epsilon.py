"""The Epsilon collector, which allocates and never collects."""

from collections.abc import Iterator

from ddrshell.jvm.heap_shape import Space
from ddrshell.jvm.hotspot.gc.contiguous import ContiguousCollector


class Epsilon(ContiguousCollector):
    name = "Epsilon"

    def spaces(self) -> Iterator[Space]:
        yield self.filled_space("heap", self.heap.cast("EpsilonHeap").follow("_space"))
