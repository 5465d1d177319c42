"""Which classes can be unloaded, and the objects that a class or a loader keeps through the VM's own structures."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from ddrshell.arch.byte_order import LITTLE
from ddrshell.backends.openj9.classes.ram_pool import POOL_OBJECTS
from ddrshell.backends.openj9.classes.rom import MAX_MEMBERS, relative
from ddrshell.backends.openj9.classes.service import OpenJ9Classes
from ddrshell.backends.openj9.pools import hash_table_words
from ddrshell.backends.openj9.structures import gc_extensions
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

MAX_ENTRIES = 1 << 20
PERMANENT_LOADERS = {
    "systemClassLoader": "boot loader",
    "extensionClassLoader": "platform loader",
    "applicationClassLoader": "application loader",
}
# Which of these a VM has depends on how it implements method handles.
CLASS_ARRAYS = {
    "call site": ("callSites", "callSiteCount"),
    "invoke cache": ("invokeCache", "invokeCacheCount"),
    "method type": ("methodTypes", "methodTypeCount"),
    "variable handle type": ("varHandleMethodTypes", "varHandleMethodTypeCount"),
}


class ClassReferences:
    """The `of_` methods give (label, address) pairs, null ones included."""

    def __init__(self, java_vm: Struct, classes: OpenJ9Classes) -> None:
        self._classes, self.types, self.memory = classes, classes.types, classes.memory
        self._permanent_loaders = {java_vm[field] for field in PERMANENT_LOADERS} - {0}
        self._unloads = bool(gc_extensions(java_vm, "MM_GCExtensions")["dynamicClassUnloading"])
        self._anonymous = self.types.constant("J9JavaClassFlags", "J9ClassIsAnonymous")
        kinds = self.types.constants("J9ConstantPool")
        self._object_words = {
            kinds[f"J9CPTYPE_{kind}"]: [self.types.offset(entry, field) // WORD for field in fields]
            for kind, (entry, *fields) in POOL_OBJECTS.items()
            if f"J9CPTYPE_{kind}" in kinds
        }
        self._class_kind = self.types.constant("J9ConstantPool", "J9CPTYPE_CLASS")
        self._kind_bits = self.types.constant("J9ConstantPool", "J9_CP_BITS_PER_DESCRIPTION")
        self._entry_words = self.types.size("J9RAMConstantPoolItem") // WORD
        self._class_word = self.types.offset("J9RAMClassRef", "value") // WORD
        if max(self._class_word, *map(max, self._object_words.values()), 0) >= self._entry_words:
            size = self._entry_words * WORD
            raise Damaged(f"{self.types.source} puts a field outside a constant pool entry of {size:,} bytes")
        self._class_alignment = self.types.constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT")
        self._unloadable_mirror = cache(self._mirror_unless_root)

    def is_anonymous(self, java_class: Struct) -> bool:
        """Return whether a class is anonymous: it names its host's loader as its own, but is unloaded by itself."""
        return bool(java_class["classFlags"] & self._anonymous)

    def is_permanent(self, java_class: Struct) -> bool:
        built_in = java_class["classLoader"] in self._permanent_loaders
        return not self._unloads or (built_in and not self.is_anonymous(java_class))

    def of_class(self, address: int) -> Iterator[tuple[str, int]]:
        """Yield what a class keeps. Earlier versions of a redefined class keep theirs too."""
        view = self._classes.checked_view
        for version in map(view, chain(address, lambda newer: view(newer)["replacedClass"])):
            yield from self._constant_pool(version)
            yield from self._linked_calls(version)
            yield from self._compiled_constants(version)
            yield "array class", self._unloadable_mirror(version["arrayClass"])

    def of_loader(self, loader: Struct) -> Iterator[tuple[str, int]]:
        if modules := loader.follow("moduleHashTable"):
            for module in hash_table_words(modules):
                yield from self.of_module(self.types.view("J9Module", module))
        if classes := loader.follow("classHashTable"):
            # An entry with a tag in its low bits is a package.
            for entry in hash_table_words(classes):
                mirror = 0 if entry % self._class_alignment else self._unloadable_mirror(entry)
                if mirror and self.types.view("J9Class", entry)["classLoader"] != loader.address:
                    yield "class from another loader", mirror

    def of_module(self, module: Struct) -> Iterator[tuple[str, int]]:
        yield "module", module["moduleObject"]
        yield "module version", module["version"]
        if module.follow("moduleName").type == "J9Object":  # Later releases keep the name outside the heap.
            yield "module name", module["moduleName"]

    def _mirror_unless_root(self, address: int) -> int:
        """Return a class's mirror, or 0 for a class that is a root anyway."""
        view = self._classes.checked_view(address) if address else None
        return view["classObject"] if view and not self.is_permanent(view) else 0

    def _constant_pool(self, java_class: Struct) -> Iterator[tuple[str, int]]:
        rom = java_class.follow("romClass")
        count = bounded(rom["ramConstantPoolCount"], MAX_MEMBERS, "the size of the constant pool", rom.address)
        if not count:
            return
        words = self.memory.words(java_class["ramConstantPool"], count * self._entry_words)
        description = relative(self.memory, rom.address_of("cpShapeDescription"))
        packed = self.memory.array("I", description, -(-count * self._kind_bits // 32))
        kinds = b"".join(LITTLE.bytes_of(word, 4) for word in packed)  # The first is in a word's lowest bits.
        if self._kind_bits == 4:
            kinds = bytes(kind for pair in kinds for kind in (pair & 0xF, pair >> 4))
        for first, kind in zip(range(0, len(words), self._entry_words), kinds, strict=False):
            if kind == self._class_kind:
                yield "constant pool", self._unloadable_mirror(words[first + self._class_word])
            elif kind in self._object_words:
                yield from (("constant pool", words[first + word]) for word in self._object_words[kind])

    def _linked_calls(self, java_class: Struct) -> Iterator[tuple[str, int]]:
        rom = java_class.follow("romClass")
        is_array = rom["modifiers"] & self._classes.rom.access_flag("J9AccClassArray")
        for label, (array, length) in CLASS_ARRAYS.items():
            # The ROM class of an array ends before these counts.
            if java_class.has(array) and not is_array and java_class[array]:
                count = bounded(rom[length], MAX_ENTRIES, length, rom.address)
                yield from ((label, word) for word in self.memory.words(java_class[array], count))

    def _compiled_constants(self, java_class: Struct) -> Iterator[tuple[str, int]]:
        """Yield compiled code's constants, from a ring with a node for each method after one that marks its start."""
        if not (java_class.has("constRefArrays") and (start := java_class.follow("constRefArrays"))):
            return
        for node in islice(start.linked("nextInClass", ring=True), 1, None):
            count = bounded(node["count"], MAX_ENTRIES, "the number of constants", node.address)
            yield from (("constant in compiled code", word) for word in self.memory.words(node["references"], count))
