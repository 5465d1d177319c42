"""OpenJ9's objects. Sources: gc_glue_java/ObjectModel.hpp and oti/ObjectHash.hpp, OpenJ9 0.46 to 0.59."""

from collections.abc import Iterator
from functools import cache, cached_property

from ddrshell.backends.openj9.arrays import Arrays
from ddrshell.backends.openj9.classes.service import OpenJ9Class, OpenJ9Classes, UnloadedClass
from ddrshell.backends.openj9.gc.object_model import ObjectModel
from ddrshell.backends.openj9.numbers import U32, aligned, murmur3, signed
from ddrshell.backends.openj9.structures import Lazy, is_balanced
from ddrshell.layout.types import Struct
from ddrshell.model.objects import JavaObject, Objects, Slot
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

HASH_SIZE = 4
# The identity hash is MurmurHash3 of the address. A dump keeps no second copy to check it by, except in the hash
# tables of Java code, which the tests compare it with.
DEFAULT_SALT = 1421595292  # mixed with the address of the VM


class OpenJ9Objects(ObjectModel, Objects):
    def __init__(self, java_vm: Struct, problems: Problems, classes: Lazy[OpenJ9Classes]) -> None:
        super().__init__(java_vm, problems)
        self._classes, self.class_at = classes, cache(self._class_at)

    @property
    def classes(self) -> OpenJ9Classes:
        return self._classes()

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays(self)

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

    def _class_at(self, address: int) -> OpenJ9Class:
        """Return the class that a header names. A dead object's may have been unloaded."""
        view = self.classes.checked_view(address)
        unloaded = view["classDepthAndFlags"] & self.classes.rom.access_flag("J9AccClassDying")
        return UnloadedClass(self.classes, view) if unloaded else self.classes.at(address)

    def extent_of(self, address: int) -> int:
        """Return the distance to the next object. An array's leaves lie elsewhere."""
        size, hash_offset = self._size_and_hash_offset(address)
        return self.consumed(max(size, hash_offset + HASH_SIZE) if self.read_word(address) & self.moved else size)

    def size_of(self, address: int) -> int:
        """Count as jdmpview does: with an array's leaves, but not its off-heap data, nor a hash that a move added."""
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
        # It follows from the address until the object first moves, and is then stored.
        _, hash_offset = self._size_and_hash_offset(address)
        header = self.read_word(address)
        if header & self.moved:
            return self.memory.i32(address + hash_offset)
        if not header & self._hashed:
            return None
        high, low = divmod(address // self.alignment, 1 << 32)
        value = murmur3(self._salt(address), [low, high])
        positive = self.types.constants("J9Consts").get("J9_EXTENDED_RUNTIME_POSITIVE_HASHCODE", 0)
        return value & (U32 >> 1) if self.java_vm["extendedRuntimeFlags"] & positive else signed(value, 32)

    def is_pinned(self, address: int) -> bool | None:
        # Balanced counts the JNI critical sections in each region. The other policies hold off collections instead.
        entry = self.regions.table_entry(address) if is_balanced(self.java_vm) else None
        region = entry and entry.cast("MM_HeapRegionDescriptorVLHGC")
        return bool(region["_criticalRegionsInUse"]) if region and region.has("_criticalRegionsInUse") else None

    def mirrored_class(self, address: int) -> OpenJ9Class | None:
        if self.class_of(address).name != "java.lang.Class":
            return None
        java_class = JavaObject(self, address).integer("vmRef")
        return self.classes.at(java_class) if java_class else None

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
        """Return the salt of an object's hash. The nursery, or each region, gets a new one when it is emptied."""
        data = self.java_vm.follow("identityHashData")
        policies = self.types.constants("J9IdentityHashData")
        policy, start = data["hashSaltPolicy"], data["hashData1"]
        if policy == policies["J9_IDENTITY_HASH_SALT_POLICY_NONE"] or not start <= address < data["hashData2"]:
            return (DEFAULT_SALT ^ self.java_vm.address) & U32
        by_region = policy == policies["J9_IDENTITY_HASH_SALT_POLICY_REGION"]
        index = (address - start) >> data["hashData3"] if by_region else 0
        return self.memory.u32(data.address_of("hashSaltTable") + HASH_SIZE * index)
