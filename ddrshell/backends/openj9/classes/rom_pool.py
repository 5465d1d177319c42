"""The constant pool of a ROM class, which follows its header. Its entries are not numbered as the class file's were.

Source: bcutil/ROMClassWriter.cpp and oti/j9nonbuilder.h, OpenJ9 0.46 to 0.60.
"""

from functools import cached_property

from ddrshell.backends.openj9.classes.rom import Rom, relative, relative_text
from ddrshell.layout.types import Struct
from ddrshell.model.bytecodes import Constant, handle, member, number
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

POOL_ENTRY = 8


class RomPool:
    def __init__(self, rom: Rom, rom_class: Struct) -> None:
        self.rom, self.rom_class, self._types, self._memory = rom, rom_class, rom.types, rom.memory
        self.address = rom_class.address + rom.types.size("J9ROMClass")
        self._kinds = rom.types.enumerators("J9ConstantPool", "J9CPTYPE_")

    @cached_property
    def own_methods(self) -> dict[str, int]:
        """Return the modifiers of the class's methods, by the text of a constant that names one."""
        owner = class_name(relative_text(self._memory, self.rom_class.address_of("className")))
        methods = self.rom.methods(self.rom_class)
        return {member(owner, *self.rom.name_and_signature(method)): method["modifiers"] for method in methods}

    def kind(self, index: int) -> str:
        """Return the rest of the name of an entry's J9CPTYPE."""
        row = self.row("cpShapeDescription", "romConstantPoolCount", index, 1)  # They are packed into 32-bit words.
        return self._kinds.get((self._memory.u32(row - index % 4) >> (8 * (index % 4))) & 0xFF, "unknown")

    def entry(self, index: int) -> int:
        return self.address + index * POOL_ENTRY

    def row(self, table: str, count: str, index: int, size: int) -> int:
        """Return the address of a row in one of the class's tables."""
        bounded(index, self.rom_class[count] - 1, f"the index into {table}", self.rom_class.address)
        return relative(self._memory, self.rom_class.address_of(table)) + index * size

    def member(self, owner: str | None, pointer: int) -> str:
        pair = self._types.view("J9ROMNameAndSignature", relative(self._memory, pointer))
        return member(owner, *(relative_text(self._memory, pair.address_of(part)) for part in ("name", "signature")))

    def constant(self, index: int, expected: tuple[str, ...] = ("",)) -> Constant:
        memory, view, address = self._memory, self._types.view, self.entry(index)
        kind = self.kind(index)
        match kind if kind.endswith(expected) else None:
            case "INT" | "FLOAT" | "LONG" | "DOUBLE":
                return number(memory.order, kind.lower(), memory.read(address, POOL_ENTRY))
            case "STRING" | "ANNOTATION_UTF8":
                return Constant("String", relative_text(memory, address))
            case "CLASS":
                return Constant("class", class_name(relative_text(memory, address)))
            case "METHOD_TYPE":
                return Constant("MethodType", relative_text(memory, address))
            case "CONSTANT_DYNAMIC":
                return Constant("dynamic", self.member(None, address))
            case "METHODHANDLE":
                entry = view("J9ROMMethodHandleRef", address)
                shift = self._types.constant("J9DescriptionBits", "J9DescriptionCpTypeShift")
                target = self.constant(entry["methodOrFieldRefIndex"], ("FIELD", "_METHOD"))
                return handle(entry["handleTypeAndCpType"] >> shift, target)
            case str() if kind.endswith(("FIELD", "_METHOD")):
                entry = view("J9ROMMethodRef", address)
                owner = str(self.constant(entry["classRefCPIndex"], ("CLASS",)).value)
                text = self.member(owner, entry.address_of("nameAndSignature"))
                return Constant("field" if kind == "FIELD" else "method", text)
        raise Damaged(f"entry {index} of the pool at {self.address:#x} is of the wrong kind, {kind}", address)
