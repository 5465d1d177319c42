"""ROM classes: the read-only part of a class, wherever it is mapped, a shared class cache included.

Source: oti/rommeth.h and util/optinfo.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.backends.openj9.numbers import aligned
from ddrshell.layout.types import Struct, Types
from ddrshell.model.signatures import modified_utf8
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import Memory

MAX_MEMBERS = 0xFFFF  # A class file counts in 16 bits.
CLASS_FILE_MODIFIERS = 0x7FFF
SRP = 4  # the size of a self-relative pointer
INLINE_DEBUG_INFO = 1
ANNOTATION_FLAGS = ("MethodAnnotations", "ParameterAnnotations", "DefaultAnnotation")
TYPE_ANNOTATION_FLAGS = ("METHOD_TYPE_ANNOTATIONS", "CODE_TYPE_ANNOTATIONS")


class RomField(NamedTuple):
    name: str
    signature: str
    modifiers: int


def relative(memory: Memory, address: int) -> int:
    """Return where the self-relative pointer at an address leads; 0 for null."""
    distance = memory.i32(address)
    return address + distance if distance else 0


def utf8(memory: Memory, address: int) -> str:
    """Return the text of a J9UTF8."""
    return modified_utf8(memory.read(address + 2, memory.u16(address)))


def relative_text(memory: Memory, address: int) -> str:
    text = relative(memory, address)
    if not text:
        raise Damaged(f"the pointer to a name at {address:#x} is null", address)
    return utf8(memory, text)


class Rom:
    """Fields and methods lie end to end, each followed by the optional sections that its modifiers announce."""

    def __init__(self, types: Types) -> None:
        self.types, self.memory = types, types.memory

    def access_flag(self, name: str) -> int:
        """Return the value of one of J9JavaAccessFlags, or 0 for a flag that this release lacks."""
        return self.types.constants("J9JavaAccessFlags").get(name, 0)

    def name_and_signature(self, member: Struct) -> tuple[str, str]:
        pair = member.follow("nameAndSignature")
        name, signature = pair.address_of("name"), pair.address_of("signature")
        return relative_text(self.memory, name), relative_text(self.memory, signature)

    def field(self, address: int) -> RomField:
        shape = self.types.view("J9ROMFieldShape", address)
        return RomField(*self.name_and_signature(shape), shape["modifiers"])

    def fields(self, rom_class: Struct) -> Iterator[RomField]:
        address = relative(self.memory, rom_class.address_of("romFields"))
        for _ in range(self._field_count(rom_class)):
            field = self.field(address)
            yield field
            address = self._after_field(address, field.modifiers)

    def fields_end(self, rom_class: Struct) -> int:
        address = relative(self.memory, rom_class.address_of("romFields"))
        for _ in range(self._field_count(rom_class)):
            address = self._after_field(address, self.types.view("J9ROMFieldShape", address)["modifiers"])
        return address

    def _field_count(self, rom_class: Struct) -> int:
        return bounded(rom_class["romFieldCount"], MAX_MEMBERS, "the field count", rom_class.address)

    def _after_field(self, address: int, modifiers: int) -> int:
        flags = self.types.constants("J9FieldFlags")
        address += self.types.size("J9ROMFieldShape")
        if modifiers & flags["J9FieldFlagConstant"]:
            address += 8 if modifiers & flags["J9FieldSizeDouble"] else 4
        if modifiers & flags["J9FieldFlagHasGenericSignature"]:
            address += SRP
        for section in ("J9FieldFlagHasFieldAnnotations", "J9FieldFlagHasTypeAnnotations"):
            if modifiers & flags[section]:
                address = self._after_annotations(address)
        return address

    def methods(self, rom_class: Struct) -> Iterator[Struct]:
        address = relative(self.memory, rom_class.address_of("romMethods"))
        for _ in range(bounded(rom_class["romMethodCount"], MAX_MEMBERS, "the method count", rom_class.address)):
            method = self.types.view("J9ROMMethod", address)
            yield method
            address = self._method_end(method)

    def bytecode_size(self, method: Struct) -> int:
        return (method["bytecodeSizeHigh"] << 16) | method["bytecodeSizeLow"]

    def debug_info(self, method: Struct) -> Struct | None:
        """Return a method's debug information. It follows the method, or lies in a shared cache's debug area."""
        if not self._has(method, "DebugInfo"):
            return None
        section = self._debug_section(method)
        address = section if self.memory.u32(section) & INLINE_DEBUG_INFO else relative(self.memory, section)
        return self.types.view("J9MethodDebugInfo", address) if address else None

    def source_file(self, rom_class: Struct) -> str | None:
        # The optional information has one pointer for each flag that is set, from the lowest.
        flag = self.types.constant("J9NonbuilderConstants", "J9_ROMCLASS_OPTINFO_SOURCE_FILE_NAME")
        present = rom_class["optionalFlags"]
        if not present & flag:
            return None
        table = relative(self.memory, rom_class.address_of("optionalInfo"))
        name = relative(self.memory, table + SRP * (present & (flag - 1)).bit_count())
        return utf8(self.memory, name) if name else None

    def _has(self, method: Struct, section: str) -> bool:
        return bool(method["modifiers"] & self.access_flag(f"J9AccMethodHas{section}"))

    def _after_annotations(self, address: int) -> int:
        return address + 4 + aligned(self.memory.u32(address), 4)

    def exception_handlers(self, method: Struct) -> Iterator[Struct]:
        if self._has(method, "ExceptionInfo"):
            info = self.types.view("J9ExceptionInfo", self._exception_section(method))
            first = self.types.view("J9ExceptionHandler", info.address + self.types.size("J9ExceptionInfo"))
            yield from first.array(info["catchCount"])

    def _after_bytecodes(self, method: Struct) -> int:
        return method.address + self.types.size("J9ROMMethod") + aligned(self.bytecode_size(method), 4)

    def _exception_section(self, method: Struct) -> int:
        before = 4 * self._has(method, "ExtendedModifiers") + SRP * self._has(method, "GenericSignature")
        return self._after_bytecodes(method) + before

    def _debug_section(self, method: Struct) -> int:
        address = self._exception_section(method)
        if self._has(method, "ExceptionInfo"):
            info = self.types.view("J9ExceptionInfo", address)
            address += self.types.size("J9ExceptionInfo") + info["throwCount"] * SRP
            address += info["catchCount"] * self.types.size("J9ExceptionHandler")
        sections = sum(self._has(method, name) for name in ANNOTATION_FLAGS)
        if self._has(method, "ExtendedModifiers") and (extended := self.memory.u32(self._after_bytecodes(method))):
            flags = (self.types.constant("J9CfrClassFile", f"CFR_METHOD_EXT_HAS_{n}") for n in TYPE_ANNOTATION_FLAGS)
            sections += sum(bool(extended & flag) for flag in flags)
        for _ in range(sections):
            address = self._after_annotations(address)
        return address

    def _method_end(self, method: Struct) -> int:
        address = self._debug_section(method)
        if self._has(method, "DebugInfo"):
            word = self.memory.u32(address)
            address += word - INLINE_DEBUG_INFO if word & INLINE_DEBUG_INFO else SRP
        if self._has(method, "StackMap"):
            address += self.memory.u32(address)
        if self._has(method, "MethodParameters"):
            address = aligned(address + 1 + self.memory.u8(address) * self.types.size("J9MethodParameter"), 4)
        return address
