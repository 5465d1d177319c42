"""What each region of the heap is for, and how much of it is in use."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.gc.regions import Region
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import Space
from ddrshell.plumbing.problems import bounded, chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_FREE_LISTS = 1 << 12
SPLIT_POOL = "MM_MemoryPoolSplitAddressOrderedList"

# The low bits of the state of a collector's thread while it compacts. Nothing confirms it, so it only adds a warning.
# OMRVMSTATE_GC_COMPACT in OMR's gc/include/omrmodroncore.h, OpenJ9 0.46 to 0.59.
COMPACTING = 4


class Spaces:
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm, self.types, self.extensions = vm, vm.types, vm.gc_extensions
        self.regions = vm.objects.regions

    def all(self) -> Iterator[Space]:
        regions = self.regions.committed()
        sharing = Counter(region.view["_memorySubSpace"] for region in regions)
        for region in regions:
            kind, used = "unknown", None
            with self.vm.problems.guard(f"the use of the region at {region.start:#x}"):
                kind = self._kind(region)
                used = self._used(region, alone=sharing[region.view["_memorySubSpace"]] == 1)
            yield Space(kind, region.start, region.end, used)

    def being_emptied(self) -> list[range]:
        """The regions that a collection in progress is copying objects out of."""
        regions = [region for region in self.regions.committed() if region.holds_objects]
        return [range(region.start, region.end) for region in regions if self._is_being_emptied(region)]

    def _is_being_emptied(self, region: Region) -> bool:
        if self.extensions["_isVLHGC"]:
            return bool(region.view.cast("MM_HeapRegionDescriptorVLHGC")["_copyForwardData._evacuateSet"])
        if not (nursery := self._nursery(region)):
            return False
        # A scavenge ends by making the half that it emptied the survivor space. One that was undone does not.
        source = nursery["_memorySubSpaceEvacuate"]
        return region.view["_memorySubSpace"] == source != nursery["_memorySubSpaceSurvivor"] and self._is_scavenging

    @property
    def scavenges_concurrently(self) -> bool:
        scavenger = self.extensions.follow("scavenger")
        return scavenger.has("_concurrentPhase") and bool(scavenger["_concurrentPhase"])

    @cached_property
    def _is_scavenging(self) -> bool:
        scavenger = self.extensions.follow("scavenger")
        environments = (thread.follow("gcExtensions", as_type="MM_EnvironmentBase") for thread in self._threads())
        cycle = scavenger.address_of("_cycleState")
        return self.scavenges_concurrently or any(own and own["_cycleState"] == cycle for own in environments)

    def is_compacting(self) -> bool:
        if not self.extensions["gcExclusiveAccessThreadId"]:
            return False
        state = self.types.constant("J9VMThread", "J9VMSTATE_GC") | COMPACTING
        return any(thread.follow("omrVMThread")["vmState"] == state for thread in self._threads())

    def _threads(self) -> Iterator[Struct]:
        return (self.types.view("J9VMThread", thread.address) for thread in self.vm.threads.platform())

    def _nursery(self, region: Region) -> Struct | None:
        """The pair of spaces that this region is one of, under gencon."""
        subspace = region.view.follow("_memorySubSpace")
        young = self.types.constant("J9MemorySegment", "MEMORY_TYPE_NEW")
        if not (self.extensions["scavengerEnabled"] and subspace["_memoryType"] & young):
            return None
        return subspace.follow("_parent", as_type="MM_MemorySubSpaceSemiSpace")

    def _kind(self, region: Region) -> str:
        if region.kind == "ARRAYLET_LEAF":
            # Such a region only stands for memory that the array takes elsewhere.
            return "off-heap array" if self.vm.objects.arrays.off_heap else "arraylet leaf"
        if not region.holds_objects:
            return "free"
        if region.kind.startswith("SEGREGATED_"):
            return region.kind.removeprefix("SEGREGATED_").lower()
        if self.extensions["_isVLHGC"]:
            return "old" if region.kind.endswith("_MARKED") else "eden"
        if nursery := self._nursery(region):
            return "survivor" if region.view["_memorySubSpace"] == nursery["_memorySubSpaceSurvivor"] else "allocate"
        return "tenured"

    def _used(self, region: Region, *, alone: bool) -> int | None:
        """As the VM counts: all of an allocation buffer is in use, and so is a gap too small for a free list."""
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
            free = self._free(subspace.follow("_memoryPool"))
        else:
            return None
        return size - bounded(free, size, "the free memory of the region", region.view.address)

    def _free(self, pool: Struct) -> int:
        """A pool with a large object area has one child for that and one for the rest."""
        view = self.types.view
        children = chain(pool["_children"], lambda child: view(pool.type, child)["_next"], limit=MAX_FREE_LISTS)
        return sum(self._free_in_lists(view(SPLIT_POOL, address)) for address in list(children) or [pool.address])

    def _free_in_lists(self, pool: Struct) -> int:
        # Where a pool with several lists has their number, one with a single list has a pointer.
        count = self.extensions["splitFreeListSplitAmount"]
        if not 1 < count <= MAX_FREE_LISTS or pool["_heapFreeListCount"] != count:
            return pool["_freeMemorySize"]
        first, size = pool["_heapFreeLists"], self.types.size("J9ModronFreeList")
        return sum(self.types.view("J9ModronFreeList", first + index * size)["_freeSize"] for index in range(count))


def allocated_end(region: Region) -> int:
    """Older releases of balanced fill a region from its start, and leave the rest as it was."""
    if not region.kind.startswith("BUMP_ALLOCATED"):
        return region.end
    top = region.view.follow("_memoryPool", as_type="MM_MemoryPoolBumpPointer")["_allocatePointer"]
    return region.start + bounded(top - region.start, region.end - region.start, "the use of the region", region.start)
