"""OpenJ9's classes, found through the memory segments that hold them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ddrshell.backends.openj9.classes.by_name import ClassTables
from ddrshell.backends.openj9.classes.fields import FieldLayout
from ddrshell.backends.openj9.classes.methods import OpenJ9Method, constant_pool_of
from ddrshell.backends.openj9.classes.rom import CLASS_FILE_MODIFIERS, MAX_MEMBERS, Rom, relative_text
from ddrshell.backends.openj9.gc.object_model import ObjectModel
from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.backends.openj9.segments import segments_in
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.layout.types import Struct
from ddrshell.model.classes import INTERFACE, MAX_SUPERCLASSES, Classes, JavaClass, JavaField
from ddrshell.model.signatures import PRIMITIVES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import UNREADABLE, Problems, bounded, chain, remembered

MAX_DIMENSIONS = 255
MAX_INSTANCE_SIZE = 1 << 24
HIDDEN_SUFFIX = re.compile(r"/(?:0x)?[0-9a-fA-F]{8,}$")
PRIMITIVE_SIGNATURES = {name: signature for signature, name in PRIMITIVES.items()}

# Every class that is read must start with it, so a wrong value would leave none.
# vm/createramclass.cpp, OpenJ9 0.46 to 0.59.
CLASS_EYECATCHER = 0x99669966
# Field layouts are confirmed against instance sizes, which count the lock word.
NO_LOCK_OFFSET = (1 << 64) - 1


class OpenJ9Class(JavaClass):
    def __init__(self, classes: "OpenJ9Classes", view: Struct) -> None:
        self.classes, self.view, self.address = classes, view, view.address
        self.rom_class = view.follow("romClass")
        self.rom_name = relative_text(classes.memory, self.rom_class.address_of("className"))
        self._arity = 0
        if self.rom_name.startswith("["):
            # All arrays of references share one ROM class, so the name comes from the innermost element's.
            array = view.cast("J9ArrayClass")
            self._arity = bounded(array["arity"], MAX_DIMENSIONS, "the number of dimensions", self.address)
            leaf = classes.checked_view(array["leafComponentType"]).follow("romClass")
        else:
            leaf = self.rom_class
        self._leaf_name = relative_text(classes.memory, leaf.address_of("className"))
        self._leaf_is_primitive = bool(leaf["modifiers"] & classes.rom.access_flag("J9AccClassInternalPrimitiveType"))
        # As in Class.getName(), the suffix that makes a hidden class's name unique keeps its slash.
        dots = self._leaf_name.count("/") - bool(leaf["extraModifiers"] & classes.hidden_class_flags)
        self.name = self._leaf_name.replace("/", ".", dots) + "[]" * self._arity

    @cached_property
    def superclass(self) -> "OpenJ9Class | None":
        mask = self.view.types.constant("J9Consts", "J9_JAVA_CLASS_DEPTH_MASK")
        depth = bounded(self.view["classDepthAndFlags"] & mask, MAX_SUPERCLASSES, "the class depth", self.address)
        return self.classes.at(self.classes.memory.u64(self.view["superclasses"] + 8 * (depth - 1))) if depth else None

    @cached_property
    def interfaces(self) -> Sequence["OpenJ9Class"]:
        """Return the interfaces in the class's iTable, which has the inherited ones too."""
        tables = self.view.follow("iTable", as_type="J9ITable").linked("next", limit=MAX_MEMBERS)
        addresses = dict.fromkeys(table["interfaceClass"] for table in tables)
        return [self.classes.at(address) for address in addresses if address != self.address]

    @property
    def modifiers(self) -> int:
        nested = self.rom_class["extraModifiers"] & self.classes.rom.access_flag("J9AccClassInnerClass")
        return self.rom_class["memberAccessFlags" if nested else "modifiers"] & CLASS_FILE_MODIFIERS

    @cached_property
    def loader(self) -> int:
        java_vm, loader = self.classes.java_vm, self.view.follow("classLoader")
        if loader.address == java_vm["anonClassLoader"]:  # It only holds the memory; the host's loader counts.
            leaf = self.view.cast("J9ArrayClass").follow("leafComponentType") if self._arity else self.view
            loader = leaf.follow("hostClass").follow("classLoader")
        is_boot = loader.address == java_vm["systemClassLoader"]
        return 0 if is_boot else self.classes.object_model().current(loader["classLoaderObject"])

    @property
    def mirror(self) -> int:
        return self.classes.object_model().current(self.view["classObject"])

    @cached_property
    def element_signature(self) -> str | None:
        if not self._arity:
            return None
        primitive = self._leaf_is_primitive and PRIMITIVE_SIGNATURES.get(self._leaf_name)
        return "[" * (self._arity - 1) + (primitive or f"L{self._leaf_name};")

    @property
    def component(self) -> "OpenJ9Class | None":
        if self.element_signature is None or self.element_signature in PRIMITIVES:
            return None
        return self.classes.at(self.view.cast("J9ArrayClass")["componentType"])

    @property
    def has_instances(self) -> bool:
        """Return whether it has instances with fields. An interface keeps its method count in their size."""
        return not (self._arity or self._leaf_is_primitive or self.rom_class["modifiers"] & INTERFACE)

    @cached_property
    def unaligned_size(self) -> int:
        """Return the size of an instance's header and fields."""
        size = bounded(self.view["totalInstanceSize"], MAX_INSTANCE_SIZE, "the instance size", self.address)
        return self.classes.layout.header + size

    @property
    def instance_size(self) -> int | None:
        if not self.has_instances:
            return None if self._arity else 0
        return self.classes.object_model().consumed(self.unaligned_size)

    @cached_property
    def lock_offset(self) -> int | None:
        """Return the lock word's offset, or None if instances keep their locks in the monitor tables."""
        offset = self.view["lockOffset"]
        return None if offset == NO_LOCK_OFFSET else offset

    @cached_property
    def declared_fields(self) -> Sequence[JavaField]:
        return [] if self._arity or self._leaf_is_primitive else self.classes.layout.fields(self)

    @cached_property
    def instance_fields(self) -> Sequence[JavaField]:
        """Return an instance's fields, without Object's lock word where this class has given it up."""
        owners = [self.classes.at(owner.address) for owner in reversed(self.lineage)] if self.has_instances else []
        if len(owners) > 1 and owners[0].lock_offset != owners[1].lock_offset:
            del owners[0]
        return [field for owner in owners for field in owner.declared_fields if not field.is_static]

    @property
    def static_base(self) -> int:
        return 0 if self._arity else self.view["ramStatics"]

    @cached_property
    def method_addresses(self) -> range:
        if self._arity:
            return range(0)
        first, size = self.view["ramMethods"], self.view.types.size("J9Method")
        count = bounded(self.rom_class["romMethodCount"], MAX_MEMBERS, "the method count", self.rom_class.address)
        return range(first, first + count * size, size)

    @property
    def methods(self) -> Sequence[OpenJ9Method]:
        return [self.classes.method_at(address) for address in self.method_addresses]

    @cached_property
    def source_file(self) -> str | None:
        return None if self._arity else self.classes.rom.source_file(self.rom_class)


