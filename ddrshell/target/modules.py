"""The files that the process had mapped, and their copies on this machine."""

import mmap
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.target import elf_format as elf
from ddrshell.target.cache.keys import file_identity
from ddrshell.target.cache.values import CachedValues
from ddrshell.target.jdks import files_in_jdk, local_jdks
from ddrshell.target.matching import FileMapping, load_bias, mismatch
from ddrshell.target.memory import CUT_OFF, Extent, Memory

__all__ = ["FileMapping", "Module", "Modules", "Segment", "map_file"]

REMEDY = "give the files of the machine that it ran on with --java-home or --sysroot"
LIBJVM = "libjvm.so"
VM_FILE = re.compile(r"libjvm\.so|libj9(vm|gc|jit).*\.so|.*\.jsa")
# What the kernel, rpm, dpkg and prelink add to the name of a file that is replaced while it is mapped.
REPLACED = re.compile(r"(;[0-9a-f]+|\.dpkg-(new|tmp)|\.#prelink#(\.\w+)?)?( \(deleted\))?\Z")
Candidates = Callable[[str], Iterable[tuple[str, Path]]]


def map_file(path: Path) -> mmap.mmap:
    """Map a regular file for reading. Anything else, such as a FIFO or a device, is never opened."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(0, "not a regular file")
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            raise OSError(0, "the file is empty")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Segment(NamedTuple):
    """A part of a program or a library as it was loaded. From `zeroed` on, it came from no file."""

    start: int
    zeroed: int
    end: int
    permissions: str  # "r-x"


class Module:
    """One mapped file: a program, a library or data such as a class archive."""

    def __init__(self, modules: "Modules", mappings: list[FileMapping]) -> None:
        self._modules = modules
        self.mappings = mappings
        self.path = REPLACED.sub("", mappings[0].path)
        self.name = PurePosixPath(self.path).name
        self.start, self.end = mappings[0].start, mappings[-1].end
        self.identity: str | None = None  # of the matching copy, once `file` has found one

    @cached_property
    def first_page(self) -> bytes:
        """Return the file's first page as the core holds it, or no bytes if it does not."""
        return b"" if self.mappings[0].offset else self._modules.core.own_bytes(self.start, SMALLEST_PAGE)

    @cached_property
    def headers(self) -> list[elf.ProgramHeader]:
        if self.first_page or isinstance(self.file, str):
            return elf.program_headers(self.first_page)
        return elf.program_headers(self.file[:SMALLEST_PAGE])

    @cached_property
    def bias(self) -> int:
        return load_bias(self.headers, self.mappings[0])

    @property
    def build_id(self) -> str | None:
        """Return the build id in the core's copy of the first page, so that of the file that the process had."""
        for header in (header for header in self.headers if header.type == elf.PT_NOTE):
            notes = self.first_page[header.offset :][: header.file_size]
            for kind, whole, description in elf.notes_in(notes, self._modules.core.order):
                if kind == elf.NT_GNU_BUILD_ID and whole[elf.NOTE_HEADER.size :].startswith(b"GNU\0"):
                    return description.hex()
        return None

    @property
    def is_cut_off(self) -> bool:
        """Return whether the core file ends before any of it, so that no copy can be checked against the core."""
        return not self.first_page and self._modules.core.why_missing(self.start) == CUT_OFF

    @property
    def local_path(self) -> Path:
        """Return where the matching copy is on this machine, or with none, the path that the process had."""
        return self._copy[0]

    @property
    def file(self) -> mmap.mmap | str:
        """Return a copy of the very file that the process had, or else why there is none."""
        return self._copy[1]

    @cached_property
    def _copy(self) -> tuple[Path, mmap.mmap | str]:
        refusals = []
        for label, path in chain(self._modules.candidates(self.path), self._modules.in_local_jdks(self.name)):
            try:
                identity, image = file_identity(path), map_file(path)
            except (FileNotFoundError, NotADirectoryError, ValueError):
                continue
            except OSError as error:
                refusals.append((label, f"cannot be opened ({error.strerror})"))
                continue
            reason = self._mismatch(image, identity)
            if reason is None:
                self.identity = identity
                return path, image
            refusals.append((label, reason))
        if self.is_cut_off:
            return Path(self.path), f"no copy of {self.name} can be checked against what is left"
        reasons = "; ".join(f"{label} {reason}" for label, reason in refusals if label)
        return Path(self.path), f"{reasons or f'{self.path} is missing'} ({REMEDY})"

    def _mismatch(self, image: mmap.mmap, identity: str) -> str | None:
        """Return why a copy is another file, or None. For the VM's large files the answer is cached."""
        compare = partial(mismatch, image, self.mappings, self.first_page, self._modules.core)
        if VM_FILE.fullmatch(self.name):
            return self._modules.facts.get(f"mismatch of {identity} at {self.start:#x}", compare)
        return compare()

    @cached_property
    def segments(self) -> list[Segment]:
        """Return the PT_LOAD segments. A file of data, such as a class archive, has none."""
        loaded = ((self.bias + header.address, header) for header in self.headers if header.type == elf.PT_LOAD)
        return [Segment(at, at + h.file_size, at + h.memory_size, elf.permissions(h.flags)) for at, h in loaded]

    def loads(self, address: int, permission: str = "") -> bool:
        """Return whether a segment with this permission covers the address."""
        if address < self.start:
            return False
        return any(part.start <= address < part.end and permission in part.permissions for part in self.segments)

    def from_file(self, mapping: FileMapping, address: int) -> Extent | str:
        """Return the file's bytes around an address, or why they cannot stand in for the process's."""
        if isinstance(self.file, str):
            return self.file
        start, end = mapping.start, min(mapping.end, mapping.start + len(self.file) - mapping.offset)
        for header in self.headers:
            if header.type == elf.PT_LOAD and header.flags & elf.PF_W:
                low = (self.bias + header.address) & -self._modules.core.page_size
                high = self.bias + header.address + header.memory_size
                if low <= address < high:
                    return f"the process may have changed that part of {self.path}"
                start, end = (start, min(end, low)) if address < low else (max(start, high), end)
        if not start <= address < end:
            return f"{self.path} ends before that"
        return Extent(start, end, self.file, mapping.offset + start - mapping.start)


