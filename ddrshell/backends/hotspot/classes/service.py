"""Finds classes and methods by address and by name."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.fields import FieldTables
from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.classes.klass_headers import KlassHeaders
from ddrshell.backends.hotspot.classes.loaders import LoaderGraph
from ddrshell.backends.hotspot.classes.metadata import Metadata
from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import Classes, JavaClass
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.problems import Problems, remembered

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.objects import HotSpotObjects

OBJECT = "java.lang.Object"


class HotSpotClasses(Classes):
    def __init__(self, types: VmStructs, problems: Problems, objects: Lazy["HotSpotObjects"]) -> None:
        self.types, self.problems, self.objects, self._memory = types, problems, objects, types.memory
        self.metadata = Metadata(types)
        self.loaders = LoaderGraph(types, problems, objects)
        self._classes: dict[int, HotSpotClass] = {}
        self.interfaces_at = cache(self._interfaces_at)  # Classes with no interface share one empty array.
        self._methods: dict[int, HotSpotMethod] = {}
        self._headers = KlassHeaders(types)
        self._has_refined_arrays = types.has_value_classes

    def at(self, address: int) -> HotSpotClass:
        java_class = self._classes.get(address)
        if java_class is None:
            java_class = self._classes[address] = HotSpotClass(self, address, self._headers.at(address))
        return java_class

    def refined(self, java_class: HotSpotClass) -> HotSpotClass:
        """Return the class that is listed for the one that a Class object names.

        With value classes, an array class has no instances itself. They belong to a refined class for each layout.
        """
        if not (self._has_refined_arrays and _is_abstract(java_class)):
            return java_class
        with self.problems.held_back():  # Whoever lists the classes reports them.
            namesakes = [self.at(each.address) for each in self.named(java_class.name)]
        layouts = (each for each in namesakes if each.loader_data == java_class.loader_data)
        return min(layouts, key=lambda each: each.is_flat_array, default=java_class)

    @cached_property
    def fields(self) -> FieldTables:
        return FieldTables(self.types, self, self.metadata)

    def _interfaces_at(self, array: int) -> Sequence[HotSpotClass]:
        return [supertype for supertype in map(self.at, self.metadata.members(array)) if not supertype.is_array]

    def method_at(self, address: int) -> HotSpotMethod:
        method = self._methods.get(address)
        if method is None:
            method = self._methods[address] = HotSpotMethod(self, address)
        return method

    @remembered
    def all(self) -> Sequence[HotSpotClass]:
        return self._loaded([address for addresses in self._by_stem().values() for address in addresses])

    def named(self, name: str) -> list[JavaClass]:
        stem = name.partition("/")[0].partition("+0x")[0]
        return [each for each in self._loaded(self._by_stem().get(stem, [])) if each.name == name]

    @remembered
    def _by_stem(self) -> dict[str, list[int]]:
        """Return the classes' addresses by name, less a hidden class's suffix. It reads only their links and names."""
        index: dict[str, list[int]] = {}
        read, symbol, name = self._memory.u64, self.metadata.symbol, self.types.offset("Klass", "_name")
        for data in reversed(self.loaders.all()):
            with self.problems.guard(f"the classes of the loader data at {data:#x}"):
                for address in self.loaders.class_addresses(data):
                    try:
                        if pointer := read(address + name):  # A class is listed a moment before it gets its name.
                            index.setdefault(class_name(symbol(pointer)).partition("+0x")[0], []).append(address)
                    except Fault as fault:
                        self.problems.report(f"the name of the class at {address:#x}: {fault}", address)
        # The first class of the first loader comes last, so a list that ends too early loses it.
        if not any(each.name == OBJECT for each in self._loaded(index.get(OBJECT, []))):
            self.problems.report(f"the lists of loaders and their classes end before {OBJECT}")
        return index

    def _loaded(self, addresses: Sequence[int]) -> list[HotSpotClass]:
        """Return the classes, less those that are being parsed, failed to load, or were replaced by a redefinition."""
        types, classes = self.types, []
        layout, state, loaded = types.offset("Klass", "_layout_helper"), 0, 0
        with self.problems.guard("classes that are not fully loaded may be listed too"):
            state, loaded = types.offset("InstanceKlass", "_init_state"), types.constant("InstanceKlass", "loaded")
        for address in addresses:
            try:
                if self._memory.i32(address + layout) < 0 or self._memory.u8(address + state) >= loaded:
                    classes.append(self.at(address))
            except Damaged as damage:
                self.problems.report(f"the class at {address:#x}: {damage}", damage.address)
        if not self._has_refined_arrays:
            return classes
        # Leave out each array class whose instances belong to a refined class.
        refined = {(each.name, each.loader_data) for each in classes if each.is_array and not _is_abstract(each)}
        return [each for each in classes if not (_is_abstract(each) and (each.name, each.loader_data) in refined)]


def _is_abstract(java_class: HotSpotClass) -> bool:
    return java_class.is_array and java_class.has_kind("ObjArrayKlass")
