"""Finds symbols by name."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import translate

from ddrshell.target.modules import Module
from ddrshell.target.process import Target
from ddrshell.target.symbols import Symbol


def symbols_named(target: Target, name: str, modules: Iterable[Module]) -> Iterator[tuple[Module, Symbol]]:
    """Yield the symbols that match a name, with or without parameters, a mangled name, or a * and ? pattern."""
    plain = name.partition("(")[0]
    is_pattern = "*" in plain or "?" in plain
    pattern = re.compile(translate(name.replace("[", "[[]")) if is_pattern else re.escape(name) + r"\Z")
    mangled = not is_pattern or name.startswith("_Z")  # whether mangled names are searched too
    needle = max(re.split(r"[*?]", name), key=len)
    for module in modules:
        table = target.symbols.of(module)
        for row, (full, linker_name) in enumerate(zip(table.names, table.linker_names, strict=True)):
            if needle not in full and needle not in linker_name:
                continue
            if pattern.match(full) or pattern.match(full.partition("(")[0]) or (mangled and pattern.match(linker_name)):
                yield module, table[row]