class UnloadedClass(OpenJ9Class):
    """What is left of an unloaded class. A gap too small for a free list keeps its dead objects.

    Until the VM has overwritten those, it keeps their J9Class for their size, but frees the names, fields and methods.
    """

    modifiers = mirror = static_base = 0
    component = None

    def __init__(self, classes: "OpenJ9Classes", view: Struct) -> None:
        self.classes, self.view, self.address = classes, view, view.address
        self._arity = int(bool(view["classDepthAndFlags"] & classes.rom.access_flag("J9AccClassRAMArray")))
        self.name = "(unloaded class)" + "[]" * self._arity
        self.superclass, self.interfaces, self.loader, self.source_file = None, (), 0, None
        self.element_signature = "Ljava/lang/Object;" if self._arity else None
        self.declared_fields = self.instance_fields = ()
        self.method_addresses = range(0)

    @property
    def has_instances(self) -> bool:
        return not self._arity


class OpenJ9Classes(Classes):
    def __init__(self, java_vm: Struct, problems: Problems, object_model: Lazy[ObjectModel]) -> None:
        self.java_vm, self.types, self.memory, self.problems = java_vm, java_vm.types, java_vm.types.memory, problems
        self.object_model, self.rom, self.tables = object_model, Rom(self.types), ClassTables(java_vm)
        self.layout = FieldLayout(java_vm, self.rom)
        self.hidden_class_flags = self.rom.access_flag("J9AccClassAnonClass") | self.rom.access_flag("J9AccClassHidden")
        self._flags_offset = self.types.offset("J9Class", "classDepthAndFlags")
        self._gone_flags = self.rom.access_flag("J9AccClassDying") | self.rom.access_flag("J9AccClassHotSwappedOut")
        self._classes: dict[int, OpenJ9Class] = {}
        self._methods: dict[int, OpenJ9Method] = {}

    def checked_view(self, address: int) -> Struct:
        view = self.types.view("J9Class", address)
        if address % self.types.constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT") or not address:
            raise Damaged(f"{address:#x} is not the address of a class", address)
        if view["eyecatcher"] != CLASS_EYECATCHER:
            raise Damaged(f"no class is at {address:#x}: its eyecatcher is {view['eyecatcher']:#x}", address)
        return view

    def at(self, address: int) -> OpenJ9Class:
        if address not in self._classes:
            self._classes[address] = OpenJ9Class(self, self.checked_view(address))
        return self._classes[address]

    def method_at(self, address: int) -> OpenJ9Method:
        if address not in self._methods:
            method = self.types.view("J9Method", address)
            owner = self.at(self.types.view("J9ConstantPool", constant_pool_of(method))["ramClass"])
            # A frame may still run a method of an earlier version of a redefined class.
            for version in (self.at(view.address) for view in owner.view.linked("replacedClass")):
                if address in version.method_addresses:
                    self._methods[address] = OpenJ9Method(version, version.method_addresses.index(address), method)
                    break
            else:
                raise Damaged(f"no method is at {address:#x}: {owner.name} has none there", address)
        return self._methods[address]

    @remembered
    def all(self) -> Sequence[OpenJ9Class]:
        return self._readable_classes(self._current_addresses())

    def named(self, name: str) -> list[JavaClass]:
        """Return the classes of this name, without building the others."""
        rom_name = name.replace(".", "/")
        classes = self._readable_classes(self._addresses_named(rom_name.rstrip("[]")))
        for _ in range(name.count("[")):
            arrays = [array for java_class in classes if (array := java_class.view["arrayClass"])]
            classes = self._readable_classes(arrays)
        return [java_class for java_class in classes if java_class.name.replace(".", "/") == rom_name]

    def _addresses_named(self, name: str) -> list[int]:
        # The segments hold every class, so they also answer when the quicker tables are damaged.
        if name not in PRIMITIVE_SIGNATURES and not HIDDEN_SUFFIX.search(name):
            with suppress(*UNREADABLE):
                return [address for address in self.tables.find(name) if self.is_current(address)]
        return self._by_rom_name().get(name, [])

    def is_current(self, address: int) -> bool:
        """Return whether the class is neither being unloaded nor replaced by a redefinition."""
        return not self.memory.u64(address + self._flags_offset) & self._gone_flags

    def _readable_classes(self, addresses: Sequence[int]) -> list[OpenJ9Class]:
        classes = []
        for address in addresses:
            with self.problems.guard(f"the class at {address:#x}"):
                classes.append(self.at(address))
        return classes

    @remembered
    def _by_rom_name(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for address in self._current_addresses():
            with self.problems.guard(f"the name of the class at {address:#x}"):
                index.setdefault(self.tables.rom_name(address), []).append(address)
        return index

    @remembered
    def _current_addresses(self) -> list[int]:
        read, link = self.memory.u64, self.types.offset("J9Class", "nextClassInSegment")
        addresses: list[int] = []
        with self.problems.guard("the list of class segments"):
            for segment in self._segments():
                with self.problems.guard(f"the classes in the segment at {segment.address:#x}"):
                    listed = chain(read(segment["heapBase"]), lambda previous: read(previous + link))
                    addresses.extend(filter(self.is_current, listed))
        return addresses

    def _segments(self) -> Iterator[Struct]:
        """Yield the segments of RAM classes. Each starts with a pointer to its newest class."""
        holds_classes = self.types.constant("J9MemorySegment", "MEMORY_TYPE_RAM_CLASS")
        segments, listed = self.java_vm.follow("classMemorySegments"), 0
        for segment in segments_in(segments):
            listed += 1
            if segment["type"] & holds_classes:
                yield segment
        made = sum(1 for _ in pool_elements(segments.follow("segmentPool"), "J9MemorySegment"))
        if listed < made - 1:  # One may be about to be linked.
            raise Damaged(f"it ends after {listed:,} of the {made:,} in its pool", segments.address)
