"""Finds symbols by name."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import translate

from ddrshell.target.modules import Module
from ddrshell.target.process import Target
from ddrshell.target.symbols import Symbol


def symbols_named(target: Target, name: str, modules: Iterable[Module]) -> Iterator[tuple[Module, Symbol]]:
    """By the name with or without its parameters, by the linker's name, or by a pattern with * and ?."""
    plain = name.partition("(")[0]
    is_pattern = "*" in plain or "?" in plain
    pattern = re.compile(translate(name.replace("[", "[[]")) if is_pattern else re.escape(name) + r"\Z")
    needle = max(re.split(r"[*?]", name), key=len)
    for module in modules:
        table = target.symbols.of(module)
        for row, (full, linker_name) in enumerate(zip(table.names, table.linker_names, strict=True)):
            if needle in full or needle in linker_name:
                spellings = (
                    full,
                    full.partition("(")[0],
                    *([linker_name] if not is_pattern or name.startswith("_Z") else []),
                )
                if any(map(pattern.match, spellings)):
                    yield module, table[row]
