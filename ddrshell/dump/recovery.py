"""Finds the libraries of a core that has lost its list of files, as one from gcore does when it is cut off."""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.dump import elf
from ddrshell.dump.matching import FileMapping, load_bias
from ddrshell.dump.memory import PAGE, Memory
from ddrshell.errors import Damaged

DT_STRTAB, DT_SONAME = 5, 14
MAX_NAME = 256


def recovered_mappings(memory: Memory) -> Iterator[FileMapping]:
    """A library's path is lost, so it goes by its own name."""
    for extent in memory.extents:
        headers = elf.program_headers(memory.own_bytes(extent.start, PAGE))
        bias = load_bias(headers, FileMapping(extent.start, extent.end, 0, ""))
        with suppress(Damaged, KeyError, StopIteration):
            dynamic = next(header for header in headers if header.type == elf.PT_DYNAMIC)
            size = min(dynamic.file_size, PAGE) & -elf.DYNAMIC_ENTRY.size
            entries = dict(elf.DYNAMIC_ENTRY.iter_unpack(memory.read(bias + dynamic.address, size)))
            strings = entries[DT_STRTAB] + (bias if entries[DT_STRTAB] < extent.start else 0)
            name, reached = memory.c_string(strings + entries[DT_SONAME], MAX_NAME), 0
            for header in (header for header in headers if header.type == elf.PT_LOAD):
                start = max((bias + header.address) & -PAGE, reached)
                reached = (bias + header.address + header.file_size + PAGE - 1) & -PAGE
                if start < reached:
                    yield FileMapping(start, reached, header.offset + start - bias - header.address, name)
