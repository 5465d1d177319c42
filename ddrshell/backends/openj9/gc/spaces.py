"""What each region of the heap is for, how much of it is in use, and what a collection is doing to it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ddrshell.backends.openj9.gc.regions import RegionDescriptor
from ddrshell.backends.openj9.locks.exclusive_access import collector_stops_world
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.structures import Lazy, gc_extensions, vm_thread_of
from ddrshell.layout.types import Struct
from ddrshell.model.gc_cycle import GcCycle
from ddrshell.model.heap_shape import Space
from ddrshell.model.threads import Threads
from ddrshell.plumbing.problems import Problems, bounded

MAX_FREE_LISTS = 1 << 12
SPLIT_POOL = "MM_MemoryPoolSplitAddressOrderedList"

# The low bits of the state of a collector's thread while it compacts. Nothing confirms it, so it only adds a warning.
# OMRVMSTATE_GC_COMPACT in OMR's gc/include/omrmodroncore.h, OpenJ9 0.46 to 0.59.
COMPACTING = 4


class Spaces:
    def __init__(self, objects: OpenJ9Objects, threads: Lazy[Threads], problems: Problems) -> None:
        self._objects, self._threads, self.problems, self.types = objects, threads, problems, objects.types
        self.extensions, self.regions = gc_extensions(objects.java_vm), objects.regions

    def all(self) -> Iterator[Space]:
        regions = self.regions.committed()
        sharing = Counter(region.view["_memorySubSpace"] for region in regions)
        for region in regions:
            kind, used = "unknown", None
            with self.problems.guard(f"the use of the region at {region.start:#x}"):
                kind = self._kind(region)
                used = self._used_bytes(region, alone=sharing[region.view["_memorySubSpace"]] == 1)
            yield Space(kind, region.start, region.end, used)

    def gc_cycle(self) -> GcCycle | None:
        """Return the collection in progress, by its threads' states and the scavenger's phase."""
        balanced = self.extensions["_isVLHGC"]
        if self.is_compacting():
            # Balanced compacts in both, under one thread state.
            return GcCycle("partial or global collection" if balanced else "global collection", "compacting", True)
        if self.evacuated():
            if balanced:
                return GcCycle("partial collection", "copying objects", moving=True)
            name = "concurrent scavenge" if self._scavenges_concurrently() else "scavenge"
            return GcCycle(name, "copying objects", moving=True)
        if collector_stops_world(self._objects.java_vm, self._threads(), self.problems):
            return GcCycle("pause of the collector", None, moving=False)
        return None

    def evacuated(self) -> list[range]:
        """Return the regions that a collection in progress is copying objects out of."""
        regions = [region for region in self.regions.committed() if region.holds_objects]
        return [range(region.start, region.end) for region in regions if self._is_evacuated(region)]

    def _is_evacuated(self, region: RegionDescriptor) -> bool:
        if self.extensions["_isVLHGC"]:
            return bool(region.view.cast("MM_HeapRegionDescriptorVLHGC")["_copyForwardData._evacuateSet"])
        if not (nursery := self._nursery(region)):
            return False
        # A scavenge ends by making the half that it emptied the survivor space. One that was undone does not.
        source = nursery["_memorySubSpaceEvacuate"]
        return region.view["_memorySubSpace"] == source != nursery["_memorySubSpaceSurvivor"] and self._is_scavenging

    def _scavenges_concurrently(self) -> bool:
        scavenger = self.extensions.follow("scavenger")
        return scavenger.has("_concurrentPhase") and bool(scavenger["_concurrentPhase"])

    @cached_property
    def _is_scavenging(self) -> bool:
        scavenger = self.extensions.follow("scavenger")
        environments = (thread.follow("gcExtensions", as_type="MM_EnvironmentBase") for thread in self._vm_threads())
        cycle = scavenger.address_of("_cycleState")
        return self._scavenges_concurrently() or any(own and own["_cycleState"] == cycle for own in environments)

    def is_compacting(self) -> bool:
        if not self.extensions["gcExclusiveAccessThreadId"]:
            return False
        state = self.types.constant("J9VMThread", "J9VMSTATE_GC") | COMPACTING
        return any(thread.follow("omrVMThread")["vmState"] == state for thread in self._vm_threads())

    def _vm_threads(self) -> Iterator[Struct]:
        return (vm_thread_of(self.types, thread) for thread in self._threads().platform())

    def _nursery(self, region: RegionDescriptor) -> Struct | None:
        """Return the pair of spaces that this region is one of, under gencon."""
        subspace = region.view.follow("_memorySubSpace")
        young = self.types.constant("J9MemorySegment", "MEMORY_TYPE_NEW")
        if not (self.extensions["scavengerEnabled"] and subspace["_memoryType"] & young):
            return None
        return subspace.follow("_parent", as_type="MM_MemorySubSpaceSemiSpace")

    def _kind(self, region: RegionDescriptor) -> str:
        if region.kind == "ARRAYLET_LEAF":
            # Such a region only stands for memory that the array takes elsewhere.
            return "off-heap array" if self._objects.arrays.off_heap else "arraylet leaf"
        if not region.holds_objects:
            return "free"
        if region.kind.startswith("SEGREGATED_"):
            return region.kind.removeprefix("SEGREGATED_").lower()
        if self.extensions["_isVLHGC"]:
            return "old" if region.kind.endswith("_MARKED") else "eden"
        if nursery := self._nursery(region):
            return "survivor" if region.view["_memorySubSpace"] == nursery["_memorySubSpaceSurvivor"] else "allocate"
        return "tenured"

    def _used_bytes(self, region: RegionDescriptor, *, alone: bool) -> int | None:
        """Return what the VM counts as used, which includes whole allocation buffers and gaps in no free list."""
        size = region.end - region.start
        if self.extensions["_isSegregatedHeap"] and region.kind in ("ARRAYLET_LEAF", "SEGREGATED_SMALL"):
            return None
        if region.kind in ("ARRAYLET_LEAF", "SEGREGATED_LARGE"):
            return size
        if not region.holds_objects:
            return 0
        if region.kind.startswith("BUMP_ALLOCATED"):
            return allocated_end(region) - region.start
        if self.extensions["_isVLHGC"]:
            free = region.view.follow("_memoryPool")["_freeMemorySize"]
        elif alone:
            subspace = region.view.follow("_memorySubSpace", as_type="MM_MemorySubSpaceGeneric")
            free = self._free_bytes(subspace.follow("_memoryPool"))
        else:
            return None
        return size - bounded(free, size, "the free memory of the region", region.view.address)

    def _free_bytes(self, pool: Struct) -> int:
        """Return a memory pool's free bytes. One with a large object area has a child for that and for the rest."""
        children = list(self.types.view(pool.type, pool["_children"]).linked("_next", limit=MAX_FREE_LISTS))
        return sum(self._free_in_lists(leaf.cast(SPLIT_POOL)) for leaf in children or [pool])

    def _free_in_lists(self, pool: Struct) -> int:
        # Where a pool with several lists has their number, one with a single list has a pointer.
        count = self.extensions["splitFreeListSplitAmount"]
        if not 1 < count <= MAX_FREE_LISTS or pool["_heapFreeListCount"] != count:
            return pool["_freeMemorySize"]
        return sum(each["_freeSize"] for each in pool.follow("_heapFreeLists", as_type="J9ModronFreeList").array(count))


def allocated_end(region: RegionDescriptor) -> int:
    """Return where a region's objects end. Older releases of balanced leave the rest of it as it was."""
    if not region.kind.startswith("BUMP_ALLOCATED"):
        return region.end
    top = region.view.follow("_memoryPool", as_type="MM_MemoryPoolBumpPointer")["_allocatePointer"]
    return region.start + bounded(top - region.start, region.end - region.start, "the use of the region", region.start)
