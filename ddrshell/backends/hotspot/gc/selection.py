"""Picks the collector that the VM's flags name."""

from importlib import import_module

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.layout.types import Types

# Each flag's module and class.
COLLECTORS = {
    "UseShenandoahGC": ("shenandoah", "Shenandoah"),
    "UseEpsilonGC": ("epsilon", "Epsilon"),
    "UseG1GC": ("g1", "G1"),
    "UseConcMarkSweepGC": ("cms", "ConcurrentMarkSweep"),
    "UseParallelGC": ("parallel", "Parallel"),
}
# JDK 8 runs Serial on a small machine without setting its flag.
DEFAULT = ("serial", "Serial")


def collector_class(types: Types, flags: FlagTable) -> type[Collector]:
    """Return the class for the collector in use. No other collector's module is imported."""
    if flags.value("UseZGC"):
        from ddrshell.backends.hotspot.gc.z import z_collector_class

        return z_collector_class(types, flags)
    module, name = next((place for flag, place in COLLECTORS.items() if flags.value(flag)), DEFAULT)
    collector: type[Collector] = getattr(import_module(f"{__package__}.{module}"), name)
    return collector
