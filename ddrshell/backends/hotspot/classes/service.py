"""Finds classes and methods by address and by name."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.fields import FieldTables
from ddrshell.backends.hotspot.classes.heads import Heads
from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.classes.loaders import LoaderGraph
from ddrshell.backends.hotspot.classes.metadata import Metadata
from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.errors import Damaged, Fault
from ddrshell.model.classes import Classes, JavaClass
from ddrshell.model.signatures import class_name
from ddrshell.problems import remembered

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

OBJECT = "java.lang.Object"


class HotSpotClasses(Classes):
    def __init__(self, vm: "HotSpot") -> None:
        self._vm, self._memory, types = vm, vm.memory, vm.types
        self.problems = vm.problems
        self.metadata = Metadata(types)
        self.loaders = LoaderGraph(vm)
        self._classes: dict[int, HotSpotClass] = {}
        self._interfaces: dict[int, Sequence[HotSpotClass]] = {}
        self._methods: dict[int, HotSpotMethod] = {}
        self._heads = Heads(types)
        self.slow_path_bit = types.constant("Klass", "_lh_instance_slow_path_bit")

    def at(self, address: int) -> HotSpotClass:
        found = self._classes.get(address)
        if found is None:
            found = self._classes[address] = HotSpotClass(self._vm, address, self._heads.at(address))
        return found

    @cached_property
    def fields(self) -> FieldTables:
        return FieldTables(self._vm, self.metadata)

    def interfaces_at(self, array: int) -> Sequence[HotSpotClass]:
        """Classes with no interface share one empty array."""
        if array not in self._interfaces:
            self._interfaces[array] = [
                found for found in map(self.at, self.metadata.members(array)) if not found.is_array
            ]
        return self._interfaces[array]

    def method_at(self, address: int) -> HotSpotMethod:
        found = self._methods.get(address)
        if found is None:
            found = self._methods[address] = HotSpotMethod(self._vm, address)
        return found

    @remembered
    def all(self) -> Sequence[HotSpotClass]:
        return self._loaded([address for addresses in self._by_stem().values() for address in addresses])

    def named(self, name: str) -> list[JavaClass]:
        stem = name.partition("/")[0].partition("+0x")[0]
        return [found for found in self._loaded(self._by_stem().get(stem, [])) if found.name == name]

    @remembered
    def _by_stem(self) -> dict[str, list[int]]:
        """Addresses by name, less a hidden class's suffix. It reads no more of a class than its link and its name."""
        index: dict[str, list[int]] = {}
        read, symbol, name = self._memory.u64, self.metadata.symbol, self._vm.types.offset("Klass", "_name")
        for data in reversed(self.loaders.all()):
            with self.problems.guard(f"the classes of the loader data at {data:#x}"):
                for address in self.loaders.class_addresses(data):
                    try:
                        if pointer := read(address + name):  # A class is listed a moment before it gets its name.
                            index.setdefault(class_name(symbol(pointer)).partition("+0x")[0], []).append(address)
                    except Fault as fault:
                        self.problems.report(f"the name of the class at {address:#x}: {fault}", address)
        # The first class of the first loader comes last, so a list that ends too early loses it.
        if not any(found.name == OBJECT for found in self._loaded(index.get(OBJECT, []))):
            self.problems.report(f"the lists of loaders and their classes end before {OBJECT}")
        return index

    def _loaded(self, addresses: Sequence[int]) -> list[HotSpotClass]:
        """Leaves out what is still being parsed, failed to load, or holds the old half of a redefinition."""
        types, found = self._vm.types, []
        layout, state = types.offset("Klass", "_layout_helper"), types.offset("InstanceKlass", "_init_state")
        loaded = types.constant("InstanceKlass", "loaded")
        for address in addresses:
            try:
                if self._memory.i32(address + layout) < 0 or self._memory.u8(address + state) >= loaded:
                    found.append(self.at(address))
            except Damaged as damage:
                self.problems.report(f"the class at {address:#x}: {damage}", damage.address)
        return found
