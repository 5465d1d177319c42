"""Writes a container's dumps and libraries into a folder, under names of our own."""

import io
import os
import posixpath
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import size_text
from ddrshell.target import elf_format as elf
from ddrshell.target.containers import archives, contents, kinds, sorting
from ddrshell.target.containers.contents import MAX_DUMPS, Manifest, PassedOver
from ddrshell.target.containers.parts import next_part
from ddrshell.target.containers.streams import BLOCK, Stream, decompressed
from ddrshell.target.elf_core.index import arch_of
from ddrshell.target.elf_core.other_files import not_a_core
from ddrshell.target.modules import map_file
from ddrshell.target.sniffing import Format, format_of, is_text

MAX_CORE = 16 << 40
MAX_MEMBER = 4 << 30
MAX_MEMBERS = 100_000
MAX_NESTING = 3
MAX_SEARCHED = 64 << 30  # bytes of text that are unpacked, to be searched
TAIL = 1 << 30  # After a core's last segment come at most its section headers.
SPARE_SPACE = 128 << 20
SPACE_CHECKED_EVERY = 32 << 20
HOLE = bytes(BLOCK)


class NoRoom(CannotOpen):
    """The cache's disk is full. That is no fault of one member, and the next try may succeed."""


class Extracted(NamedTuple):
    """Each file has its name in the archive, which is "" for one that was only compressed, and then ours."""

    dumps: list[tuple[str, str, str, dict[str, str]]]  # also its kind, and the notes and the blob of a pack
    libraries: list[tuple[str, str]]
    passed_over: list[PassedOver]


