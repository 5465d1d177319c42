"""The collection that OpenJ9 was in, from its threads' states and the scavenger's phase."""

from typing import TYPE_CHECKING

from ddrshell.backends.openj9.gc.spaces import Spaces
from ddrshell.backends.openj9.locks.exclusive_access import collector_stops_world
from ddrshell.model.gc_cycle import GcCycle

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9


def gc_cycle(vm: "OpenJ9") -> GcCycle | None:
    spaces, extensions = Spaces(vm), vm.gc_extensions
    if spaces.is_compacting():
        # Balanced compacts in both, under one thread state.
        name = "partial or global collection" if extensions["_isVLHGC"] else "global collection"
        return GcCycle(name, "compacting", moving=True)
    if spaces.being_emptied():
        if extensions["_isVLHGC"]:
            return GcCycle("partial collection", "copying objects", moving=True)
        name = "concurrent scavenge" if spaces.scavenges_concurrently else "scavenge"
        return GcCycle(name, "copying objects", moving=True)
    return GcCycle("pause of the collector", None, moving=False) if collector_stops_world(vm) else None
