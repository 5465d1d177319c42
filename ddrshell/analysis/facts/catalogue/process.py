"""Facts on the memory areas, the collector and the resources of the process."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ddrshell.analysis.facts.catalogue.base import DumpFacts, fact
from ddrshell.analysis.facts.collector import CollectorHealth, RegionEnds
from ddrshell.analysis.facts.descriptors import Descriptors, DescriptorTable, descriptor_table, descriptors_of
from ddrshell.analysis.facts.footprint import (
    Footprint,
    MallocUse,
    MemoryLimit,
    NativeOwners,
    footprint_of,
    malloc_use,
    mapped_owners,
    memory_limit,
    native_owners,
)
from ddrshell.analysis.facts.health import NEARLY_FULL
from ddrshell.analysis.facts.loaders import LoaderGroup, classes_by_loader, has_only_names, loader_groups
from ddrshell.analysis.facts.lost_blocks import BlockOwners, block_owners
from ddrshell.model.services import Service
from ddrshell.model.vitals import MemoryArea
from ddrshell.plumbing.errors import ShellError, Unsupported


class ProcessFacts(DumpFacts):
    @fact
    def areas(self) -> Mapping[str, MemoryArea]:
        """Return the rows of `!memory` by name."""
        self._vm(Service.OBJECTS if Service.OBJECTS in self._dump.vm.kind.services else Service.VM_MEMORY)
        return {area.name: area for area in self._dump.health.areas()[0]}

    @fact
    def heap_area(self) -> MemoryArea:
        self._vm(Service.HEAP if Service.HEAP in self._dump.vm.kind.services else Service.VM_MEMORY)
        return self._dump.health.heap()

    @property
    def heap_is_nearly_full(self) -> bool | None:
        """Return whether it is, with its garbage; or None if its use or its limit is unknown."""
        heap = self.heap_area
        return None if heap.used is None or heap.fill is None else heap.fill >= NEARLY_FULL

    @property
    def code_cache(self) -> MemoryArea | None:
        self._vm(Service.VM_MEMORY)
        return self.areas.get("code cache")

    @fact
    def shared_cache(self) -> Sequence[MemoryArea]:
        """Return OpenJ9's shared class cache, if there is one, and then its parts that have limits of their own."""
        return self._vm(Service.VM_MEMORY).vitals.shared_cache_areas()

    @fact
    def collector(self) -> CollectorHealth:
        self._vm(Service.VM_MEMORY)
        return self._dump.health.collector()

    @fact
    def region_ends(self) -> RegionEnds:
        return self._dump.health.region_ends()

    @fact
    def live_region_ends(self) -> RegionEnds:
        ends = self.region_ends
        live = set(self._heap.select(large for large, _ in ends.lost_behind))
        return ends._replace(lost_behind=[pair for pair in ends.lost_behind if pair[0] in live])

    @fact
    def loader_groups(self) -> Sequence[LoaderGroup]:
        """Return the groups of class loaders. A dead loader is among them until a collection unloads it."""
        vm = self._dump.vm
        return loader_groups(
            classes_by_loader(self._vm(Service.CLASS_NAMES if has_only_names(vm) else Service.CLASSES))
        )

    @fact
    def class_memory(self) -> Mapping[int, int] | None:
        """Return the committed metaspace by loader's address, with 0 for the boot loader; None if it is unknown."""
        with suppress(Unsupported):
            usages = self._vm(Service.CLASSES).vitals.class_memory()
            return {loader: usage.committed for loader, usage in usages.items()}
        return None

    @property
    def tracks_native_memory(self) -> bool:
        with suppress(ShellError):
            vm = self._dump.vm
            return bool(vm.native_blocks if vm.has(Service.PROCESS) else vm.native_categories())
        return False

    @fact
    def footprint(self) -> Footprint:
        return footprint_of(self._vm(Service.PROCESS), self.areas)

    @fact
    def malloc_use(self) -> MallocUse | None:
        return malloc_use(self._vm(Service.PROCESS))

    @fact
    def memory_limit(self) -> MemoryLimit | None:
        return memory_limit(self._dump.vm)

    @fact
    def native_owners(self) -> Sequence[NativeOwners]:
        return native_owners(self._vm(Service.FIELDS), self._heap)

    @fact
    def dropped_mappings(self) -> NativeOwners | None:
        area = self.areas.get("mapped buffers")
        return mapped_owners(self._vm(Service.FIELDS), self._heap, area) if area else None

    @fact
    def block_owners(self) -> BlockOwners | None:
        return block_owners(self._vm(Service.PROCESS), self._heap)

    @fact
    def descriptor_table(self) -> DescriptorTable | None:
        return descriptor_table(self._dump.vm)

    @fact
    def descriptors(self) -> Descriptors:
        return descriptors_of(self._vm(Service.FIELDS), self._heap)
