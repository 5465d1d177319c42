"""What can be said of a library without parsing it."""

from typing import Literal

from ddrshell.target.modules import Module
from ddrshell.target.process import Target


def symbol_source(target: Target, module: Module) -> Literal["all", "exported", "none"]:
    table = target.symbols.of(module)
    return "none" if not len(table) else "all" if table.has_locals else "exported"
