"""Objects in a HotSpot heap: their headers, their sizes, and the ways that a reference is stored."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.marks import Marks
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaField
from ddrshell.model.objects import JavaObject, Objects, Slot
from ddrshell.model.signatures import flattened, is_flat
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.service import HotSpotClasses

NARROW = 4
SEARCHED_AT_ONCE = 1 << 24
MAX_LENGTH = (1 << 31) - 1
MIRROR = "java/lang/Class"
STACK_CHUNK = "jdk/internal/vm/StackChunk"


class Compression(NamedTuple):
    base: int
    shift: int

    def expand(self, narrow: int) -> int:
        return self.base + (narrow << self.shift)


def _compression(types: VmStructs, owner: str, old_name: str) -> Compression:
    view = types.view(owner if types.has(owner) else "Universe")
    return Compression(view["_base", f"{old_name}._base"], view["_shift", f"{old_name}._shift"] & 63)


class HotSpotObjects(Objects):
    def __init__(
        self, types: VmStructs, flags: FlagTable, classes: Lazy["HotSpotClasses"], collector: Lazy[Collector]
    ) -> None:
        self.memory, self._types, self._classes, self._collector = types.memory, types, classes, collector
        self.marks = Marks(types, flags)
        self.compact_headers = bool(flags.value("UseCompactObjectHeaders"))
        self.narrow_references: Compression | None = None
        self.narrow_classes: Compression | None = None
        if flags.value("UseCompressedOops"):
            self.narrow_references = _compression(types, "CompressedOops", "_narrow_oop")
        if flags.value("UseCompressedClassPointers") is not False:
            self.narrow_classes = _compression(types, "CompressedKlassPointers", "_narrow_klass")
        self.reference_size = NARROW if self.narrow_references else WORD
        alignment = flags.value("ObjectAlignmentInBytes") or WORD
        if alignment not in (8, 16, 32, 64, 128, 256):
            raise Damaged(f"the flag ObjectAlignmentInBytes is {alignment!r}, which no VM allows")
        self.alignment = int(alignment)
        if self.compact_headers:
            self.class_offset, self.header_size = 0, WORD
        else:
            self.class_offset = types.offset("oopDesc", "_metadata._klass", "_compressed_klass")
            self.header_size = self.class_offset + (NARROW if self.narrow_classes else WORD)

    @cached_property
    def classes(self) -> "HotSpotClasses":
        return self._classes()

    @cached_property
    def collector(self) -> Collector:
        return self._collector()

    def from_word(self, word: int) -> int:
        """Return the object that an uncompressed word, not in a frame, refers to; 0 for null."""
        return self.collector.resolve(word) if word else 0

    def from_narrow(self, word: int) -> int:
        if self.narrow_references is None:
            raise Damaged(f"{word:#x} is taken for a compressed reference, but this VM has none")
        return self.collector.resolve(self.narrow_references.expand(word)) if word else 0

    def from_handle(self, address: int) -> int:
        """Return the object behind the OopHandle or WeakHandle that is at this address; 0 if there is none."""
        slot = self.memory.u64(address)
        return self.from_word(self.memory.u64(slot)) if slot else 0

    def from_field(self, view: Struct, name: str) -> int:
        """Return the object in a field of the VM's that is an oop in some releases and a handle in others."""
        field = view.types.field(view.type, name)
        address = field.offset if field.static else view.address + field.offset
        if "Handle" in field.type:
            return self.from_handle(address)
        return self.from_word(self.memory.u64(address))

    def reference_at(self, slot: Slot) -> int:
        if self.narrow_references:
            return self.from_narrow(self.memory.u32(slot.address))
        return self.from_word(self.memory.u64(slot.address))

    def slot_size(self, slot: Slot) -> int:
        if is_flat(slot.signature):
            raise flattened(slot.signature, slot.address or None)
        return super().slot_size(slot)

    def static_slot(self, field: JavaField) -> Slot:
        self.collector.warn_if_unsettled()
        return super().static_slot(field)

    def mirror_of(self, klass: Struct) -> int:
        """Return a Klass's Class object. A compaction adjusts the reference before it moves the object."""
        named = self.from_field(klass, "_java_mirror")
        if not (named and self.collector.is_unsettled) or self._is_mirror(named, klass.address):
            return named
        for address in self._mirrors_by_class.get(klass.address, ()):
            if self._is_mirror(address, klass.address):
                return address
        raise Damaged(f"the Class object of the class at {klass.address:#x} is not at {named:#x}", named)

    def _is_mirror(self, address: int, klass: int) -> bool:
        with suppress(Damaged):
            is_class = self.class_of(address).internal_name == MIRROR
            return is_class and self.memory.u64(address + self._klass_offset) == klass
        return False

    @cached_property
    def _mirrors_by_class(self) -> dict[int, list[int]]:
        """Return the addresses in the heap that would be a Class object, to judge by their pointer to a class."""
        import numpy as np

        classes = np.array([each.address for each in self.classes.all()], np.uint64)
        places: dict[int, list[int]] = {}
        for space in self.collector.spaces():
            for start, end, buffer, offset in self.memory.held(space.start, space.start + (space.used or 0)):
                for piece in range(0, end - start - WORD + 1, SEARCHED_AT_ONCE):
                    count = min(SEARCHED_AT_ONCE, end - start - piece) // WORD
                    words = np.frombuffer(buffer, self.memory.order.dtype("u8"), count, offset + piece)
                    for index in np.flatnonzero(np.isin(words, classes)).tolist():
                        address = start + piece + index * WORD - self._klass_offset
                        places.setdefault(int(words[index]), []).append(address)
        return places

    @cached_property
    def _klass_offset(self) -> int:
        return self._types.view("java_lang_Class")["_klass_offset"]

    def stored_form(self, slot: Slot, address: int) -> int:
        if self.narrow_references and address:
            return (address - self.narrow_references.base) >> self.narrow_references.shift
        return self.collector.stored_form(address)

    def interpretations(self, word: int) -> Iterator[int]:
        yield from self.collector.interpretations(word)
        if self.narrow_references and 0 < word < 1 << 32:
            yield from self.collector.interpretations(self.narrow_references.expand(word))

    def class_pointer(self, address: int) -> int:
        """Return the address of the Klass that an object's header names, unchecked."""
        if self.narrow_classes is None:
            return self.memory.u64(address + self.class_offset)
        if self.compact_headers:
            narrow = self.memory.u64(address) >> self.marks.constant("klass_shift")
        else:
            narrow = self.memory.u32(address + self.class_offset)
        return self.narrow_classes.expand(narrow) if narrow else 0

    def class_of(self, address: int) -> HotSpotClass:
        if not self.collector.contains(address):
            raise Damaged(f"{address:#x} is not in the Java heap", address)
        if address % self.alignment:
            raise Damaged(f"{address:#x} is not aligned to {self.alignment} bytes, as objects are", address)
        self.collector.warn_if_unsettled()
        pointer = self.class_pointer(address)
        try:
            return self.classes.at(pointer)
        except Damaged as damage:
            raise Damaged(f"the header at {address:#x} names no class: {damage}", address) from damage

    def size_of(self, address: int) -> int:
        java_class = self.class_of(address)
        size = java_class.instance_size
        if size is None:
            size = java_class.array_base + self.length_of(address) * java_class.element_size
        elif java_class.internal_name == MIRROR:
            words = self.memory.i32(address + self._types.view("java_lang_Class")["_oop_size_offset"])
            size = bounded(words, MAX_LENGTH, "the size of the Class object", address) * WORD
        elif java_class.internal_name == STACK_CHUNK:
            words = bounded(JavaObject(self, address).integer("size"), MAX_LENGTH, "the size of the stack", address)
            bits = words * WORD // self.reference_size  # After the stack, a bit for each place a reference can be.
            size += (words + (bits + 63) // 64) * WORD
        return size + -size % self.alignment

    def length_of(self, address: int) -> int:
        length = self.memory.i32(address + self.header_size)
        # A collector that scans a large array in pieces keeps its place in the length of one of the two copies.
        if original := self.collector.originals.get(address):
            length = max(length, self.memory.i32(original + self.header_size))
        return bounded(length, MAX_LENGTH, "the length of the array", address)

    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        java_class = self.class_of(address)
        yield address + java_class.array_base + start * java_class.element_size, count

    def identity_hash(self, address: int) -> int | None:
        return self.marks.identity_hash(address)

    def is_pinned(self, address: int) -> bool | None:
        return self.collector.has_pinned(address) or None

    def mirrored_class(self, address: int) -> HotSpotClass | None:
        if self.class_of(address).internal_name != MIRROR:
            return None
        pointer = self.memory.u64(address + self._klass_offset)
        return self.classes.refined(self.classes.at(pointer)) if pointer else None
