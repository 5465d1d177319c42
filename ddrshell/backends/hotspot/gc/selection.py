"""Picks the collector that the VM's flags name."""

from importlib import import_module
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.gc.collector import Collector

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

# Each flag's module, and what in it makes the collector.
COLLECTORS = {
    "UseZGC": ("z", "z_collector"),
    "UseShenandoahGC": ("shenandoah", "Shenandoah"),
    "UseEpsilonGC": ("epsilon", "Epsilon"),
    "UseG1GC": ("g1", "G1"),
    "UseConcMarkSweepGC": ("cms", "ConcurrentMarkSweep"),
    "UseParallelGC": ("parallel", "Parallel"),
}
# JDK 8 runs Serial on a small machine without setting its flag.
DEFAULT = ("serial", "Serial")


def collector_of(vm: "HotSpot") -> Collector:
    module, maker = next((found for flag, found in COLLECTORS.items() if vm.flag(flag)), DEFAULT)
    collector: Collector = getattr(import_module(f"{__package__}.{module}"), maker)(vm)
    return collector
