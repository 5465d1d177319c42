"""The small things that classes and methods are made of: symbols, metaspace arrays and constant pools.

Source: the names of array types are those of runtime/vmStructs.cpp, JDK 8 to 25.
"""

import struct
from functools import cache, cached_property

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.signatures import modified_utf8
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_ARRAY = 1 << 22
MAX_MEMBERS = 1 << 17
MAX_VM_SYMBOLS = 1 << 16
ARRAYS = {1: "Array<u1>", 2: "Array<u2>", 4: "Array<int>", WORD: "Array<Method*>"}


class Metadata:
    def __init__(self, types: VmStructs) -> None:
        self._types, self._memory = types, types.memory
        self._length, self._body = types.offset("Symbol", "_length"), types.offset("Symbol", "_body")
        self.symbol = cache(self._symbol)

    @cached_property
    def _pool_length(self) -> int:
        return self._types.offset("ConstantPool", "_length")

    @cached_property
    def _pool_entries(self) -> int:
        return self._types.size("ConstantPool")

    @cached_property
    def _array_length(self) -> int:
        return self._types.offset("Array<int>", "_length")

    def _symbol(self, address: int) -> str:
        return modified_utf8(self._memory.read(address + self._body, self._memory.u16(address + self._length)))

    def pool_symbol(self, pool: int, index: int) -> str:
        if not 0 < index < self._memory.i32(pool + self._pool_length):
            raise Damaged(f"the constant pool at {pool:#x} has no entry {index}", pool)
        return self.symbol(self._memory.u64(pool + self._pool_entries + index * WORD))

    def vm_symbol(self, index: int) -> str:
        """Return one of the names that the VM is built with."""
        if self._types.has("Symbol", "_vm_symbols[0]"):
            table = self._types.offset("Symbol", "_vm_symbols[0]")
        else:
            table = self._types.offset("vmSymbols", "_symbols[0]")
        count = self._types.constants("vmSymbols").get("SID_LIMIT", MAX_VM_SYMBOLS)
        bounded(index, count - 1, "the index into the VM's symbols", table)
        return self.symbol(self._memory.u64(table + index * WORD))

    def array_span(self, address: int, element_size: int) -> tuple[int, int]:
        """Return where an Array<T>'s elements start, and how many there are."""
        length = bounded(self._memory.i32(address + self._array_length), MAX_ARRAY, "the array's length", address)
        return address + self._types.offset(ARRAYS[element_size], "_data"), length

    def array(self, code: str, address: int) -> tuple[int, ...]:
        """Return an Array<T>'s elements, by their `struct` format code."""
        return self._memory.array(code, *self.array_span(address, struct.calcsize(code)))

    def members(self, address: int) -> tuple[int, ...]:
        """Return a class's methods or interfaces. A class file has at most 65,535, and the VM adds a few."""
        start, length = self.array_span(address, WORD)
        return self._memory.words(start, bounded(length, MAX_MEMBERS, "the number of a class's members", address))
