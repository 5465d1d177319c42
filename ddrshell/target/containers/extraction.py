"""Writes a container's core and libraries into a folder, under names of our own."""

import io
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypedDict

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import size_text
from ddrshell.target import elf_format as elf
from ddrshell.target.containers import archives, contents, kinds
from ddrshell.target.containers.parts import next_part
from ddrshell.target.containers.streams import BLOCK, Stream, decompressed
from ddrshell.target.elf_core.index import arch_of
from ddrshell.target.elf_core.other_files import not_a_core
from ddrshell.target.matching import CDS_MAGICS

MAX_CORE = 16 << 40
MAX_MEMBER = 4 << 30
MAX_MEMBERS = 100_000
MAX_NESTING = 3
JAVA_ARCHIVES = (".jar", ".war", ".ear")
TAIL = 1 << 30  # After a core's last segment come at most its section headers.
SPARE_SPACE = 128 << 20
SPACE_CHECKED_EVERY = 32 << 20
HEAP_DUMP = "heap-dump"
HOLE = bytes(BLOCK)


class Extracted(TypedDict):
    members: dict[str, str]  # the name in the archive, and ours
    remarks: list[str]


def extract(path: Path, folder: Path) -> Extracted:
    require_space(folder, path.stat().st_size // 2)  # Holes take none, so the real need shows only while writing.
    # An archive inside is opened only if there is no core further out, so that a JDK's zips and jars cost nothing.
    for depth in range(MAX_NESTING + 1):
        with path.open("rb") as file, progress("Unpacking", path.stat().st_size) as show:
            extraction = _Extraction(folder, lambda: show(file.tell()))
            extraction.take_all(file, depth)
        if extraction.core_name is not None:
            (folder / HEAP_DUMP).unlink(missing_ok=True)  # A core has all that it has.
            return extraction.listing
        if extraction.heap_dumps and not (extraction.skipped_archive and depth < MAX_NESTING):
            (folder / HEAP_DUMP).rename(folder / contents.CORE)
            opened, *others = extraction.heap_dumps
            remarks = [f"the archive has another HPROF file, {name}; {opened} is the one opened" for name in others]
            return Extracted(members=extraction.listing["members"], remarks=remarks)
        if not extraction.skipped_archive:
            raise CannotOpen("it is an archive with no ELF core in it and no HPROF file, or is cut off before them")
    raise CannotOpen(f"it has archives more than {MAX_NESTING} deep inside it, and no ELF core further out")


class _Extraction:
    """One pass over a container."""

    def __init__(self, folder: Path, tick: Callable[[], None]) -> None:
        self._folder, self._tick, self._count = folder, tick, 0
        self.listing = Extracted(members={}, remarks=[])
        self.core_name: str | None = None
        self.heap_dumps: list[str] = []
        self.skipped_archive = False

    def take_all(self, file: IO[bytes], depth: int) -> None:
        """Extract what is wanted from a file, and go `depth` levels into the archives that are its members."""
        stream = Stream(iter(lambda: file.read(BLOCK), b""))
        if stream.start.startswith(kinds.ZIP_MAGIC):
            self._take_members(archives.zip_members(file), depth)
            return
        stream = decompressed(stream)
        if elf.is_core(stream.start) or stream.start.startswith(kinds.HPROF_MAGIC):
            self._take(contents.CORE, stream, depth)
        elif kinds.is_container(stream.start):
            self._take_archive(stream, depth)
        else:
            raise CannotOpen(f"unpacked, {not_a_core(stream.start)}")

    def _take_archive(self, stream: Stream, depth: int) -> None:
        if stream.start.startswith(kinds.ZIP_MAGIC):
            copy = self._folder / f"zip-{depth}"  # A zip is read from its end.
            _write(stream, copy, MAX_CORE, self._tick)
            with copy.open("rb") as file:
                self._take_members(archives.zip_members(file), depth)
            copy.unlink()
        elif kinds.is_tar(stream.start):
            self._take_members(archives.tar_members(stream), depth)
        else:
            self._take_members(archives.apport_members(stream), depth)

    def _take_members(self, members: archives.Members, depth: int) -> None:
        plain_names = set()
        for name, stream in members:
            self._count += 1
            if self._count > MAX_MEMBERS:
                raise CannotOpen(f"it has more than {MAX_MEMBERS:,} members")
            if name == contents.MANIFEST:
                contents.check_manifest(io.BufferedReader(stream).read(contents.MAX_MANIFEST))
                continue
            if not (stream.start.startswith(elf.MAGIC) or kinds.is_container(stream.start)):
                plain_names.add(name)
            self._take(name, decompressed(stream), depth)
        if self.core_name and (part := next_part(self.core_name)) in plain_names:
            advice = "unpack the archive and join the parts with cat"
            self.listing["remarks"].append(f"{part} in the archive may be the next part of {self.core_name}: {advice}")

    def _take(self, name: str, stream: Stream, depth: int) -> None:
        if elf.is_core(stream.start) and self.core_name is None:
            self.core_name = name
            _write(stream, self._folder / contents.CORE, _core_limit(stream.start), self._tick)
        elif elf.is_core(stream.start):
            self.listing["remarks"].append(f"the archive has another core, {name}; {self.core_name} is the one opened")
        elif stream.start.startswith(kinds.HPROF_MAGIC):
            self.heap_dumps.append(name)
            if len(self.heap_dumps) == 1 and self.core_name is None:
                _write(stream, self._folder / HEAP_DUMP, MAX_CORE, self._tick)
        elif name in (contents.NOTES, contents.DDR_BLOB) or stream.start.startswith((elf.MAGIC, *CDS_MAGICS)):
            ours = self.listing["members"][name] = f"member-{self._count}"
            _write(stream, self._folder / ours, MAX_MEMBER, self._tick)
        elif kinds.is_container(stream.start) and not name.endswith(JAVA_ARCHIVES):
            if depth:
                self._take_archive(stream, depth - 1)
            else:
                self.skipped_archive = True


def _core_limit(start: bytes) -> int:
    """Return the most that a core may unpack to, by its own headers. Refuse another CPU's core at once."""
    arch_of(start)
    headers = elf.program_headers(start)
    size = max((header.offset + header.file_size for header in headers), default=0)
    if size > MAX_CORE:
        raise CannotOpen(f"it would unpack to {size_text(size)}; the limit is {size_text(MAX_CORE)}")
    return size + TAIL if len(headers) == elf.header_count(start) else MAX_CORE


def _write(stream: Stream, target: Path, limit: int, tick: Callable[[], None]) -> None:
    reader, size, unchecked = io.BufferedReader(stream, BLOCK), 0, SPACE_CHECKED_EVERY
    with open(target, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
        while block := reader.read(BLOCK):
            size += len(block)
            if size > limit:
                raise CannotOpen(f"a file in it unpacks to more than {size_text(limit)}, its limit")
            if block == HOLE:
                out.seek(BLOCK, os.SEEK_CUR)
            else:
                if unchecked >= SPACE_CHECKED_EVERY:
                    unchecked = 0
                    require_space(target.parent, SPACE_CHECKED_EVERY)
                unchecked += out.write(block)
            tick()
        out.truncate()


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed + SPARE_SPACE:
        raise CannotOpen(
            f"unpacking it needs more room than the {size_text(free)} left in {folder.parent}; "
            "set DDRSHELL_CACHE to a folder with more"
        )
