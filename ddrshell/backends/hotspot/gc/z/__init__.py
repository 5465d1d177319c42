"""ZGC, with either pointer layout."""

from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.gc.z.collector import ZCollector
from ddrshell.backends.hotspot.gc.z.generational import GenerationalCollector
from ddrshell.backends.hotspot.gc.z.legacy import LegacyCollector, PageForwardingCollector

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def z_collector(vm: "HotSpot") -> ZCollector:
    # Releases that have both collectors name the legacy one's types with an X.
    if vm.types.has("XHeap") and not vm.flag("ZGenerational"):
        return LegacyCollector(vm, "X")
    if vm.types.has("ZGlobalsForVMStructs", "_ZPointerLoadGoodMask"):
        return GenerationalCollector(vm)
    return PageForwardingCollector(vm) if vm.types.has("ZPage", "_forwarding") else LegacyCollector(vm)
