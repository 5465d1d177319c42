"""The symbols of mapped libraries, kept in the disk cache so that each library's names are demangled once."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ddrshell.plumbing.progress import notice
from ddrshell.plumbing.text import printable
from ddrshell.target.cache import CachedValues, Source, source_of
from ddrshell.target.dynamic_symbols import ElfSymbol, dynamic_entries
from ddrshell.target.lief_symbols import LiefStopped, demangled, symbols_of_file
from ddrshell.target.memory import Memory
from ddrshell.target.modules import Module, Modules

LARGE_LIBRARY = 8 << 20  # One takes long enough to explain the wait.
MAX_NESTED = 8  # How many symbols may lie inside another.


class Symbol(NamedTuple):
    address: int
    size: int
    name: str  # demangled
    is_code: bool
    linker_name: str


class SymbolTable:
    """One module's symbols in address order, as columns. Among names for one address, the plainest is last."""

    def __init__(self, bias: int, columns: dict[str, Any]) -> None:
        self._bias = bias
        self._values: list[int] = columns["values"]
        self._sizes: list[int] = columns["sizes"]
        self._is_code: list[int] = columns["is_code"]
        self.names: list[str] = columns["names"]
        self.linker_names: list[str] = columns["linker_names"]
        self.has_locals: bool = columns["has_locals"]
        self.scope = "all" if self.has_locals else "exported"
        if not self._values:
            self.scope = "none"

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
    """Each module's symbols: all if this machine has its file, and otherwise the dynamic ones in the core."""

    def __init__(self, modules: Modules, memory: Memory, dump: Sequence[Source] = ()) -> None:
        self._dump = dump  # Names that are read from its memory are cached only for as long as it exists.
        self._modules = modules
        self._memory = memory
        self._tables: dict[Module, SymbolTable] = {}

    def of(self, module: Module) -> SymbolTable:
        if module not in self._tables:
            self._tables[module] = SymbolTable(module.bias, self._columns(module))
        return self._tables[module]

    def exported(self, module: Module) -> dict[str, int]:
        """Return the address of each dynamic symbol, by its linker name."""
        return {entry.linker_name: module.bias + entry.value for entry in dynamic_entries(module, self._memory)}

    def at(self, address: int) -> Symbol | None:
        module = self._modules.at(address)
        return self.of(module).at(address) if module else None

    def _columns(self, module: Module) -> dict[str, Any]:
        try:
            if module.segments and not isinstance(module.file, str):
                stored = CachedValues([source_of(module.local_path)], "symbols", "target")
                return stored.get("table", lambda: _read_symbol_columns(module))
            loaded = list(dynamic_entries(module, self._memory))
            stored = CachedValues(self._dump if loaded else (), f"symbols-{module.start:x}", "target")
            return stored.get("table", lambda: _as_columns(loaded, demangled([entry.linker_name for entry in loaded])))
        except LiefStopped as stop:
            notice(f"{printable(module.name)} has only its exported symbols, with their names mangled: {stop}")
            return _as_columns(dynamic_entries(module, self._memory), {})


def _read_symbol_columns(module: Module) -> dict[str, Any]:
    if module.end - module.start > LARGE_LIBRARY:
        notice(f"reading the symbols of {printable(module.name)}; this happens once", only_on_terminal=True)
    answer = symbols_of_file(str(module.local_path))
    return _as_columns([ElfSymbol(*entry) for entry in answer["entries"]], answer["demangled"], answer["has_locals"])


def _as_columns(symbols: Iterable[ElfSymbol], names: dict[str, str], has_locals: bool = False) -> dict[str, Any]:
    unique = {(at, size, is_code, names.get(name, name), name) for at, size, is_code, name in symbols if name and at}
    rows = sorted(unique, key=lambda row: (row[0], not row[3].startswith("_"), -len(row[3]), row))
    titles = ("values", "sizes", "is_code", "names", "linker_names")
    columns: dict[str, Any] = {title: [row[number] for row in rows] for number, title in enumerate(titles)}
    return columns | {"has_locals": has_locals}
