"""Reads a library's dynamic symbols where they were loaded, in time that is linear in their size.

LIEF is not used for this: the pages may be damaged, and a broken hash chain keeps it busy for minutes.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import Damaged
from ddrshell.target import elf_format as elf
from ddrshell.target.memory import Memory
from ddrshell.target.modules import Module

SYMBOL, SYMBOL_SIZE = "IBxHQQ", 24  # name, binding and type, section, value, size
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


def dynamic_entries(module: Module, memory: Memory) -> list[Entry]:
    return [entry for table in in_dynamic_segment(module, memory) for entry in _entries(table)]


def _entries(table: Table) -> Iterator[Entry]:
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
    end = min(table.end, table.start + MAX_SYMBOLS * SYMBOL_SIZE)
    for address in range(table.start, end - SYMBOL_SIZE + 1, SYMBOL_SIZE):
        try:
            entry = table.memory.read(address, SYMBOL_SIZE)
        except Damaged:
            continue
        yield table.memory.order.layout(SYMBOL).unpack(entry)


def in_dynamic_segment(module: Module, memory: Memory) -> list[Table]:
    """Only the hash tables count the symbols. The next table's address bounds them without a walk."""
    places = _table_addresses(module, memory)
    if DT_SYMTAB not in places or DT_STRTAB not in places:
        return []
    start = places[DT_SYMTAB]
    segment_ends = [segment.zeroed for segment in module.segments]
    end = min((address for address in (*places.values(), *segment_ends, module.end) if address > start), default=start)
    return [Table(memory, start, end, places[DT_STRTAB])]


def _table_addresses(module: Module, memory: Memory) -> dict[int, int]:
    """By their tags. glibc's loader adds the bias to some of them, and musl's to none."""
    dynamic = next((header for header in module.headers if header.type == elf.PT_DYNAMIC), None)
    if dynamic is None:
        return {}
    places: dict[int, int] = {}
    with suppress(Damaged):
        for offset in range(0, min(dynamic.file_size, SMALLEST_PAGE), elf.DYNAMIC_ENTRY.size):
            tag, value = memory.words(module.bias + dynamic.address + offset, 2)
            if tag == DT_SYMTAB or tag in OTHER_TABLES:
                places.setdefault(tag, value if module.start <= value < module.end else module.bias + value)
    return places
