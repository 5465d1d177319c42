"""HotSpot's answer to `Roots`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.flat_values import element_references
from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.objects import STACK_CHUNK
from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.roots import legacy_globals as tables
from ddrshell.backends.hotspot.roots.code import all_constants
from ddrshell.backends.hotspot.roots.loaders import LoaderData
from ddrshell.backends.hotspot.roots.oop_storages import find_storages, has_all_usual, storage_roots
from ddrshell.backends.hotspot.roots.stack_chunks import chunk_references
from ddrshell.backends.hotspot.roots.stale_words import Allocated
from ddrshell.backends.hotspot.roots.threads import ThreadRoots, handle_area, handle_slots
from ddrshell.backends.hotspot.short_cuts import FAULTS, is_crowd
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import Held, RootGroup, Roots, VmReference
from ddrshell.model.threads import JavaThread

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.roots.frozen_crowds import FrozenCrowds
    from ddrshell.backends.hotspot.vm import HotSpot

FIRST_WITH_STORAGES = 11  # gc/shared/oopStorage.hpp
FIRST_WITH_UPCALLS = 22  # UpcallStub in code/codeBlob.hpp. Before, the foreign function API was a preview.


class HotSpotRoots(Roots):
    def __init__(self, vm: "HotSpot") -> None:
        self.vm = vm
        self._loader_data = LoaderData(vm)

    def of_thread(self, thread: JavaThread) -> Iterable[RootGroup]:
        return [group for group in ThreadRoots(self.vm, thread, self._allocated).groups() if group.objects]

    def of_vm(self) -> Iterable[RootGroup]:
        return [group for group in self._vm_groups() if group.objects]

    def is_permanent(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return self._loader_data.is_permanent(java_class.loader_data)

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return not self.vm.classes.loaders.is_secondary(java_class.loader_data)

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return java_class.internal_name == STACK_CHUNK or java_class.is_flat_array

    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        if not self.holds_vm_references(holder.java_class):
            return self._holdings.get(holder.address, ())
        found: list[VmReference] = []
        if holder.java_class.is_array:
            with self.vm.problems.guard(f"the values in the flat array at {holder.address:#x}"):
                found.extend(element_references(self.vm, holder))
        else:
            with self.vm.problems.guard(f"the frames in the stack chunk at {holder.address:#x}"):
                found.extend(chunk_references(self.vm, holder.address, self._allocated))
        return found

    def in_frames_of_many(self, threads: Sequence[JavaThread]) -> Held | None:
        if is_crowd(sum(thread.virtual for thread in threads)):
            with suppress(*FAULTS):
                return self._crowds().of_threads(threads)
        return None

    def vm_references_of_many(self, addresses: Sequence[int]) -> Held | None:
        if is_crowd(len(addresses)):
            import numpy as np

            with suppress(*FAULTS):  # A flat array among them is a fault, as it has no chunk's fields.
                return self._crowds().of_chunks(np.array(addresses, np.int64))
        return None

    def of_many_classes(self, mirrors: Sequence[int]) -> Held | None:
        if is_crowd(len(mirrors)) and (crowd := self._loader_data.crowd):
            import numpy as np

            with self.vm.problems.held_back() as met, suppress(*FAULTS):
                held = crowd.held_by(np.array(mirrors, np.int64), self.is_permanent, self._holdings)
                return None if met else held
        return None

    def gaps(self) -> Sequence[str]:
        vm, found = self.vm, ["constants that are only in the instructions of compiled code"]
        if vm.types.has("Universe", "_main_thread_group"):  # Later, all of these are in an OopStorage.
            found.append("the objects that the VM keeps for management beans, JVMTI and JFR")
        if feature_release(vm.types) >= FIRST_WITH_UPCALLS:
            found.append("JNI locals below an upcall of the foreign function API")
        with vm.problems.held_back(), vm.problems.guard("the handle areas"):
            if any(handle_area(vm, thread) is None for thread in vm.threads.platform()):
                found.append("the handles that threads hold while they are in the VM")
        if feature_release(vm.types) >= FIRST_WITH_STORAGES and not has_all_usual(vm, self._storages):
            found.append("some of the VM's tables of handles")
        if self._loader_data.handles_offset is None:
            found.append("the handles of class loader data")
        return found

    def _crowds(self) -> "FrozenCrowds":
        from ddrshell.backends.hotspot.roots.frozen_crowds import FrozenCrowds

        return FrozenCrowds(self.vm, self.vm.many, self._allocated)

    @cached_property
    def _allocated(self) -> Allocated:
        return Allocated(self.vm)

    @cached_property
    def _holdings(self) -> Mapping[int, Sequence[VmReference]]:
        with self.vm.problems.held_back():  # `of_vm` reports them.
            return self._loader_data.holdings().by_holder

    @cached_property
    def _storages(self) -> dict[int, str]:
        return find_storages(self.vm)

    def _vm_groups(self) -> Iterator[RootGroup]:
        vm, guard = self.vm, self.vm.problems.guard
        if feature_release(vm.types) >= FIRST_WITH_STORAGES:
            claimed: set[int] = set()
            for thread in vm.threads.platform():
                with guard(f"the handles of {thread.name}"):
                    claimed.update(handle_slots(vm, thread))
            with guard("the VM's handles"):
                yield from storage_roots(vm, self._storages, claimed)
        else:
            yield from tables.jni_block_roots(vm)
            yield from tables.string_table_roots(vm)
        yield from tables.static_roots(vm)
        yield RootGroup("class loader", self._loader_data.holdings().unowned, "boot loader data")
        with guard("the code cache"):
            yield RootGroup("VM", all_constants(vm), "compiled code", weak=True)
