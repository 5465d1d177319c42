"""The Epsilon collector, which allocates and never collects."""

from ddrshell.jvm.hotspot.gc.contiguous import ContiguousCollector


class Epsilon(ContiguousCollector):
    name = "Epsilon"
