"""Methods: a J9Method, and the ROM method behind it."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.classes.debug_info import line_numbers, local_variables
from ddrshell.backends.openj9.classes.rom import CLASS_FILE_MODIFIERS, Rom
from ddrshell.layout.types import Struct
from ddrshell.model.classes import SYNCHRONIZED, JavaMethod, LocalVariable
from ddrshell.plumbing.errors import Damaged

if TYPE_CHECKING:
    from ddrshell.backends.openj9.classes.service import OpenJ9Class

CONSTRUCTOR_FLAGS = ("J9AccMethodObjectConstructor", "J9AccEmptyMethod")


def constant_pool_of(method: Struct) -> int:
    """Return the address of a J9Method's constant pool. The low bits of the pointer hold flags."""
    return method["constantPool"] & ~method.types.constant("J9Consts", "J9_STARTPC_STATUS")


class RomMethod(JavaMethod):
    """What a J9ROMMethod tells by itself. It has no owner, as its class need not be loaded."""

    def __init__(self, rom: Rom, header: Struct, address: int) -> None:
        self._rom, self.rom_method, self.address = rom, header, address
        self.name, self.signature = rom.name_and_signature(header)
        if not self.signature.startswith("("):
            raise Damaged(f"the method at {address:#x} has the signature {self.signature[:40]!r}", address)
        self.rom_modifiers = header["modifiers"]
        self.modifiers = self.rom_modifiers & CLASS_FILE_MODIFIERS
        self.bytecode_size = rom.bytecode_size(header)
        self.argument_slots = header["argCount"]  # the receiver included
        self.local_slots = self.argument_slots + header["tempCount"]

    def line_at(self, bci: int) -> int | None:
        position = bisect_right(self._lines, bci, key=itemgetter(0))
        return self._lines[position - 1][1] if position and bci < self.bytecode_size else None

    def local_variables(self) -> Sequence[LocalVariable]:
        return self._variables

    @cached_property
    def _lines(self) -> list[tuple[int, int]]:
        info = self._rom.debug_info(self.original)
        return line_numbers(info) if info else []

    @cached_property
    def _variables(self) -> list[LocalVariable]:
        info = self._rom.debug_info(self.original)
        return list(local_variables(info, self.bytecode_size)) if info else []

    @cached_property
    def original(self) -> Struct:
        """Return the J9ROMMethod that has the method's tables."""
        return self.rom_method


class OpenJ9Method(RomMethod):
    owner: "OpenJ9Class"

    def __init__(self, owner: "OpenJ9Class", index: int, method: Struct) -> None:
        self.owner, self._index = owner, index
        self.bytecode_start = method["bytecodes"]
        header = method.types.view("J9ROMMethod", self.bytecode_start - method.types.size("J9ROMMethod"))
        super().__init__(owner.classes.rom, header, method.address)

    @cached_property
    def has_object_slot(self) -> bool:
        """Return whether its frame has a slot after the locals: for its lock, or for Object's constructor's `this`."""
        constructor, empty = (self._rom.types.constant("J9JavaAccessFlags", name) for name in CONSTRUCTOR_FLAGS)
        return bool(self.modifiers & SYNCHRONIZED) or (self.rom_modifiers & (constructor | empty)) == constructor

    @cached_property
    def original(self) -> Struct:
        """Return the J9ROMMethod in the ROM class. One with a breakpoint runs from a copy, which lacks its tables."""
        rom_class = self.owner.rom_class
        if 0 <= self.rom_method.address - rom_class.address < rom_class["romSize"]:
            return self.rom_method
        return next(islice(self._rom.methods(rom_class), self._index, None))
