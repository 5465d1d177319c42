"""What can be said of a library without parsing it."""

import struct
from typing import Literal

from ddrshell.dump import elf
from ddrshell.dump.core import Core
from ddrshell.dump.modules import Module

NOTE = struct.Struct("<III")
BUILD_ID = 3


def build_id(module: Module) -> str | None:
    """From the core's copy of the first page, so it is that of the file that the process had."""
    for header in module.headers:
        notes = module.first_page[header.offset :][: header.file_size] if header.type == elf.PT_NOTE else b""
        while len(notes) >= NOTE.size:
            name_size, size, kind = NOTE.unpack_from(notes)
            start = NOTE.size + name_size + -name_size % 4
            if kind == BUILD_ID and notes[NOTE.size : start] == b"GNU\0" and start + size <= len(notes):
                return notes[start : start + size].hex()
            notes = notes[start + size + -size % 4 :]
    return None


def symbol_source(core: Core, module: Module) -> Literal["all", "exported", "none"]:
    table = core.symbols.of(module)
    return "none" if not len(table) else "all" if table.has_locals else "exported"
