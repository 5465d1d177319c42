"""Picks the collector that the VM's flags name."""

from importlib import import_module

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.vm_structs import VmStructs

# Each flag's module and class.
COLLECTORS = {
    "UseShenandoahGC": ("shenandoah", "Shenandoah"),
    "UseEpsilonGC": ("contiguous", "Epsilon"),
    "UseG1GC": ("g1", "G1"),
    "UseConcMarkSweepGC": ("cms", "ConcurrentMarkSweep"),
    "UseParallelGC": ("scavenging", "Parallel"),
}
# JDK 8 runs Serial on a small machine without setting its flag.
DEFAULT = ("scavenging", "Serial")


def collector_class(types: VmStructs, flags: FlagTable) -> type[Collector]:
    """Return the class for the collector in use. No other collector's module is imported."""
    if not flags.value("UseZGC"):
        module, name = next((place for flag, place in COLLECTORS.items() if flags.value(flag)), DEFAULT)
    elif types.has("XHeap") and not flags.value("ZGenerational"):
        module, name = "z.legacy", "XCollector"
    elif types.has("ZGlobalsForVMStructs", "_ZPointerLoadGoodMask"):
        module, name = "z.generational", "GenerationalCollector"
    else:
        module, name = "z.legacy", "PageForwardingCollector" if types.has("ZPage", "_forwarding") else "LegacyCollector"
    collector: type[Collector] = getattr(import_module(f"{__package__}.{module}"), name)
    return collector
