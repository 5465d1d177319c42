"""Finds the libraries of a core that has lost its list of files, as one from gcore does when it is cut off."""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain
from ddrshell.target import elf_format as elf
from ddrshell.target.matching import DT_DEBUG, FileMapping, load_bias
from ddrshell.target.memory import WORD, Memory

DT_STRTAB, DT_SONAME = 5, 14
MAX_NAME, MAX_PATH, MAX_LIBRARIES = 256, 4096, 100_000
PROGRAM = "[program]"
# As <link.h> has them: r_debug's r_map, and link_map's l_name, l_ld and l_next.
FIRST_LINK, LINK_NAME, LINK_DYNAMIC, LINK_NEXT = WORD, WORD, 2 * WORD, 3 * WORD


class _Image:
    """A program or a library whose first page is in the core."""

    def __init__(self, memory: Memory, start: int, headers: list[elf.ProgramHeader]) -> None:
        self._memory, self._start, self._headers = memory, start, headers
        self._bias = load_bias(headers, FileMapping(start, start, 0, ""))
        dynamic = next((header for header in headers if header.type == elf.PT_DYNAMIC), None)
        self.dynamic = self._bias + dynamic.address if dynamic else 0
        table = memory.own_bytes(self.dynamic, min(dynamic.file_size, SMALLEST_PAGE)) if dynamic else b""
        self.entries: dict[int, int] = dict(
            memory.order.of(elf.DYNAMIC_ENTRY).iter_unpack(table[: len(table) & -elf.DYNAMIC_ENTRY.size])
        )

    def own_name(self) -> str | None:
        """A strict coredump_filter leaves it out, unless it is in the first page."""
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
    """A library has its path from the dynamic linker's list. If that is lost too, it goes by its own name."""
    pages = (
        (extent.start, elf.program_headers(memory.own_bytes(extent.start, SMALLEST_PAGE))) for extent in memory.extents
    )
    images = [_Image(memory, start, headers) for start, headers in pages if headers]
    program = next((image for image in images if image.entries.get(DT_DEBUG)), None)
    paths = _linked_paths(memory, program.entries[DT_DEBUG]) if program else {}
    for image in images:
        if path := paths.get(image.dynamic) or image.own_name() or (PROGRAM if image is program else None):
            yield from image.mappings(path)


def _linked_paths(memory: Memory, debug: int) -> dict[int, str]:
    """By the address of each library's dynamic section."""
    paths = {}
    with suppress(Damaged):
        for link in chain(memory.u64(debug + FIRST_LINK), lambda at: memory.u64(at + LINK_NEXT), limit=MAX_LIBRARIES):
            with suppress(Damaged):
                paths[memory.u64(link + LINK_DYNAMIC)] = memory.c_string(memory.u64(link + LINK_NAME), MAX_PATH)
    return paths
