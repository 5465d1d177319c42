"""An open core file: its memory, its threads and its mapped files."""

import signal
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.cache import Facts, file_identity
from ddrshell.dump.containers import plain_core
from ddrshell.dump.memory import CUT_OFF, LEFT_OUT, Extent, Gap, Memory
from ddrshell.dump.modules import FileMapping, Modules, map_file
from ddrshell.dump.symbols import Symbols
from ddrshell.errors import CannotOpen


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


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


class Core:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            map_file(path).close()
            self.plain_path = plain_core(path)
            self.image = map_file(self.plain_path)
        except OSError as error:
            raise CannotOpen(error.strerror or str(error)) from error
        self.facts = Facts(file_identity(self.plain_path))
        self.index = self.facts.get("index", lambda: elf.index_core(self.image))
        self.segments = [Segment(*segment) for segment in self.index["segments"]]
        self.memory = self._map_memory()
        self.modules = Modules((FileMapping(*file) for file in self.index["files"]), self.memory)
        self.memory.files = self.modules.from_file
        self.symbols = Symbols(self.modules, self.memory)

    @cached_property
    def threads(self) -> dict[int, NativeThread]:
        """By kernel thread id. The first is the one that took the signal."""
        return {thread["id"]: NativeThread(**thread) for thread in self.index["threads"]}

    @property
    def signal(self) -> int:
        """The signal that made the kernel write the core, or 0."""
        return next((thread.signal for thread in self.threads.values()), 0)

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
