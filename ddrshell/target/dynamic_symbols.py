"""Reads a library's dynamic symbols where they were loaded, in time that is linear in their size.

LIEF is not used for this: the pages may be damaged, and a broken hash chain keeps it busy for minutes.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import Damaged
from ddrshell.target import elf_format as elf
from ddrshell.target.elf_format import DT_STRTAB, DT_SYMTAB
from ddrshell.target.memory import Memory
from ddrshell.target.modules import Module

ELF64_SYM = "IBxHQQ"  # st_name, st_info, st_shndx, st_value, st_size
STT_OBJECT, STT_FUNC = 1, 2
# What a linker may put after the symbols: DT_HASH, DT_STRTAB, DT_RELA, DT_JMPREL, DT_GNU_HASH and the three of versions
OTHER_TABLES = (4, DT_STRTAB, 7, 23, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
MAX_SYMBOLS = 1 << 21
MAX_NAME = 1 << 14
MAX_NAME_BYTES = 1 << 29  # of all the names in a table, which may overlap


class ElfSymbol(NamedTuple):
    value: int
    size: int
    is_code: bool
    linker_name: str


def dynamic_entries(module: Module, memory: Memory) -> Iterator[ElfSymbol]:
    """Yield the functions and variables that a module exports, less those whose entry or name cannot be read."""
    layout, name_bytes = memory.order.layout(ELF64_SYM), 0
    symbols, names = symbol_table(module, memory)
    for address in range(symbols.start, symbols.stop - layout.size + 1, layout.size)[:MAX_SYMBOLS]:
        with suppress(Damaged):
            name_offset, info, section, value, size = layout.unpack(memory.read(address, layout.size))
            if section and (kind := info & 0xF) in (STT_OBJECT, STT_FUNC):
                name = memory.c_string(names + name_offset, MAX_NAME)
                name_bytes += len(name)
                if name_bytes > MAX_NAME_BYTES:
                    return
                yield ElfSymbol(value, size, kind == STT_FUNC, name.partition("@")[0])


def symbol_table(module: Module, memory: Memory) -> tuple[range, int]:
    """Return the addresses of a module's dynamic symbols, which may be none, and where their names start."""
    places = _table_addresses(module, memory)
    if DT_SYMTAB not in places or DT_STRTAB not in places:
        return range(0), 0
    # Only the hash tables count the symbols. The next table's address bounds them without a walk.
    start = places[DT_SYMTAB]
    segment_ends = [segment.zeroed for segment in module.segments]
    end = min((address for address in (*places.values(), *segment_ends, module.end) if address > start), default=start)
    return range(start, end), places[DT_STRTAB]


def _table_addresses(module: Module, memory: Memory) -> dict[int, int]:
    """Return the tables' addresses by their tags. glibc's loader adds the bias to some, and musl's to none."""
    dynamic = elf.first_header(module.headers, elf.PT_DYNAMIC)
    if dynamic is None:
        return {}
    places: dict[int, int] = {}
    with suppress(Damaged):
        for offset in range(0, min(dynamic.file_size, SMALLEST_PAGE), elf.DYNAMIC_ENTRY.size):
            tag, value = memory.words(module.bias + dynamic.address + offset, 2)
            if tag == DT_SYMTAB or tag in OTHER_TABLES:
                places.setdefault(tag, value if module.start <= value < module.end else module.bias + value)
    return places