def extract(path: Path, folder: Path, formats: Sequence[Format]) -> Extracted:
    require_space(folder, path.stat().st_size // 2)  # Holes take none, so the real need shows only while writing.
    with path.open("rb") as file, progress("Unpacking", path.stat().st_size) as show:
        extraction = _Extraction(folder, formats, lambda: show(file.tell()))
        extraction.take_all(file)
    if not extraction.found.dumps:
        losses = (each.reason for each in extraction.found.passed_over if each.is_loss)
        raise CannotOpen(
            next(losses, "it is an archive with no ELF core in it and no other dump, or is cut off before them")
        )
    return extraction.found


class _Extraction:
    """One pass over a container. A member that is broken costs only itself."""

    def __init__(self, folder: Path, formats: Sequence[Format], tick: Callable[[], None]) -> None:
        self._folder, self._formats, self._tick = folder, formats, tick
        self._count = self._searched = 0
        self.found = Extracted([], [], [])

    def take_all(self, file: IO[bytes]) -> None:
        stream = Stream(iter(lambda: file.read(BLOCK), b""))
        if stream.start.startswith(kinds.ZIP_MAGIC):
            self._take_members("", archives.zip_members(file), MAX_NESTING)
            return
        stream = decompressed(stream)
        if kinds.is_container(stream.start):
            self._take_archive("", stream, MAX_NESTING)
        elif sorting.is_library(stream.start) or not self._take_dump("", stream, {}):
            raise CannotOpen(f"unpacked, {not_a_core(stream.start)}")

    def _take_archive(self, prefix: str, stream: Stream, depth: int) -> None:
        if stream.start.startswith(kinds.ZIP_MAGIC):
            copy = self._folder / self._written(stream, MAX_CORE, f"zip-{depth}")  # A zip is read from its end.
            try:
                with copy.open("rb") as file:
                    self._take_members(prefix, archives.zip_members(file), depth)
            finally:
                copy.unlink()
            return
        members = archives.tar_members if kinds.is_tar(stream.start) else archives.apport_members
        self._take_members(prefix, members(stream), depth)
        if stream.error:  # It showed while one member was read, but nothing says which bytes are wrong.
            raise stream.error

    def _take_members(self, prefix: str, members: archives.Members, depth: int) -> None:
        manifest, first_dump, first_other = None, len(self.found.dumps), len(self.found.passed_over)
        extras: dict[str, dict[str, str]] = {}  # by the folder that they share with their dump
        for member, blocks in members:
            self._count += 1
            if self._count > MAX_MEMBERS or len(self.found.dumps) >= MAX_DUMPS:
                limit = f"{MAX_MEMBERS:,} members" if self._count > MAX_MEMBERS else f"{MAX_DUMPS:,} dumps"
                self.found.passed_over.append(
                    PassedOver(f"the rest of {prefix or 'the archive'}", f"it has more than {limit}", True)
                )
                break
            folder, last = posixpath.split(member)
            own = extras.setdefault(folder, {})
            if member == contents.MANIFEST:
                manifest = contents.read_manifest(io.BufferedReader(Stream(blocks)).read(contents.MAX_MANIFEST))
                self.found.passed_over.extend(each._replace(name=prefix + each.name) for each in manifest.passed_over)
            elif member == contents.DDR_BLOB or (manifest and last in (contents.NOTES, contents.DDR_BLOB)):
                own[last] = self._written(Stream(blocks), MAX_MEMBER)
            else:
                name = (manifest or Manifest()).names.get(member, member.replace("\\", "/").removeprefix("./"))
                self._try_member(prefix + name, blocks, depth, own)
        others = {each.name: at for at, each in enumerate(self.found.passed_over[first_other:], first_other)}
        for name, _, kind, _ in self.found.dumps[first_dump:]:
            if kind == contents.CORE and (part := next_part(name)) in others:
                advice = f"it may be the next part of {name}: unpack the archive and join the parts with cat"
                self.found.passed_over[others[part]] = PassedOver(part, advice, True)

    def _try_member(self, name: str, blocks: Iterator[bytes], depth: int, extras: dict[str, str]) -> None:
        dumps, libraries, passed_over = self.found
        before = len(dumps), len(libraries), len(passed_over)
        try:
            if reason := sorting.reason_in_name(name) or self._take(name, decompressed(Stream(blocks)), depth, extras):
                passed_over.append(PassedOver(name, reason))
        except NoRoom:
            raise
        except CannotOpen as error:
            for ours in [dump[1] for dump in dumps[before[0] :]] + [library[1] for library in libraries[before[1] :]]:
                (self._folder / ours).unlink()
            del dumps[before[0] :], libraries[before[1] :], passed_over[before[2] :]
            passed_over.append(PassedOver(name, str(error), True))

    def _take(self, name: str, stream: Stream, depth: int, extras: dict[str, str]) -> str | None:
        """Extract a member if it is wanted, and otherwise return why it is not."""
        if sorting.is_library(stream.start) or sorting.is_trace_formats(name):
            self.found.libraries.append((name, self._written(stream, MAX_MEMBER)))
        elif kinds.is_container(stream.start):
            if not depth:
                raise CannotOpen(f"it has archives more than {MAX_NESTING} deep inside it")
            self._take_archive(f"{name}/", stream, depth - 1)
        elif not self._take_dump(name, stream, extras):
            return sorting.reason_in_content(stream.start)
        return None

    def _take_dump(self, name: str, stream: Stream, extras: dict[str, str]) -> bool:
        """Extract a file if it is a dump, and return whether it is."""
        ours = None if self.found.dumps else contents.CORE
        if elf.is_core(stream.start):
            self.found.dumps.append(
                (name, self._written(stream, _core_limit(stream.start), ours), contents.CORE, extras)
            )
            return True
        kind = format_of(stream.start, self._formats)
        if kind:
            ours = self._written(stream, MAX_MEMBER if kind.marks else MAX_CORE, ours)
        elif len(stream.start) >= BLOCK and is_text(stream.start) and any(each.marks for each in self._formats):
            if self._searched > MAX_SEARCHED:
                raise CannotOpen(f"it has more than {size_text(MAX_SEARCHED)} of text to search")
            self._searched += MAX_MEMBER  # It stays so if the log is refused for its size.
            ours = self._written(stream, MAX_MEMBER, ours)
            with map_file(self._folder / ours) as log:
                kind = format_of(log, self._formats)
                self._searched -= MAX_MEMBER - len(log)
            if not kind:
                (self._folder / ours).unlink()
        if kind and ours:
            self.found.dumps.append((name, ours, kind.name, extras))
        return kind is not None

    def _written(self, stream: Stream, limit: int, name: str | None = None) -> str:
        """Write a file whole or not at all, and return its name."""
        target = self._folder / (name or f"member-{self._count}")
        try:
            _write(stream, target, limit, self._tick)
        except CannotOpen:
            target.unlink()
            raise
        return target.name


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
        raise NoRoom(
            f"unpacking it needs more room than the {size_text(free)} left in {folder.parent}; "
            "set DDRSHELL_CACHE to a folder with more"
        )
