"""ZGC, with either pointer layout."""

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.z.collector import ZCollector
from ddrshell.backends.hotspot.gc.z.generational import GenerationalCollector
from ddrshell.backends.hotspot.gc.z.legacy import LegacyCollector, PageForwardingCollector, XCollector
from ddrshell.layout.types import Types


def z_collector_class(types: Types, flags: FlagTable) -> type[ZCollector]:
    if types.has("XHeap") and not flags.value("ZGenerational"):
        return XCollector
    if types.has("ZGlobalsForVMStructs", "_ZPointerLoadGoodMask"):
        return GenerationalCollector
    return PageForwardingCollector if types.has("ZPage", "_forwarding") else LegacyCollector
