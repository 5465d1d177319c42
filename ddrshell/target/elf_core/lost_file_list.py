"""Finds the libraries of a core that has lost its list of files, as one from gcore does when it is cut off."""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain
from ddrshell.target import elf_format as elf
from ddrshell.target.elf_format import DT_DEBUG, DT_SONAME, DT_STRTAB
from ddrshell.target.matching import FileMapping, load_bias
from ddrshell.target.memory import WORD, Memory

MAX_NAME = 256
MAX_PATH = 4096
MAX_LIBRARIES = 100_000
PROGRAM = "[program]"
R_MAP, L_NAME, L_LD, L_NEXT = WORD, WORD, 2 * WORD, 3 * WORD  # offsets in r_debug and link_map, from <link.h>


class _Image:
    """A program or a library whose first page is in the core."""

    def __init__(self, memory: Memory, start: int, headers: list[elf.ProgramHeader]) -> None:
        self._memory, self._start, self._headers = memory, start, headers
        self._bias = load_bias(headers, FileMapping(start, start, 0, ""))
        dynamic = elf.first_header(headers, elf.PT_DYNAMIC)
        self.dynamic = self._bias + dynamic.address if dynamic else 0
        table = memory.own_bytes(self.dynamic, min(dynamic.file_size, SMALLEST_PAGE)) if dynamic else b""
        whole = table[: len(table) & -elf.DYNAMIC_ENTRY.size]
        self.entries: dict[int, int] = dict(memory.order.of(elf.DYNAMIC_ENTRY).iter_unpack(whole))

    def soname(self) -> str | None:
        """Return DT_SONAME, or None. A strict coredump_filter leaves it out, unless it is in the first page."""
        with suppress(Damaged, KeyError):
            strings = self.entries[DT_STRTAB] + (self._bias if self.entries[DT_STRTAB] < self._start else 0)
            return self._memory.c_string(strings + self.entries[DT_SONAME], MAX_NAME)
        return None

    def mappings(self, path: str) -> Iterator[FileMapping]:
        reached, page = 0, self._memory.page_size
        for header in (header for header in self._headers if header.type == elf.PT_LOAD):
            address = self._bias + header.address
            start, reached = max(address & -page, reached), (address + header.file_size + page - 1) & -page
            if start < reached:
                yield FileMapping(start, reached, header.offset + start - address, path)


def recovered_mappings(memory: Memory) -> Iterator[FileMapping]:
    """Yield each library's mappings, under its path in the dynamic linker's list or else its soname."""
    images = []
    for extent in memory.extents:
        if headers := elf.program_headers(memory.own_bytes(extent.start, SMALLEST_PAGE)):
            images.append(_Image(memory, extent.start, headers))
    program = next((image for image in images if image.entries.get(DT_DEBUG)), None)
    paths = _linked_paths(memory, program.entries[DT_DEBUG]) if program else {}
    for image in images:
        if path := paths.get(image.dynamic) or image.soname() or (PROGRAM if image is program else None):
            yield from image.mappings(path)


def _linked_paths(memory: Memory, debug: int) -> dict[int, str]:
    """Return the paths in the dynamic linker's list, by the address of each library's dynamic section."""
    paths = {}
    with suppress(Damaged):
        for link in chain(memory.u64(debug + R_MAP), lambda at: memory.u64(at + L_NEXT), limit=MAX_LIBRARIES):
            with suppress(Damaged):
                paths[memory.u64(link + L_LD)] = memory.c_string(memory.u64(link + L_NAME), MAX_PATH)
    return paths
