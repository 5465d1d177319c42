"""OpenJ9's objects. The header is one word: the class, with flags in its low byte.

Source: gc_glue_java/ObjectModel.hpp, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.arrays import Arrays
from ddrshell.backends.openj9.classes.rom import aligned
from ddrshell.backends.openj9.classes.service import OpenJ9Class
from ddrshell.backends.openj9.classes.unloaded import UnloadedClass
from ddrshell.backends.openj9.gc.regions import Regions
from ddrshell.backends.openj9.identity_hash import DEFAULT_SALT, U32, murmur3
from ddrshell.model.classes import Classes
from ddrshell.model.objects import JavaObject, Objects, Slot
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import Damaged, Fault

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

HASH_SIZE = 4
MIN_OBJECT_SIZE = 16  # Free memory must have room for a link and a size.
MIN_ALIGNMENT = 8


class OpenJ9Objects(Objects):
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm, self.memory, self.types = vm, vm.memory, vm.types
        self.reference_size = vm.reference_size
        self.compressed = self.reference_size == 4
        self.shift = vm.omr_vm["_compressedPointersShift"] if self.compressed else 0
        self.alignment = vm.omr_vm["_objectAlignmentInBytes"]
        if self.alignment not in (8, 16, 32, 64) or 1 << min(self.shift, 64) > self.alignment:
            raise Damaged(f"objects cannot have alignment {self.alignment} and shift {self.shift}", vm.omr_vm.address)
        self.read_word = self.memory.u32 if self.compressed else self.memory.u64
        constant = self.types.constant
        self.class_mask = -constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT")
        self._hole = constant("J9Consts", "J9_GC_OBJ_HEAP_HOLE")
        self._hashed = constant("J9Object", "OBJECT_HEADER_HAS_BEEN_HASHED_IN_CLASS")
        self.moved = constant("J9Object", "OBJECT_HEADER_HAS_BEEN_MOVED_IN_CLASS")
        self.forwarded = self.types.constants("MM_ForwardedHeader").get("OMR_FORWARDED_TAG") or constant(
            "MM_ScavengerForwardedHeader", "FORWARDED_TAG"
        )
        # Both bits together mark an object that a failed collection left in place.
        self.forwarding_tags = self.forwarded | self._hole
        self._classes: dict[int, OpenJ9Class] = {}

    @property
    def classes(self) -> Classes:
        return self.vm.classes

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.vm)

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays(self)

    def current(self, address: int) -> int:
        """Where the object is now, if a collection in progress has copied it. Any other address stays as it is."""
        try:
            if (
                address
                and (self.read_word(address) & self.forwarding_tags) == self.forwarded
                and self.regions.contains(address)
            ):
                # With compressed references the class slot has the lower half, in either byte order.
                upper = self.memory.u32(address + 4) << 32 if self.reference_size == 4 else 0
                copy = (self.read_word(address) | upper) & -MIN_ALIGNMENT
                return copy if self.regions.contains(copy) else address
        except Fault:
            pass  # Whoever reads the object meets the same fault, and reports it.
        return address

    def stored_pointer(self, address: int) -> int:
        """The pointer in a slot on the heap, uncompressed."""
        return self.read_word(address) << self.shift

    def reference_at(self, slot: Slot) -> int:
        return self.current(self.memory.u64(slot.address) if slot.static else self.stored_pointer(slot.address))

    def stored_form(self, slot: Slot, address: int) -> int:
        return address if slot.static else address >> self.shift

    def slot_size(self, slot: Slot) -> int:
        return PRIMITIVE_SIZES.get(slot.signature, 8 if slot.static else self.reference_size)

    def interpretations(self, word: int) -> Iterator[int]:
        yield self.current(word)
        if self.shift and word <= U32:
            yield self.current(word << self.shift)

    def class_of(self, address: int) -> OpenJ9Class:
        if not self.regions.contains(address):
            raise Damaged(f"{address:#x} is not on the Java heap", address)
        if address % self.alignment:
            raise Damaged(f"{address:#x} is not aligned to {self.alignment} bytes", address)
        header = self.read_word(address)
        if (header & self.forwarding_tags) == self._hole:
            raise Damaged(f"the word at {address:#x} is {header:#x}, which marks free memory, not an object", address)
        try:
            return self.class_at(header & self.class_mask)
        except Damaged as damage:
            message = f"the header at {address:#x} is {header:#x}, which leads to no class ({damage})"
            raise Damaged(message, address) from damage

    def class_at(self, address: int) -> OpenJ9Class:
        """The class that a header names. A dead object's may have been unloaded."""
        if address not in self._classes:
            classes = self.vm.classes
            view = classes.checked_view(address)
            unloaded = view["classDepthAndFlags"] & classes.rom.access_flag("J9AccClassDying")
            self._classes[address] = UnloadedClass(classes, view) if unloaded else classes.at(address)
        return self._classes[address]

    def consumed(self, size: int) -> int:
        """What an object of this size takes on the heap."""
        return max(aligned(size, self.alignment), MIN_OBJECT_SIZE)

    def extent_of(self, address: int) -> int:
        """The distance to the next object. An array's leaves lie elsewhere."""
        size, hash_offset = self._size_and_hash_offset(address)
        return self.consumed(max(size, hash_offset + HASH_SIZE) if self.read_word(address) & self.moved else size)

    def size_of(self, address: int) -> int:
        """As jdmpview counts: with an array's leaves, but not its off-heap data, nor a hash that a move added."""
        java_class = self.class_of(address)
        if not java_class.is_array:
            return self.consumed(java_class.unaligned_size)
        if not self.arrays.length(address):
            return self.consumed(self.arrays.header)  # Under balanced, its extent is a word more.
        shape = self.arrays.shape(address, self.element_size(java_class))
        return self.consumed(shape.spine_size) + shape.leaf_bytes

    def length_of(self, address: int) -> int:
        return self.arrays.length(address)

    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        return self.arrays.runs(address, self.element_size(self.class_of(address)), start, count)

    def identity_hash(self, address: int) -> int | None:
        """It follows from the address until the object first moves, and is then stored."""
        _, hash_offset = self._size_and_hash_offset(address)
        header = self.read_word(address)
        if header & self.moved:
            return self.memory.i32(address + hash_offset)
        if not header & self._hashed:
            return None
        high, low = divmod(address // self.alignment, 1 << 32)
        value = murmur3(self._salt(address), [low, high])
        positive = self.types.constants("J9Consts").get("J9_EXTENDED_RUNTIME_POSITIVE_HASHCODE", 0)
        if self.vm.java_vm["extendedRuntimeFlags"] & positive:
            return value & (U32 >> 1)
        return value - ((value >> 31) << 32)

    def is_pinned(self, address: int) -> bool | None:
        """Balanced counts the JNI critical sections in each region. The other policies hold off collections instead."""
        balanced = self.vm.omr_vm["gcPolicy"] == self.types.constant("J9Consts", "J9_GC_POLICY_BALANCED")
        entry = self.regions.table_entry(address) if balanced else None
        region = entry and entry.cast("MM_HeapRegionDescriptorVLHGC")
        return bool(region["_criticalRegionsInUse"]) if region and region.has("_criticalRegionsInUse") else None

    def mirrored_class(self, address: int) -> OpenJ9Class | None:
        if self.class_of(address).name != "java.lang.Class":
            return None
        java_class = JavaObject(self, address).integer("vmRef")
        return self.vm.classes.at(java_class) if java_class else None

    def element_size(self, array_class: OpenJ9Class) -> int:
        return PRIMITIVE_SIZES.get(array_class.element_signature or "", self.reference_size)

    def _size_and_hash_offset(self, address: int) -> tuple[int, int]:
        java_class = self.class_of(address)
        if not java_class.is_array:
            return java_class.unaligned_size, java_class.view["backfillOffset"]
        element_size = self.element_size(java_class)
        shape = self.arrays.shape(address, element_size)
        # The hash may use the padding after the last element.
        padding = -self.arrays.length(address) * element_size % 8 if shape.kind in ("contiguous", "hybrid") else 0
        return shape.spine_size, aligned(shape.spine_size - padding, HASH_SIZE)

    def _salt(self, address: int) -> int:
        """The nursery, or each region, gets a new salt when it is emptied."""
        data = self.vm.java_vm.follow("identityHashData")
        policies = self.types.constants("J9IdentityHashData")
        policy, start = data["hashSaltPolicy"], data["hashData1"]
        if policy == policies["J9_IDENTITY_HASH_SALT_POLICY_NONE"] or not start <= address < data["hashData2"]:
            return (DEFAULT_SALT ^ self.vm.java_vm.address) & U32
        by_region = policy == policies["J9_IDENTITY_HASH_SALT_POLICY_REGION"]
        index = (address - start) >> data["hashData3"] if by_region else 0
        return self.memory.u32(data.address_of("hashSaltTable") + HASH_SIZE * index)
