"""How objects lie on the heap, as far as that needs no class. The header is one word: the class, and flags.

Source: gc_glue_java/ObjectModel.hpp, OpenJ9 0.46 to 0.59.
"""

from functools import cached_property

from ddrshell.backends.openj9.gc.regions import Regions
from ddrshell.backends.openj9.numbers import aligned
from ddrshell.backends.openj9.structures import gc_extensions, reference_size
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.problems import Problems

MIN_OBJECT_SIZE = 16  # Free memory must have room for a link and a size.
MIN_ALIGNMENT = 8


class ObjectModel:
    def __init__(self, java_vm: Struct, problems: Problems) -> None:
        self.java_vm, self.types, self.memory, self.problems = java_vm, java_vm.types, java_vm.types.memory, problems
        omr_vm = java_vm.follow("omrVM")
        self.reference_size = reference_size(java_vm)
        self.compressed = self.reference_size == 4
        self.shift = omr_vm["_compressedPointersShift"] if self.compressed else 0
        self.alignment = omr_vm["_objectAlignmentInBytes"]
        if self.alignment not in (8, 16, 32, 64) or 1 << min(self.shift, 64) > self.alignment:
            raise Damaged(f"objects cannot have alignment {self.alignment} and shift {self.shift}", omr_vm.address)
        self.read_word = self.memory.u32 if self.compressed else self.memory.u64
        constant = self.types.constant
        self.class_mask = -constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT")
        self._hole = constant("J9Consts", "J9_GC_OBJ_HEAP_HOLE")
        self._hashed = constant("J9Object", "OBJECT_HEADER_HAS_BEEN_HASHED_IN_CLASS")
        self.moved = constant("J9Object", "OBJECT_HEADER_HAS_BEEN_MOVED_IN_CLASS")
        tag = self.types.constants("MM_ForwardedHeader").get("OMR_FORWARDED_TAG")
        self.forwarded = tag or constant("MM_ScavengerForwardedHeader", "FORWARDED_TAG")
        # Both bits together mark an object that a failed collection left in place.
        self.forwarding_tags = self.forwarded | self._hole

    @cached_property
    def regions(self) -> Regions:
        return Regions(gc_extensions(self.java_vm), self.problems)

    def current(self, address: int) -> int:
        """Return where an object is now, if a collection in progress has copied it, or else the same address."""
        try:
            header = self.read_word(address) if address else 0
            if (header & self.forwarding_tags) == self.forwarded and self.regions.contains(address):
                # With compressed references the class slot has the lower half, in either byte order.
                upper = self.memory.u32(address + 4) << 32 if self.compressed else 0
                copy = (header | upper) & -MIN_ALIGNMENT
                return copy if self.regions.contains(copy) else address
        except Fault:
            pass  # Whoever reads the object meets the same fault, and reports it.
        return address

    def stored_pointer(self, address: int) -> int:
        """Return the pointer in a slot on the heap, uncompressed."""
        return self.read_word(address) << self.shift

    def consumed(self, size: int) -> int:
        """Return the bytes that an object of this size takes on the heap."""
        return max(aligned(size, self.alignment), MIN_OBJECT_SIZE)
