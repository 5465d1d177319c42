"""An open core file: its memory, its threads and its mapped files."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.cache import Facts, file_identity
from ddrshell.dump.containers.contents import DDR_BLOB, Contents
from ddrshell.dump.containers.kinds import is_container
from ddrshell.dump.containers.store import unpacked
from ddrshell.dump.lookalikes import LOOKED_AT, not_a_core
from ddrshell.dump.memory import CUT_OFF, LEFT_OUT, Extent, Gap, Memory
from ddrshell.dump.modules import FileMapping, Module, Modules, map_file
from ddrshell.dump.recovery import recovered_mappings
from ddrshell.dump.sources import NO_SOURCES, Sources
from ddrshell.dump.symbols import Symbols
from ddrshell.dump.watching import Watch
from ddrshell.errors import CannotOpen

VDSO = "[vdso]"


class Segment(NamedTuple):
    address: int
    memory_size: int
    offset: int
    file_size: int
    flags: int


class NativeThread(NamedTuple):
    id: int
    signal: int
    registers: dict[str, int]  # by lower-case name: rip, rsp, rbp, rax, r8, fs_base, ...


class Core:
    def __init__(self, path: Path, sources: Sources = NO_SOURCES) -> None:
        self.path, self.sources = path, sources
        try:
            self.contents = self._unwrapped(path)
            self.plain_path = self.contents.core
            self.image = map_file(self.plain_path)
            self.watch = Watch(self.plain_path, self.image)
            self.ddr_blob = sources.ddr_blob or self.contents.members.get(DDR_BLOB)
            identities = [file_identity(file) for file in (self.plain_path, self.ddr_blob) if file]
        except OSError as error:
            culprit = f"{error.filename}: " if error.filename not in (None, str(path)) else ""
            raise CannotOpen(f"{culprit}{error.strerror or error}") from error
        self.facts = Facts("-".join(identities))
        self.index = self.facts.get("index", lambda: elf.index_core(self.image))
        self.segments = [Segment(*segment) for segment in self.index["segments"]]
        self.memory = self._map_memory()
        mappings = [FileMapping(*file) for file in self.index["files"]] or recovered_mappings(self.memory)
        self.modules = Modules(mappings, self.memory, lambda name: sources.candidates(name, self.contents.members))
        self.memory.files = self.modules.from_file
        self.symbols = Symbols(self.modules, self.memory)

    @cached_property
    def cut_off(self) -> list[Gap]:
        """The memory that the file would have held if it were whole."""
        return [gap for gap in self.memory.gaps if gap.reason == CUT_OFF]

    @cached_property
    def threads(self) -> dict[int, NativeThread]:
        """By kernel thread id. The first is the one that took the signal."""
        return {thread["id"]: NativeThread(**thread) for thread in self.index["threads"]}

    @property
    def signal(self) -> int:
        """The signal that made the kernel write the core, or 0."""
        return next((thread.signal for thread in self.threads.values()), 0)

    @cached_property
    def vdso(self) -> Module | None:
        """The kernel's own library, which is mapped from no file."""
        start = self.index["auxiliary"].get("SYSINFO_EHDR")
        segment = next((segment for segment in self.segments if segment.address == start), None)
        if segment is None:
            return None
        return Module(self.modules, [FileMapping(segment.address, segment.address + segment.memory_size, 0, VDSO)])

    def module_at(self, address: int) -> Module | None:
        """Unlike `modules.at`, this also finds the vDSO, and a library by its zero-filled data."""
        if self.vdso and self.vdso.start <= address < self.vdso.end:
            return self.vdso
        return self.modules.at(address) or next((found for found in self.modules if found.loads(address)), None)

    def _unwrapped(self, path: Path) -> Contents:
        with map_file(path) as file:
            start = file[:LOOKED_AT]
        if start.startswith(elf.MAGIC):
            return Contents(path)
        if not is_container(start):
            raise CannotOpen(not_a_core(start))
        contents, self._keeps_unpacked = unpacked(path)
        return contents

    def _map_memory(self) -> Memory:
        extents, gaps = [], []
        for address, memory_size, offset, file_size, _ in self.segments:
            written = min(file_size, memory_size)
            present = max(0, min(written, len(self.image) - offset))
            if present:
                extents.append(Extent(address, address + present, self.image, offset))
            if present < written:
                gaps.append(Gap(address + present, address + written, CUT_OFF))
            if written < memory_size:
                gaps.append(Gap(address + written, address + memory_size, LEFT_OUT))
        return Memory(extents, gaps)


def open_core(path: Path, sources: Sources = NO_SOURCES) -> Core:
    """A file that is cut off, or is no dump, may be one part of several. That is said in place of what it lacks."""
    try:
        core = Core(path, sources)
    except CannotOpen:
        _refuse_a_part(path)
        raise
    if core.cut_off:
        _refuse_a_part(path)
    return core


def _refuse_a_part(path: Path) -> None:
    from ddrshell.dump.containers.parts import refuse_a_part

    if path.is_file():
        with suppress(OSError):
            refuse_a_part(path)
