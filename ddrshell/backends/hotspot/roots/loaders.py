"""What each ClassLoaderData holds, reported as a class's if that names the handle, and else as the loader's.

Source: ChunkedHandleList in classfile/classLoaderData.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.classes.loaders import DATA
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.roots.handles import WordRange, resolved
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.roots import VmReference
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import UNREADABLE, bounded, chain, remembered
from ddrshell.target.memory import WORD, Memory

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.roots.bulk_classes import BulkClasses

SYSTEM_LOADER = "_java_system_loader"
BUILT_IN_LOADERS = (
    "jdk.internal.loader.ClassLoaders$AppClassLoader",
    "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
)

# A ClassLoaderData keeps its handles in a list of chunks. The right field leads to a handle that a class names.
CHUNK_SLOTS = 32  # then the count, then the next chunk
# Up to JDK 9, the word after a ClassLoaderData's loader is a list of what it depends on. It must be an Object[2].
DEPENDENCIES_AFTER_LOADER = 8


class LoaderData:
    def __init__(self, flags: FlagTable, objects: HotSpotObjects, bulk: LazyBulk) -> None:
        self._memory, self._flags, self._objects, self._bulk = objects.memory, flags, objects, bulk
        classes = objects.classes
        self._types, self.problems, self.graph = classes.types, classes.problems, classes.loaders
        self.is_permanent = cache(self._is_permanent)

    def _is_permanent(self, data: int) -> bool:
        unloadable = self.graph.is_secondary(data) or not self._is_built_in(self.graph.loader_object(data))
        return not unloadable or self._flags.value("ClassUnloading") is False

    @cached_property
    def bulk_classes(self) -> "BulkClasses | None":
        """Return a reader of all classes at once, or None if they are few or must be read one by one."""
        with self.problems.held_back(), suppress(*FAST_PATH_ERRORS):  # `holdings` reports them.
            if is_worth_bulk(len(classes := self._objects.classes.all())):
                from ddrshell.backends.hotspot.roots.bulk_classes import BulkClasses

                return BulkClasses(self._objects, self._bulk(), classes)
        return None

    @remembered
    def holdings(self) -> Mapping[int, Sequence[VmReference]]:
        """Return the references by mirror or loader. Under 0 are the boot loader's, and a half-defined class's."""
        classes: dict[int, list[HotSpotClass]] = {}
        constants = None
        with suppress(*FAST_PATH_ERRORS):
            constants = self.bulk_classes.constants(self._way_to_constants) if self.bulk_classes else None
        for java_class in self._objects.classes.all():
            try:
                if java_class.mirror:
                    classes.setdefault(java_class.loader_data, []).append(java_class)
            except Damaged as damage:
                self.problems.report(f"the class at {java_class.address:#x}: {damage}", damage.address)
        by_holder: dict[int, list[VmReference]] = {}
        for data in self.graph.all():
            with self.problems.guard(f"the handles of the loader data at {data:#x}"):
                for holder, label, target in self._held_by(data, classes.get(data, []), constants):
                    by_holder.setdefault(holder, []).append(VmReference(label, target))
        return by_holder

    @cached_property
    def handles_offset(self) -> int | None:
        """Return the offset of a ClassLoaderData's handles, or None if no field leads to one that a class names."""
        memory, named = self._memory, self._objects.classes.named
        for java_class in named("java.lang.String") + named("java.lang.System"):
            assert isinstance(java_class, HotSpotClass)
            for offset in range(0, self._types.size(DATA), WORD):
                with suppress(*UNREADABLE):  # `gaps` tells of it.
                    slot = self._constants_handle(java_class)
                    chunks = handle_chunks(memory, memory.u64(java_class.loader_data + offset))
                    if any(slot in chunk.slots for chunk in chunks):
                        return offset
        return None

    def _held_by(
        self, data: int, classes: Sequence[HotSpotClass], known_constants: Mapping[HotSpotClass, int] | None
    ) -> Iterator[tuple[int, str, int]]:
        """Yield the holder, a label and the target of each reference that one ClassLoaderData keeps."""
        reported = {java_class.mirror for java_class in classes}
        for java_class in classes:
            if constants := self._constants(java_class) if known_constants is None else known_constants.get(java_class):
                reported.add(constants)
                yield java_class.mirror, "constant pool", constants
        holder = loader = self.graph.loader_object(data)
        if self.graph.is_secondary(data):
            # Such data lives as long as its one class, and that class's arrays, do.
            holder = next((java_class.mirror for java_class in classes if not java_class.is_array), 0)
            for array in (java_class for java_class in classes if java_class.is_array):
                yield holder, "array class", array.mirror
                yield array.mirror, "element class", holder
        reported.add(loader)
        offset, memory = self.handles_offset, self._memory
        chunks = () if offset is None else handle_chunks(memory, memory.u64(data + offset))
        words = [word for chunk in chunks for word in memory.words(*chunk)]
        for target in resolved(self.problems, self._objects.from_word, words, "a loader's handle"):
            if target not in reported:
                yield holder, "loader data", target
        if dependencies := self._dependencies(data):
            yield holder, "dependencies", dependencies

    def _constants(self, java_class: HotSpotClass) -> int:
        with self.problems.guard(f"the constant pool of the class at {java_class.address:#x}"):
            slot = self._constants_handle(java_class)
            return slot and self._objects.from_word(self._memory.u64(slot))
        return 0

    def _constants_handle(self, java_class: HotSpotClass) -> int:
        """Return the slot that holds the array of a class's resolved strings, method types and call sites."""
        if java_class.is_array:
            return 0
        pointer = java_class.address
        for offset in self._way_to_constants:
            pointer = pointer and self._memory.u64(pointer + offset)
        return pointer

    @cached_property
    def _way_to_constants(self) -> Sequence[int]:
        types = self._types
        steps = [("InstanceKlass", "_constants"), ("ConstantPool", "_resolved_references")]
        if not types.has(*steps[-1]):
            steps[-1:] = ("ConstantPool", "_cache"), ("ConstantPoolCache", "_resolved_references")
        return [types.offset(*step) for step in steps]

    def _dependencies(self, data: int) -> int:
        objects, loader = self._objects, self._types.field(DATA, "_class_loader")
        if loader.type != "oop":
            return 0
        head = objects.from_word(self._memory.u64(data + loader.offset + DEPENDENCIES_AFTER_LOADER))
        if head and (objects.class_of(head).name != "java.lang.Object[]" or objects.length_of(head) != 2):
            raise Damaged(f"the list of dependencies at {head:#x} is not an Object[2]", head)
        return head

    def _is_built_in(self, loader: int) -> bool:
        if not loader or self._objects.class_of(loader).name in BUILT_IN_LOADERS:
            return True
        dictionary = self._types.view("SystemDictionary")
        return dictionary.has(SYSTEM_LOADER) and loader == self._objects.from_field(dictionary, SYSTEM_LOADER)


def handle_chunks(memory: Memory, first: int) -> Iterator[WordRange]:
    for chunk in chain(first, lambda chunk: memory.u64(chunk + (CHUNK_SLOTS + 1) * WORD)):
        count = memory.u32(chunk + CHUNK_SLOTS * WORD)
        yield WordRange(chunk, bounded(count, CHUNK_SLOTS, "the count of handles", chunk))
