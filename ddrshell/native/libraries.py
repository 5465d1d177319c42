"""What can be said of a library without parsing it."""

from typing import Literal

from ddrshell.dump.core import Core
from ddrshell.dump.modules import Module


def symbol_source(core: Core, module: Module) -> Literal["all", "exported", "none"]:
    table = core.symbols.of(module)
    return "none" if not len(table) else "all" if table.has_locals else "exported"
