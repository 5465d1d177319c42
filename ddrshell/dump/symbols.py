"""The symbols of mapped libraries, kept in the disk cache so that each library's names are demangled once."""

import hashlib
from bisect import bisect_right
from typing import Any, NamedTuple

from ddrshell.dump.cache import Facts, file_identity
from ddrshell.dump.demangling import DemanglerStopped, demangled
from ddrshell.dump.memory import Memory
from ddrshell.dump.modules import Module, Modules
from ddrshell.dump.symbol_entries import Entry, Table, entries, tables_of
from ddrshell.progress import notice
from ddrshell.text import printable

MANY_SYMBOLS = 20_000  # More take long enough to explain the wait.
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
            self._tables[module] = SymbolTable(module.bias, self._columns(module))
        return self._tables[module]

    def exported(self, module: Module) -> dict[str, int]:
        """The addresses of the dynamic symbols, by linker name."""
        dynamic = [table for table in tables_of(module, self._memory) if not table.has_locals]
        return {entry.linker_name: module.bias + entry.value for entry in _defined(dynamic)}

    def at(self, address: int) -> Symbol | None:
        module = self._modules.at(address)
        return self.of(module).at(address) if module else None

    def _columns(self, module: Module) -> dict[str, Any]:
        tables = tables_of(module, self._memory)
        if tables and tables[0].memory is not self._memory:
            identity = file_identity(module.local_path)
        else:
            identity = hashlib.sha256(repr(_defined(tables)).encode()).hexdigest()
        try:
            return Facts(f"symbols-{identity}").get("table", lambda: _demangled_columns(tables, module.name))
        except DemanglerStopped as stop:
            notice(f"the C++ names in {printable(module.name)} stay mangled: {stop}")
            return _as_columns(tables, _defined(tables), {})


def _defined(tables: list[Table]) -> list[Entry]:
    return [entry for table in tables for entry in entries(table) if entry.linker_name and entry.value]


def _demangled_columns(tables: list[Table], library: str) -> dict[str, Any]:
    found = _defined(tables)
    if len(found) > MANY_SYMBOLS:
        notice(f"reading the symbols of {printable(library)}; this happens once", only_on_terminal=True)
    return _as_columns(tables, found, demangled(entry.linker_name for entry in found))


def _as_columns(tables: list[Table], found: list[Entry], names: dict[str, str]) -> dict[str, Any]:
    unique = {(value, size, is_code, names.get(name, name), name) for value, size, is_code, name in found}
    rows = sorted(unique, key=lambda row: (row[0], not row[3].startswith("_"), -len(row[3]), row))
    titles = ("values", "sizes", "is_code", "names", "linker_names")
    columns: dict[str, Any] = {title: [row[number] for row in rows] for number, title in enumerate(titles)}
    return columns | {"has_locals": any(table.has_locals for table in tables)}
