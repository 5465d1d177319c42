"""The ClassLoaderDataGraph: a list of loaders' data, each with a list of classes.

Source: oops/klass.hpp and classfile/classLoaderData.hpp, for the two links that JDK 8 does not export.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, chain, remembered
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.klass import HotSpotClass
    from ddrshell.backends.hotspot.objects import HotSpotObjects

DATA = "ClassLoaderData"
ANONYMOUS_FLAGS = ("_is_anonymous", "_is_unsafe_anonymous", "_has_class_mirror_holder")
LAST_WITH_ANONYMOUS_CLASSES = 16


class LoaderGraph:
    def __init__(self, types: VmStructs, problems: Problems, objects: Lazy["HotSpotObjects"]) -> None:
        self._memory, self._types, self.problems, self._objects = types.memory, types, problems, objects
        self.loader_object, self.is_secondary = cache(self._loader_object), cache(self._is_secondary)
        self.has_anonymous_classes = types.release <= LAST_WITH_ANONYMOUS_CLASSES

    @cached_property
    def _next_class(self) -> int:
        """Return the offset of Klass::_next_link. JDK 8 exports only the fields on either side of it."""
        if self._types.has("Klass", "_next_link"):
            return self._types.offset("Klass", "_next_link")
        offset = self._types.offset("Klass", "_next_sibling") + WORD
        if self._types.offset("InstanceKlass", "_class_loader_data") != offset + WORD:
            raise Damaged("Klass has no room for a link to the next class of its loader")
        return offset

    @cached_property
    def _anonymous_flag(self) -> str | None:
        return next((flag for flag in ANONYMOUS_FLAGS if self._types.has(DATA, flag)), None)

    @remembered
    def all(self) -> Sequence[int]:
        """Return the address of each ClassLoaderData, the newest first, so that the boot loader's is last."""
        types, read = self._types, self._memory.u64
        link, addresses = types.offset(DATA, "_next"), list[int]()
        with self.problems.guard("the list of class loaders"):
            addresses += chain(types.view("ClassLoaderDataGraph")["_head"], lambda data: read(data + link))
        return addresses

    def class_addresses(self, data: int) -> Iterator[int]:
        read, link = self._memory.u64, self._next_class
        return chain(read(data + self._first_class), lambda klass: read(klass + link))

    def _loader_object(self, data: int) -> int:
        return self._objects().from_field(self._types.view(DATA, data), "_class_loader")

    def _is_secondary(self, data: int) -> bool:
        """Return whether the data is of one anonymous or hidden class, which can be unloaded before its loader."""
        if not self._anonymous_flag:
            return data in self._secondary_data
        return bool(data and self._types.reader(DATA, self._anonymous_flag)(data))

    def anonymous_suffix(self, java_class: "HotSpotClass") -> str:
        """Return what Class.getName adds for a class from Unsafe.defineAnonymousClass, which JDK 17 removed."""
        data = java_class.loader_data
        if self._anonymous_flag:
            return f"/{java_class.address:#018x}" if self.is_secondary(data) else ""
        if data in self._secondary_data and java_class.mirror:
            with suppress(Damaged):  # JDK 8 picks the number when the name is first asked for.
                if identity := self._objects().marks.identity_hash(java_class.mirror):
                    return f"/{identity}"
        return ""

    @cached_property
    def _first_class(self) -> int:
        """Return the offset of ClassLoaderData::_klasses. In JDK 8 it is the word whose class points back."""
        types, memory = self._types, self._memory
        if types.has(DATA, "_klasses"):
            return types.offset(DATA, "_klasses")
        root = types.view("SystemDictionary").follow("_well_known_klasses[SystemDictionary::Object_klass_knum]")
        back = types.offset("InstanceKlass", "_class_loader_data")
        boot = root.cast("InstanceKlass")["_class_loader_data"]
        for index, word in enumerate(memory.words(boot, types.size(DATA) // WORD)):
            if memory.readable(word + back, WORD) and memory.u64(word + back) == boot:
                return index * WORD
        raise Damaged(f"the boot loader's data at {boot:#x} leads to no class", boot)

    @cached_property
    def _secondary_data(self) -> set[int]:
        """Return the data of anonymous classes in JDK 8. Only a loader's first data holds its ordinary classes."""
        with self.problems.held_back():
            everything = self.all()
        offset, memory = self._types.offset(DATA, "_class_loader"), self._memory
        oldest = {memory.u64(data + offset): data for data in everything if memory.readable(data + offset, 8)}
        return set(everything) - set(oldest.values())
