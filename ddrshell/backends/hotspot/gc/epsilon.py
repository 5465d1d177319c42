"""The Epsilon collector, which allocates and never collects."""

from collections.abc import Iterator

from ddrshell.backends.hotspot.gc.contiguous import ContiguousCollector
from ddrshell.model.heap_shape import Space


class Epsilon(ContiguousCollector):
    name = "Epsilon"

    def spaces(self) -> Iterator[Space]:
        yield self.filled_space("heap", self.heap.cast("EpsilonHeap").follow("_space"))
