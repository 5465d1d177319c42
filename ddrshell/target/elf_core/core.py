"""An open core file: its memory, its threads and its mapped files."""

from pathlib import Path

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target import elf_format
from ddrshell.target.cache import CachedValues, source_of
from ddrshell.target.containers.contents import DDR_BLOB, Contents
from ddrshell.target.dump_file import opening, unwrapped
from ddrshell.target.elf_core.index import arch_of, index_core
from ddrshell.target.elf_core.lost_file_list import recovered_mappings
from ddrshell.target.elf_core.other_files import LOOKED_AT, not_a_core
from ddrshell.target.memory import CUT_OFF, LEFT_OUT, Extent, Gap, Memory
from ddrshell.target.modules import FileMapping, Modules
from ddrshell.target.process import NativeThread, Region, Target
from ddrshell.target.readings import decoded
from ddrshell.target.sources import NO_SOURCES, Sources
from ddrshell.target.symbols import Symbols

PAGE_SIZES = (SMALLEST_PAGE, 1 << 14, 1 << 16)


class Core(Target):
    def __init__(self, path: Path, sources: Sources = NO_SOURCES, contents: Contents | None = None) -> None:
        with opening(path):
            super().__init__(path, contents or unwrapped(path))
            self.sources = sources
            self.ddr_blob = sources.ddr_blob or self.contents.members.get(DDR_BLOB)
            files = [source_of(file) for file in (self.plain_path, self.ddr_blob) if file]
        if not (start := self.image[:LOOKED_AT]).startswith(elf_format.MAGIC):
            raise CannotOpen(not_a_core(start))
        self.arch = arch_of(start[: elf_format.HEADER_SIZE])
        self.facts = CachedValues(files if self.plain_path.stat().st_nlink else [])  # A snapshot has no name.
        index = self.facts.get("segments, threads and notes", lambda: index_core(self.image))
        self.arch = self.arch.for_process({int(kind): bytes.fromhex(text) for kind, text in index["cpu_notes"].items()})
        self.pid, self.start_of_arguments, self.auxiliary = index["pid"], index["arguments"], index["auxiliary"]
        self.signal_info, self.by_debugger = bytes.fromhex(index["signal_info"]), index["by_debugger"]
        if len(note := bytes.fromhex(index["cpu_notes"].get(str(elf_format.NT_SNAPSHOT), ""))) == 8:
            (self.snapshot_time,) = elf_format.SNAPSHOT_TIME.unpack(note)
        # The kernel gives the first thread the time of the whole process (fill_prstatus in fs/binfmt_elf.c).
        times = {int(number): seconds for number, seconds in index["cpu_seconds"].items() if int(number) != self.pid}
        self.cpu_seconds = times if any(times.values()) else {}
        if index["readings"]:
            self._take_readings(index["readings"])
        names = (*self.arch.status_registers, *self.arch.float_registers)
        self.threads = {
            number: NativeThread(number, signal, self.arch.registers(dict(zip(names, values, strict=False))))
            for number, signal, *values in index["threads"]
        }
        self.regions = [
            Region(address, address + size, elf_format.permissions(flags), min(written, size))
            for address, size, _, written, flags in index["segments"]
        ]
        self.memory = self._map_memory(index["segments"])
        self.lists_files = bool(index["files"])
        mappings = [FileMapping(*file) for file in index["files"]] or recovered_mappings(self.memory)
        self.modules = Modules(
            mappings, self.memory, lambda name: sources.candidates(name, self.contents.members), self.facts
        )
        self.memory.files = self.modules.from_file
        self.symbols = Symbols(self.modules, self.memory, self.facts.sources)

    def _take_readings(self, note: str) -> None:
        try:
            self.readings = decoded(note)
        except ValueError:
            self.remarks = [*self.remarks, "the snapshot's note of what --pid read in /proc is damaged"]

    def _map_memory(self, segments: list[list[int]]) -> Memory:
        extents, gaps = [], []
        for address, memory_size, offset, file_size, _ in segments:
            written = min(file_size, memory_size)
            present = max(0, min(written, len(self.image) - offset))
            if present:
                extents.append(Extent(address, address + present, self.image, offset))
            if present < written:
                gaps.append(Gap(address + present, address + written, CUT_OFF))
            if written < memory_size:
                gaps.append(Gap(address + written, address + memory_size, LEFT_OUT))
        noted = self.auxiliary.get("PAGESZ", 0)
        return Memory(extents, gaps, None, self.arch.order, noted if noted in PAGE_SIZES else SMALLEST_PAGE)
