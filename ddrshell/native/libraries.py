"""What can be said of a library without parsing it."""

from typing import Literal

from ddrshell.dump import elf
from ddrshell.dump.core import Core
from ddrshell.dump.modules import Module

BUILD_ID = 3


def build_id(module: Module) -> str | None:
    """From the core's copy of the first page, so it is that of the file that the process had."""
    for header in module.headers:
        notes = module.first_page[header.offset :][: header.file_size] if header.type == elf.PT_NOTE else b""
        for kind, whole, description in elf.notes_in(notes):
            if kind == BUILD_ID and whole[elf.NOTE_HEADER.size :].startswith(b"GNU\0"):
                return description.hex()
    return None


def symbol_source(core: Core, module: Module) -> Literal["all", "exported", "none"]:
    table = core.symbols.of(module)
    return "none" if not len(table) else "all" if table.has_locals else "exported"
