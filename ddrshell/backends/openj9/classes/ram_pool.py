"""What the entries of a class's constant pool have been resolved to.

Source: vm/resolvesupport.cpp, and internalRunPreInitInstructions in vm/classsupport.cpp, OpenJ9 0.46 to 0.60.
"""

from ddrshell.backends.openj9.classes.rom_pool import RomPool
from ddrshell.backends.openj9.classes.service import OpenJ9Class
from ddrshell.backends.openj9.numbers import signed
from ddrshell.layout.types import Struct
from ddrshell.model.class_files import UNRESOLVED, UNTOLD, Resolution
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

ARGUMENT_BITS = 8  # A method's entry counts its arguments in the lowest byte, and has its index above that.
ALL_ONES = (1 << 64) - 1
# By the kind of an entry that resolves to an object: its type, and the fields that hold objects.
POOL_OBJECTS = {
    "STRING": ("J9RAMStringRef", "stringObject"),
    "ANNOTATION_UTF8": ("J9RAMStringRef", "stringObject"),
    "METHOD_TYPE": ("J9RAMMethodTypeRef", "type"),
    "METHODHANDLE": ("J9RAMMethodHandleRef", "methodHandle"),
    "CONSTANT_DYNAMIC": ("J9RAMConstantDynamicRef", "value", "exception"),
}


class RamPool:
    def __init__(self, owner: OpenJ9Class, rom_pool: RomPool, objects: Objects) -> None:
        self._owner, self._rom_pool, self._objects = owner, rom_pool, objects
        self._classes, self._types, self._memory = owner.classes, owner.classes.types, owner.classes.memory

    def resolution(self, index: int) -> Resolution:
        kind = self._rom_pool.kind(index)
        if index >= self._owner.rom_class["ramConstantPoolCount"] or kind in ("INT", "FLOAT"):
            return UNTOLD
        if kind == "CLASS":
            address = self._entry("J9RAMClassRef", index)["value"]
            return Resolution(True, self._classes.at(address)) if address else UNRESOLVED
        if kind in POOL_OBJECTS:
            # A dynamic constant that is null, or that failed, is marked in its second word.
            entry_type, *fields = POOL_OBJECTS[kind]
            value, *marks = (self._entry(entry_type, index)[field] for field in fields)
            return Resolution(True) if any(marks) and not value else self._object(value)
        if kind == "FIELD":
            return self._field(index)
        return self._interface_method(index) if kind == "INTERFACE_METHOD" else self._method(index, kind)

    def _entry(self, entry_type: str, index: int) -> Struct:
        size = self._types.size("J9RAMConstantPoolItem")
        return self._types.view(entry_type, self._owner.view["ramConstantPool"] + index * size)

    def _object(self, word: int) -> Resolution:
        if not word:
            return UNRESOLVED
        obj: JavaObject = self._objects.identify(word)
        return Resolution(True, obj)

    def _field(self, index: int) -> Resolution:
        """Return a field's place. A static one's entry has its class, rotated so that flags come first."""
        entry = self._entry("J9RAMFieldRef", index)
        offset, flags = entry["valueOffset"], entry["flags"]
        if flags > offset:
            return Resolution(True, offset=offset + self._classes.layout.header)
        if offset == ALL_ONES or signed(flags, 64) <= 0:
            return UNRESOLVED
        owner = self._classes.at((flags << self._types.constant("J9Consts", "J9_REQUIRED_CLASS_SHIFT")) & ALL_ONES)
        return Resolution(True, owner, slot=owner.static_base + (offset & (ALL_ONES >> 1)))

    def _method(self, index: int, kind: str) -> Resolution:
        """Return a method that is called directly, or the one at a virtual call's offset in the class that it names."""
        entry, initial = self._entry("J9RAMMethodRef", index), self._classes.java_vm.follow("initialMethods")
        method, position = entry["method"], entry["methodIndexAndArgCount"] >> ARGUMENT_BITS
        if method not in (0, initial["initialStaticMethod"], initial["initialSpecialMethod"]):
            return Resolution(True, self._classes.method_at(method))
        if kind == "HANDLE_METHOD":
            return self._object(self._memory.u64(self._owner.view["invokeCache", "methodTypes"] + WORD * position))
        if position == self._types.size("J9Class") + self._types.offset("J9VTableHeader", "initialVirtualMethod"):
            return UNRESOLVED
        class_index = self._types.view("J9ROMMethodRef", self._rom_pool.entry(index))["classRefCPIndex"]
        receiver = self._entry("J9RAMClassRef", class_index)["value"]
        return Resolution(True, self._classes.method_at(self._memory.u64(receiver + position)) if receiver else None)

    def _interface_method(self, index: int) -> Resolution:
        entry, flags = self._entry("J9RAMInterfaceMethodRef", index), self._types.constants("J9Consts")
        word = entry["methodIndexAndArgCount"] >> ARGUMENT_BITS << ARGUMENT_BITS
        if not entry["interfaceClass"] or word == flags["J9_ITABLE_INDEX_UNRESOLVED"]:
            return UNRESOLVED
        owner, position = self._classes.at(entry["interfaceClass"]), word >> flags["J9_ITABLE_INDEX_SHIFT"]
        if not word & flags["J9_ITABLE_INDEX_TAG_BITS"]:
            return Resolution(True, owner, itable_index=position)
        if word & flags["J9_ITABLE_INDEX_OBJECT"]:
            owner = self._classes.at(owner.lineage[-1].address)
        if not word & flags["J9_ITABLE_INDEX_METHOD_INDEX"]:
            return Resolution(True, self._classes.method_at(self._memory.u64(owner.address + position)))
        if position >= len(owner.method_addresses):
            raise Damaged(f"it names method {position:,} of {owner.name}, which has fewer", entry.address)
        return Resolution(True, self._classes.method_at(owner.method_addresses[position]))
