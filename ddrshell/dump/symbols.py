"""The symbols of mapped libraries, through LIEF, kept in the disk cache so that LIEF reads each library once."""

import hashlib
import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.cache import Facts, file_identity
from ddrshell.dump.memory import Memory
from ddrshell.dump.modules import Module, Modules
from ddrshell.progress import notice
from ddrshell.text import printable

if TYPE_CHECKING:
    import lief

MAX_IMAGE = 1 << 30
SLOW_IMAGE = 8 << 20  # A larger library takes long enough to explain the wait.
MAX_MANGLED = 2000  # The demangler recurses on the name's nesting.
MAX_NESTED = 8  # How many symbols may lie inside another.


class Symbol(NamedTuple):
    address: int
    size: int
    name: str  # demangled
    is_code: bool
    linker_name: str


class SymbolTable:
    """One module's symbols in address order, as columns. Of names for one address, the plainest is last."""

    def __init__(self, bias: int, columns: dict[str, Any]) -> None:
        self._bias = bias
        self._values: list[int] = columns["values"]
        self._sizes: list[int] = columns["sizes"]
        self._is_code: list[int] = columns["is_code"]
        self.names: list[str] = columns["names"]
        self.linker_names: list[str] = columns["linker_names"]
        self.has_locals: bool = columns["has_locals"]

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, row: int) -> Symbol:
        address = self._bias + self._values[row]
        return Symbol(address, self._sizes[row], self.names[row], bool(self._is_code[row]), self.linker_names[row])

    def at(self, address: int) -> Symbol | None:
        after = bisect_right(self._values, address - self._bias)
        before = (self[row] for row in reversed(range(max(after - MAX_NESTED, 0), after)))
        return next((symbol for symbol in before if address < symbol.address + max(symbol.size, 1)), None)


class Symbols:
    """All symbols where this machine has the library, and otherwise the dynamic ones that the core holds."""

    def __init__(self, modules: Modules, memory: Memory) -> None:
        self._modules = modules
        self._memory = memory
        self._tables: dict[Module, SymbolTable] = {}

    def of(self, module: Module) -> SymbolTable:
        if module not in self._tables:
            image = self._image(module)
            identity = (
                hashlib.sha256(image).hexdigest() if isinstance(image, bytes) else file_identity(module.local_path)
            )
            columns = Facts(f"symbols-{identity}").get("table", lambda: _columns(image, module.name))
            self._tables[module] = SymbolTable(module.bias, columns)
        return self._tables[module]

    def exported(self, module: Module) -> dict[str, int]:
        """By linker name. This imports LIEF, so keep what you need in the dump's facts."""
        binary = _parse(self._image(module), with_symtab=False)
        return {str(symbol.name): module.bias + symbol.value for symbol in _defined(binary)}

    def at(self, address: int) -> Symbol | None:
        module = self._modules.at(address)
        return self.of(module).at(address) if module else None

    def _image(self, module: Module) -> bytes | str:
        if not module.headers:
            return b""
        return self._image_from_core(module) if isinstance(module.file, str) else str(module.local_path)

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
                stop = min(header.offset + header.file_size, size) - elf.DYNAMIC_ENTRY.size + 1
                for position in range(header.offset, stop, elf.DYNAMIC_ENTRY.size):
                    tag, value = elf.DYNAMIC_ENTRY.unpack_from(image, position)
                    if module.start <= value < module.end:
                        elf.DYNAMIC_ENTRY.pack_into(image, position, tag, (value - module.bias) % (1 << 64))
        return bytes(image)


def _parse(image: bytes | str, with_symtab: bool) -> "lief.ELF.Binary | None":
    return elf.parse_with_lief(image, parse_symtab_symbols=with_symtab, parse_notes=False) if image else None


def _defined(binary: "lief.ELF.Binary | None") -> Iterator["lief.ELF.Symbol"]:
    for symbol in binary.symbols if binary else ():
        if symbol.shndx and (symbol.is_function or symbol.is_variable) and isinstance(symbol.name, str):
            yield symbol


def _columns(image: bytes | str, library: str) -> dict[str, Any]:
    if (len(image) if isinstance(image, bytes) else os.path.getsize(image)) > SLOW_IMAGE:
        notice(f"reading the symbols of {printable(library)}; this happens once", only_on_terminal=True)
    binary = _parse(image, with_symtab=True)
    found = set()
    for symbol in _defined(binary):
        linker_name = str(symbol.name).partition("@")[0]
        name = linker_name
        if linker_name.startswith("_Z") and len(linker_name) <= MAX_MANGLED:
            symbol.name = linker_name
            name = symbol.demangled_name or linker_name
        if linker_name and symbol.value:
            found.add((symbol.value, symbol.size, symbol.is_function, name, linker_name))
    rows = sorted(found, key=lambda row: (row[0], not row[3].startswith("_"), -len(row[3]), row))
    titles = ("values", "sizes", "is_code", "names", "linker_names")
    columns: dict[str, Any] = {title: [row[number] for row in rows] for number, title in enumerate(titles)}
    return columns | {"has_locals": bool(binary and len(binary.symtab_symbols))}
