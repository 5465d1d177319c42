"""Reads the entries of ELF symbol tables, in time that is linear in their size.

LIEF is not used for this: it follows a library's hash chains and counts, and a damaged one keeps it busy for minutes.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from mmap import mmap
from typing import NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.memory import PAGE, Extent, Memory
from ddrshell.dump.modules import Module
from ddrshell.errors import Damaged

SYMBOL = struct.Struct("<IBxHQQ")  # name, binding and type, section, value, size
SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, linked section
SHT_SYMTAB, SHT_DYNSYM = 2, 11
STT_OBJECT, STT_FUNC = 1, 2
DT_STRTAB, DT_SYMTAB = 5, 6
# What a linker may put after the symbols: DT_HASH, DT_STRTAB, DT_RELA, DT_JMPREL, DT_GNU_HASH and the three of versions
OTHER_TABLES = (4, DT_STRTAB, 7, 23, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
MAX_SYMBOLS = 1 << 21
MAX_NAME = 1 << 14
MAX_NAME_BYTES = 1 << 29  # of all the names in a table, which may overlap


class Entry(NamedTuple):
    value: int
    size: int
    is_code: bool
    linker_name: str


class Table(NamedTuple):
    """Where a symbol table and its names are in `memory`."""

    memory: Memory
    start: int
    end: int
    names: int
    has_locals: bool


def tables_of(module: Module, memory: Memory) -> list[Table]:
    """The tables in the module's file if this machine has it, or else the dynamic one in the core."""
    if not module.headers:
        return []
    in_file = [] if isinstance(module.file, str) else _in_sections(module.file)
    return in_file or in_dynamic_segment(module, memory)


def entries(table: Table) -> Iterator[Entry]:
    """The functions and variables that the table defines, less those whose entry or name cannot be read."""
    name_bytes = 0
    for name_offset, info, section, value, size in _raw_entries(table):
        kind = info & 0xF
        if not section or kind not in (STT_OBJECT, STT_FUNC):
            continue
        try:
            name = table.memory.c_string(table.names + name_offset, MAX_NAME)
        except Damaged:
            continue
        name_bytes += len(name)
        if name_bytes > MAX_NAME_BYTES:
            return
        yield Entry(value, size, kind == STT_FUNC, name.partition("@")[0])


def _raw_entries(table: Table) -> Iterator[tuple[int, ...]]:
    end = min(table.end, table.start + MAX_SYMBOLS * SYMBOL.size)
    for address in range(table.start, end - SYMBOL.size + 1, SYMBOL.size):
        try:
            entry = table.memory.read(address, SYMBOL.size)
        except Damaged:
            continue
        yield SYMBOL.unpack(entry)


def _in_sections(file: mmap) -> list[Table]:
    if len(file) < elf.HEADER_SIZE:
        return []
    (start,), (count,) = struct.unpack_from("<Q", file, 40), struct.unpack_from("<H", file, 60)
    if start + count * SECTION.size > len(file):
        return []
    sections = list(SECTION.iter_unpack(file[start : start + count * SECTION.size]))
    memory = Memory([Extent(0, len(file), file, 0)])
    by_kind = {
        kind: Table(memory, offset, min(offset + size, len(file)), sections[link][1], has_locals=kind == SHT_SYMTAB)
        for kind, offset, size, link in sections
        if kind in (SHT_SYMTAB, SHT_DYNSYM) and link < count
    }
    return list(by_kind.values())


def in_dynamic_segment(module: Module, memory: Memory) -> list[Table]:
    """Only the hash tables count the symbols. The next table's address bounds them without a walk."""
    places = _table_addresses(module, memory)
    if DT_SYMTAB not in places or DT_STRTAB not in places:
        return []
    start = places[DT_SYMTAB]
    segment_ends = [
        module.bias + header.address + header.file_size for header in module.headers if header.type == elf.PT_LOAD
    ]
    end = min((address for address in (*places.values(), *segment_ends, module.end) if address > start), default=start)
    return [Table(memory, start, end, places[DT_STRTAB], has_locals=False)]


def _table_addresses(module: Module, memory: Memory) -> dict[int, int]:
    """By their tags. glibc's loader adds the bias to some of them, and musl's to none."""
    dynamic = next((header for header in module.headers if header.type == elf.PT_DYNAMIC), None)
    if dynamic is None:
        return {}
    places: dict[int, int] = {}
    with suppress(Damaged):
        for offset in range(0, min(dynamic.file_size, PAGE), elf.DYNAMIC_ENTRY.size):
            tag, value = memory.words(module.bias + dynamic.address + offset, 2)
            if tag == DT_SYMTAB or tag in OTHER_TABLES:
                places.setdefault(tag, value if module.start <= value < module.end else module.bias + value)
    return places
