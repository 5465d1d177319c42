"""The files that the process had mapped, and their copies on this machine."""

import mmap
import os
import stat
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.memory import Extent, Memory

PAGE = 4096


class FileMapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


def map_file(path: Path) -> mmap.mmap:
    """Maps a regular file for reading. Anything else, such as a FIFO or a device, is never opened."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(0, "not a regular file")
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            raise OSError(0, "the file is empty")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Module:
    """One mapped file: a program, a library or data such as a class archive."""

    def __init__(self, modules: "Modules", mappings: list[FileMapping]) -> None:
        self._modules = modules
        self.mappings = mappings
        self.path = mappings[0].path.removesuffix(" (deleted)")
        self.name = PurePosixPath(self.path).name
        self.start, self.end = mappings[0].start, mappings[-1].end

    @cached_property
    def first_page(self) -> bytes:
        """The file's first page as the core holds it; empty if it does not."""
        held = next(self._modules.core.held(self.start, self.start + PAGE), None)
        if held is None or held.start != self.start or self.mappings[0].offset:
            return b""
        return held.buffer[held.offset : held.offset + held.end - held.start]

    @cached_property
    def headers(self) -> list[elf.ProgramHeader]:
        return elf.program_headers(self.first_page)

    @cached_property
    def bias(self) -> int:
        """What the loader added to the addresses in the file."""
        first = next((header for header in self.headers if header.type == elf.PT_LOAD), None)
        return self.start - (first.address - first.offset if first else 0)

    @property
    def local_path(self) -> Path:
        return Path(self.path)

    @cached_property
    def file(self) -> mmap.mmap | str:
        """This machine's copy if it is the one that the process had, or else why it cannot be used."""
        try:
            image = map_file(self.local_path)
        except OSError as error:
            return f"{self.path} cannot be opened ({error.strerror})"
        if self.headers:
            # The first page has the segment sizes and, if there is one, the build id.
            matches = image[: len(self.first_page)] == self.first_page
            return image if matches else f"{self.path} on this machine is not the file that the process had"
        folder = PurePosixPath(self.path).parent
        libraries = (other for other in self._modules if PurePosixPath(other.path).parent == folder and other.headers)
        if image[:4] != elf.MAGIC and any(not isinstance(library.file, str) for library in libraries):
            return image
        return f"the core holds nothing that shows {self.path} on this machine to be the same file"

    def from_file(self, mapping: FileMapping, address: int) -> Extent | str:
        if isinstance(self.file, str):
            return self.file
        start, end = mapping.start, min(mapping.end, mapping.start + len(self.file) - mapping.offset)
        for header in self.headers:
            if header.type == elf.PT_LOAD and header.flags & elf.WRITABLE:
                low = (self.bias + header.address) & -PAGE
                high = self.bias + header.address + header.memory_size
                if low <= address < high:
                    return f"the process may have changed that part of {self.path}"
                start, end = (start, min(end, low)) if address < low else (max(start, high), end)
        if address >= end:
            return f"{self.path} ends before that"
        return Extent(start, end, self.file, mapping.offset + start - mapping.start)


class Modules:
    def __init__(self, mappings: Iterable[FileMapping], core: Memory) -> None:
        self.core = core
        self._mappings = sorted(mappings)
        self._starts = [mapping.start for mapping in self._mappings]
        groups: list[list[FileMapping]] = []
        latest: dict[str, list[FileMapping]] = {}
        for mapping in self._mappings:
            group = latest.get(mapping.path)
            if group is None or (mapping.offset == 0 and mapping.start != group[-1].end):
                group = latest[mapping.path] = []
                groups.append(group)
            group.append(mapping)
        self._modules = [Module(self, group) for group in groups]
        self._owners = {mapping: module for module in self._modules for mapping in module.mappings}

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules)

    def named(self, name: str) -> list[Module]:
        return [module for module in self._modules if module.name == name]

    def mapping_at(self, address: int) -> FileMapping | None:
        position = bisect_right(self._starts, address) - 1
        return self._mappings[position] if position >= 0 and address < self._mappings[position].end else None

    def at(self, address: int) -> Module | None:
        mapping = self.mapping_at(address)
        return self._owners[mapping] if mapping else None

    def from_file(self, address: int) -> Extent | str | None:
        mapping = self.mapping_at(address)
        return self._owners[mapping].from_file(mapping, address) if mapping else None
