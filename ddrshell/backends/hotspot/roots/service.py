"""HotSpot's answer to `Roots`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.bulk_threshold import is_worth_bulk
from ddrshell.backends.hotspot.classes.flat_values import payload_fields
from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import STACK_CHUNK, HotSpotObjects
from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.roots import legacy_globals as tables
from ddrshell.backends.hotspot.roots.code import all_constants
from ddrshell.backends.hotspot.roots.loaders import LoaderData
from ddrshell.backends.hotspot.roots.oop_storages import find_storages, has_all_usual, storage_roots
from ddrshell.backends.hotspot.roots.stack_chunks import chunk_references
from ddrshell.backends.hotspot.roots.stale_words import AllocatedRanges
from ddrshell.backends.hotspot.roots.threads import ThreadRoots, handle_area, handle_slots
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.layout.types import Types
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.objects import JavaObject, Slot
from ddrshell.model.roots import Held, RootGroup, Roots, VmReference
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problems
from ddrshell.target.modules import Module

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.roots.bulk_chunks import BulkChunks
    from ddrshell.model.bulk import BulkReader

FIRST_WITH_STORAGES = 11  # gc/shared/oopStorage.hpp
FIRST_WITH_UPCALLS = 22  # UpcallStub in code/codeBlob.hpp. Before, the foreign function API was a preview.


class HotSpotRoots(Roots):
    def __init__(
        self,
        types: Types,
        problems: Problems,
        libjvm: Module,
        objects: HotSpotObjects,
        code_cache: Lazy[CodeCache],
        threads: HotSpotThreads,
        bulk: Lazy["BulkReader"],
        loader_data: LoaderData,
    ) -> None:
        self._memory, self._types, self.problems, self._libjvm = types.memory, types, problems, libjvm
        self._objects, self._code_cache, self._threads, self._bulk = objects, code_cache, threads, bulk
        self._loader_data = loader_data

    def of_thread(self, thread: JavaThread) -> Iterable[RootGroup]:
        return [
            group
            for group in ThreadRoots(
                self._types, self.problems, self._objects, self._threads, thread, self._allocated
            ).groups()
            if group.objects
        ]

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
        found: list[VmReference] = []
        if holder.java_class.is_array:
            with self.problems.guard(f"the values in the flat array at {holder.address:#x}"):
                found.extend(self._element_references(holder))
        else:
            with self.problems.guard(f"the frames in the stack chunk at {holder.address:#x}"):
                found.extend(chunk_references(self._threads, holder.address, self._allocated))
        return found

    def in_frames_of_many(self, threads: Sequence[JavaThread]) -> Held | None:
        if is_worth_bulk(sum(thread.virtual for thread in threads)):
            with suppress(*FAST_PATH_ERRORS):
                return self._bulk_chunks().of_threads(threads)
        return None

    def vm_references_of_many(self, addresses: Sequence[int]) -> Held | None:
        if is_worth_bulk(len(addresses)):
            import numpy as np

            with suppress(*FAST_PATH_ERRORS):  # A flat array among them is a fault, as it has no chunk's fields.
                return self._bulk_chunks().of_chunks(np.array(addresses, np.int64))
        return None

    def of_many_classes(self, mirrors: Sequence[int]) -> Held | None:
        if is_worth_bulk(len(mirrors)) and (bulk_classes := self._loader_data.bulk_classes):
            import numpy as np

            with self.problems.held_back() as met, suppress(*FAST_PATH_ERRORS):
                held = bulk_classes.held_by(np.array(mirrors, np.int64), self.is_permanent, self._holdings)
                return None if met else held
        return None

    def gaps(self) -> Sequence[str]:
        found = ["constants that are only in the instructions of compiled code"]
        if self._types.has("Universe", "_main_thread_group"):  # Later, all of these are in an OopStorage.
            found.append("the objects that the VM keeps for management beans, JVMTI and JFR")
        if feature_release(self._types) >= FIRST_WITH_UPCALLS:
            found.append("JNI locals below an upcall of the foreign function API")
        with self.problems.held_back(), self.problems.guard("the handle areas"):
            if any(handle_area(self._types, thread) is None for thread in self._threads.platform()):
                found.append("the handles that threads hold while they are in the VM")
        if feature_release(self._types) >= FIRST_WITH_STORAGES and not has_all_usual(self._types, self._storages):
            found.append("some of the VM's tables of handles")
        if self._loader_data.handles_offset is None:
            found.append("the handles of class loader data")
        return found

    def _element_references(self, array: JavaObject) -> Iterator[VmReference]:
        """Yield the references inside the elements of a flat array."""
        java_class = self._objects.classes.at(array.java_class.address)
        assert java_class.component is not None
        fields = [field for field in payload_fields(self._types, java_class.component) if field.is_reference]
        for index in range(array.array_length if fields else 0):
            element = array.address + java_class.array_base + index * java_class.element_size
            for field in fields:
                if target := self._objects.reference_at(Slot(element + field.offset, field.signature)):
                    yield VmReference(f"[{index}].{field.name}", target)

    def _bulk_chunks(self) -> "BulkChunks":
        from ddrshell.backends.hotspot.roots.bulk_chunks import BulkChunks

        return BulkChunks(
            self.problems,
            self._objects,
            self._threads.stacks.unwinder(),
            self._threads.java_frames,
            self._bulk(),
            self._allocated,
        )

    @cached_property
    def _allocated(self) -> AllocatedRanges:
        return AllocatedRanges(self.problems, self._objects)

    @cached_property
    def _holdings(self) -> Mapping[int, Sequence[VmReference]]:
        with self.problems.held_back():  # `of_vm` reports them.
            return self._loader_data.holdings().by_holder

    @cached_property
    def _storages(self) -> dict[int, str]:
        return find_storages(self._memory, self._libjvm)

    def _vm_groups(self) -> Iterator[RootGroup]:
        guard = self.problems.guard
        if feature_release(self._types) >= FIRST_WITH_STORAGES:
            claimed: set[int] = set()
            for thread in self._threads.platform():
                with guard(f"the handles of {thread.name}"):
                    claimed.update(handle_slots(self._types, thread))
            with guard("the VM's handles"):
                yield from storage_roots(self._types, self.problems, self._objects.collector, self._storages, claimed)
        else:
            yield from tables.jni_block_roots(self._types, self.problems, self._objects.collector)
            yield from tables.string_table_roots(self._types, self.problems, self._objects.collector)
        yield from tables.static_roots(self._types, self.problems, self._objects)
        yield RootGroup("class loader", self._loader_data.holdings().unowned, "boot loader data")
        with guard("the code cache"):
            yield RootGroup(
                "VM", all_constants(self.problems, self._objects, self._code_cache()), "compiled code", weak=True
            )
