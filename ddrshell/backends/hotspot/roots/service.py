"""Gathers HotSpot's roots, and the references that the VM keeps for objects outside their fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.fields import payload_fields
from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.lazy import Lazy, LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import STACK_CHUNK, HotSpotObjects
from ddrshell.backends.hotspot.roots import legacy_globals as tables
from ddrshell.backends.hotspot.roots.loaders import LoaderData
from ddrshell.backends.hotspot.roots.oop_storages import OopStorages
from ddrshell.backends.hotspot.roots.stale_words import AllocatedRanges
from ddrshell.backends.hotspot.roots.threads import (
    ThreadRoots,
    chunk_references,
    constants_of,
    handle_area,
    handle_slots,
)
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.objects import JavaObject, Slot
from ddrshell.model.roots import BulkReferences, RootGroup, Roots, VmReference
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problems

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.roots.bulk_chunks import BulkChunks

FIRST_WITH_STORAGES = 11  # gc/shared/oopStorage.hpp
FIRST_WITH_UPCALLS = 22  # UpcallStub in code/codeBlob.hpp. Before, the foreign function API was a preview.


@dataclass(eq=False, repr=False)
class HotSpotRoots(Roots):
    _types: VmStructs
    problems: Problems
    _objects: HotSpotObjects
    _bulk: LazyBulk
    _code_cache: Lazy[CodeCache]
    _threads: HotSpotThreads
    _loader_data: LoaderData
    _storages: OopStorages

    def of_thread(self, thread: JavaThread) -> Iterable[RootGroup]:
        roots = ThreadRoots(self._types, self.problems, self._objects, self._threads, thread, self._allocated)
        return [group for group in roots.groups() if group.objects]

    def of_vm(self) -> Iterable[RootGroup]:
        return [group for group in self._vm_groups() if group.objects]

    def is_permanent(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return self._loader_data.is_permanent(java_class.loader_data)

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return not self._objects.classes.loaders.is_secondary(java_class.loader_data)

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        assert isinstance(java_class, HotSpotClass)
        return java_class.internal_name == STACK_CHUNK or java_class.is_flat_array

    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        if not self.holds_vm_references(holder.java_class):
            return self._holdings.get(holder.address, ())
        at = f"at {holder.address:#x}"
        if holder.java_class.is_array:
            return self.problems.readable(f"the values in the flat array {at}", self._element_references(holder))
        references = chunk_references(self._threads, holder.address, self._allocated)
        return self.problems.readable(f"the frames in the stack chunk {at}", references)

    def in_frames_of_many(self, threads: Sequence[JavaThread]) -> BulkReferences | None:
        if is_worth_bulk(sum(thread.virtual for thread in threads)):
            with suppress(*FAST_PATH_ERRORS):
                return self._bulk_chunks().of_threads(threads)
        return None

    def vm_references_of_many(self, addresses: Sequence[int]) -> BulkReferences | None:
        if is_worth_bulk(len(addresses)):
            with suppress(*FAST_PATH_ERRORS):  # A flat array among them is a fault, as it has no chunk's fields.
                return self._bulk_chunks().of_chunks(addresses)
        return None

    def of_many_classes(self, mirrors: Sequence[int]) -> BulkReferences | None:
        if is_worth_bulk(len(mirrors)) and (bulk_classes := self._loader_data.bulk_classes):
            with self.problems.held_back() as met, suppress(*FAST_PATH_ERRORS):
                held = bulk_classes.held_by(mirrors, self.is_permanent, self._holdings)
                return None if met else held
        return None

    def string_table_gap(self) -> str | None:
        if self._types.release < FIRST_WITH_STORAGES:
            return None
        if not self._storages.has_all_usual():
            return "The string table may be among the VM's tables of handles that were not found."
        return "Strings from a class data archive have a table of their own, which is not read."

    def gaps(self) -> Sequence[str]:
        gaps = ["constants that are only in the instructions of compiled code"]
        if self._types.has("Universe", "_main_thread_group"):  # Later, all of these are in an OopStorage.
            gaps.append("the objects that the VM keeps for management beans, JVMTI and JFR")
        if self._types.release >= FIRST_WITH_UPCALLS:
            gaps.append("JNI locals below an upcall of the foreign function API")
        with self.problems.held_back(), self.problems.guard("the handle areas"):
            if any(handle_area(self._types, thread) is None for thread in self._threads.platform()):
                gaps.append("the handles that threads hold while they are in the VM")
        if self._types.release >= FIRST_WITH_STORAGES and not self._storages.has_all_usual():
            gaps.append("some of the VM's tables of handles")
        if self._loader_data.handles_offset is None:
            gaps.append("the handles of class loader data")
        return gaps

    def _element_references(self, array: JavaObject) -> Iterator[VmReference]:
        """Yield the references inside the elements of a flat array."""
        java_class = self._objects.classes.at(array.java_class.address)
        assert java_class.component is not None
        fields = [field for field in payload_fields(self._types, java_class.component) if field.is_reference]
        if not fields:
            return
        for index in range(array.array_length):
            element = array.address + java_class.array_base + index * java_class.element_size
            for field in fields:
                if target := self._objects.reference_at(Slot(element + field.offset, field.signature)):
                    yield VmReference(f"[{index}].{field.name}", target)

    def _bulk_chunks(self) -> "BulkChunks":
        from ddrshell.backends.hotspot.roots.bulk_chunks import BulkChunks

        return BulkChunks(self.problems, self._objects, self._threads, self._bulk(), self._allocated)

    @cached_property
    def _allocated(self) -> AllocatedRanges:
        return AllocatedRanges(self.problems, self._objects)

    @cached_property
    def _holdings(self) -> Mapping[int, Sequence[VmReference]]:
        with self.problems.held_back():  # `of_vm` reports them.
            return self._loader_data.holdings()

    def _vm_groups(self) -> Iterator[RootGroup]:
        guard = self.problems.guard
        if self._types.release >= FIRST_WITH_STORAGES:
            claimed: set[int] = set()
            for thread in self._threads.platform():
                with guard(f"the handles of {thread.name}"):
                    claimed.update(handle_slots(self._types, thread))
            with guard("the VM's handles"):
                yield from self._storages.roots(claimed)
        else:
            yield from tables.jni_block_roots(self._types, self.problems, self._objects.collector)
            yield from tables.string_table_roots(self._types, self.problems, self._objects.collector)
        yield from tables.static_roots(self._types, self.problems, self._objects)
        unowned = [reference.object for reference in self._loader_data.holdings().get(0, ())]
        yield RootGroup("class loader", unowned, "boot loader data")
        constants: dict[int, None] = {}
        with guard("the code cache"):
            for nmethod in self._code_cache().nmethods():
                with guard(f"the compiled method at {nmethod.address:#x}"):
                    constants |= dict.fromkeys(constants_of(self._objects, nmethod))
        yield RootGroup("VM", list(constants), "compiled code", weak=True)