class Modules:
    def __init__(
        self, mappings: Iterable[FileMapping], core: Memory, candidates: Candidates, facts: CachedValues
    ) -> None:
        self.core, self.candidates, self.facts = core, candidates, facts
        self._mappings = sorted(mappings)
        self.starts = [mapping.start for mapping in self._mappings]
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

    def in_local_jdks(self, name: str) -> Iterator[tuple[str, Path]]:
        """Yield candidates from this machine's JDKs, with no label, as nobody asks why they do not match.

        Only a JDK whose libjvm matched is searched for other files.
        """
        homes = local_jdks()
        if name != LIBJVM:
            matched = [module.local_path for module in self.named(LIBJVM) if not isinstance(module.file, str)]
            homes = [home for home in homes if any(path.is_relative_to(home) for path in matched)]
        yield from (("", path) for home in homes for path in files_in_jdk(home, name))

    def vm_files(self) -> list[str | None]:
        """Return the identity of the copy of each of the VM's libraries and class archives; None if it has none."""
        modules = [module for module in self._modules if VM_FILE.fullmatch(module.name)]
        return [None if isinstance(module.file, str) else module.identity for module in modules]

    def mapping_at(self, address: int) -> FileMapping | None:
        position = bisect_right(self.starts, address) - 1
        return self._mappings[position] if position >= 0 and address < self._mappings[position].end else None

    def at(self, address: int) -> Module | None:
        mapping = self.mapping_at(address)
        return self._owners[mapping] if mapping else None

    def from_file(self, address: int) -> Extent | str | None:
        mapping = self.mapping_at(address)
        return self._owners[mapping].from_file(mapping, address) if mapping else None
