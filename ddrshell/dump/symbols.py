"""The symbols of mapped libraries, through LIEF."""

import struct
from bisect import bisect_right
from typing import NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.memory import Memory
from ddrshell.dump.modules import Module, Modules

DYNAMIC_ENTRY = struct.Struct("<QQ")
MAX_IMAGE = 1 << 30


class Symbol(NamedTuple):
    address: int
    size: int
    name: str
    is_code: bool


class Symbols:
    """All symbols where this machine has the library, and otherwise the dynamic ones that the core holds."""

    def __init__(self, modules: Modules, memory: Memory) -> None:
        self._modules = modules
        self._memory = memory
        self._tables: dict[Module, list[Symbol]] = {}

    def of(self, module: Module) -> list[Symbol]:
        """In address order. This imports LIEF, so keep what you need in the dump's facts."""
        if module not in self._tables:
            self._tables[module] = self._read(module, with_symtab=True)
        return self._tables[module]

    def exported(self, module: Module) -> dict[str, int]:
        return {symbol.name: symbol.address for symbol in self._read(module, with_symtab=False)}

    def at(self, address: int) -> Symbol | None:
        module = self._modules.at(address)
        table = self.of(module) if module else []
        position = bisect_right(table, address, key=lambda symbol: symbol.address) - 1
        inside = position >= 0 and address < table[position].address + max(table[position].size, 1)
        return table[position] if inside else None

    def _read(self, module: Module, with_symtab: bool) -> list[Symbol]:
        if not module.headers:
            return []
        image = self._image_from_core(module) if isinstance(module.file, str) else str(module.local_path)
        binary = elf.parse_with_lief(image, parse_symtab_symbols=with_symtab, parse_notes=False)
        found = set()
        for symbol in binary.symbols if binary else ():
            if symbol.shndx and (symbol.is_function or symbol.is_variable) and isinstance(symbol.name, str):
                found.add(Symbol(module.bias + symbol.value, symbol.size, symbol.name, symbol.is_function))
        return sorted(found)

    def _image_from_core(self, module: Module) -> bytes:
        """The library's file, as far as the core holds it, with the loader's changes to .dynamic undone."""
        loads = [header for header in module.headers if header.type == elf.PT_LOAD]
        size = max((header.offset + header.file_size for header in loads), default=0)
        if not elf.HEADER_SIZE <= size <= MAX_IMAGE:
            return b""
        image = bytearray(size)
        for header in loads:
            base = module.bias + header.address
            for start, end, buffer, offset in self._memory.held(base, base + header.file_size):
                position = header.offset + start - base
                image[position : position + end - start] = buffer[offset : offset + end - start]
        struct.pack_into("<Q", image, 40, 0)  # Section headers are never loaded.
        struct.pack_into("<HH", image, 60, 0, 0)
        for header in module.headers:
            if header.type == elf.PT_DYNAMIC:
                stop = min(header.offset + header.file_size, size) - DYNAMIC_ENTRY.size + 1
                for position in range(header.offset, stop, DYNAMIC_ENTRY.size):
                    tag, value = DYNAMIC_ENTRY.unpack_from(image, position)
                    if module.start <= value < module.end:
                        DYNAMIC_ENTRY.pack_into(image, position, tag, (value - module.bias) % (1 << 64))
        return bytes(image)
