"""A dump of a whole process: its memory, threads and libraries."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ddrshell.arch.cpu import Arch, Registers
from ddrshell.target.dump import Dump
from ddrshell.target.memory import CUT_OFF, Gap
from ddrshell.target.modules import FileMapping, Module, Modules
from ddrshell.target.readings import Readings
from ddrshell.target.symbols import Symbols

VDSO = "[vdso]"


class Region(NamedTuple):
    """A range that the process had mapped, whether or not its bytes were dumped."""

    start: int
    end: int
    permissions: str  # as in /proc/PID/maps: "r-x"
    dumped: int  # how many of its bytes a whole dump has


class NativeThread(NamedTuple):
    id: int
    signal: int
    registers: Registers


class Target(Dump):
    arch: Arch
    regions: Sequence[Region]
    modules: Modules
    symbols: Symbols

    threads: Mapping[int, NativeThread]  # by kernel id; the first is the one that took the signal
    pid: int | None
    start_of_arguments: str
    auxiliary: Mapping[str, int]  # the kernel's auxiliary vector, by names without AT_
    signal_info: bytes  # the siginfo_t of the signal that ended it; may be empty
    by_debugger: bool  # It was stopped to be dumped, and not dumped by the kernel as it died.

    snapshot_time: float | None = None  # when --pid stopped the process, if it wrote this dump
    readings = Readings()  # what --pid read in /proc, if it wrote this dump
    cpu_seconds: Mapping[int, float] = {}  # by kernel id, if the kernel wrote this dump
    lists_files: bool = True  # False if the modules had to be recovered from memory
    ddr_blob: Path | None = None  # that the user supplied

    @property
    def signal(self) -> int:
        """Return the signal that made the kernel write the dump, or 0."""
        return next((thread.signal for thread in self.threads.values()), 0)

    @property
    def is_cut_off(self) -> bool:
        return bool(self.cut_off)

    @cached_property
    def cut_off(self) -> list[Gap]:
        """Return the memory that the dump would have held if it were whole."""
        return [gap for gap in self.memory.gaps if gap.reason == CUT_OFF]

    @cached_property
    def vdso(self) -> Module | None:
        """Return the kernel's own library, which is mapped from no file."""
        region = next((region for region in self.regions if region.start == self.auxiliary.get("SYSINFO_EHDR")), None)
        return Module(self.modules, [FileMapping(region.start, region.end, 0, VDSO)]) if region else None

    def times_of(self, native_id: int | None) -> tuple[float | None, float | None]:
        """Return the seconds for which a thread has run and has existed, as far as the dump tells."""
        looks = self.readings.looks
        if reading := looks[-1].threads.get(native_id or 0) if looks else None:
            return reading.cpu_seconds, reading.elapsed_seconds
        return self.cpu_seconds.get(native_id or 0), None

    def region_at(self, address: int) -> Region | None:
        """Return the mapping that has an address, or None."""
        regions = self._sorted_regions
        position = bisect_right(regions, address, key=lambda region: region.start)
        return regions[position - 1] if position and address < regions[position - 1].end else None

    @cached_property
    def _sorted_regions(self) -> list[Region]:
        return sorted(self.regions)

    def module_at(self, address: int) -> Module | None:
        """Return the library at an address. Unlike `modules.at`, this covers the vDSO and zero-filled data."""
        if self.vdso and self.vdso.start <= address < self.vdso.end:
            return self.vdso
        return self.modules.at(address) or next((module for module in self.modules if module.loads(address)), None)

    def follows_call(self, pc: int) -> bool:
        """Return whether the bytes before a pc can be a call, as they are before a return address."""
        return self.arch.ends_with_call(self.memory.read(pc - self.arch.longest_call, self.arch.longest_call))
