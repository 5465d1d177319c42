"""Writes a container's core and libraries into a folder, under names of our own."""

import io
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypedDict

from ddrshell.dump import elf
from ddrshell.dump.containers import archives, contents, kinds
from ddrshell.dump.containers.streams import BLOCK, Stream, decompressed
from ddrshell.dump.lookalikes import not_a_core
from ddrshell.dump.matching import CDS_MAGICS
from ddrshell.errors import CannotOpen
from ddrshell.progress import progress
from ddrshell.text import size_text

MAX_CORE = 16 << 40
MAX_MEMBER = 4 << 30
MAX_MEMBERS = 100_000
TAIL = 1 << 30  # After a core's last segment come at most its section headers.
SPARE_SPACE = 128 << 20
SPACE_CHECKED_EVERY = 32 << 20
HOLE = bytes(BLOCK)


class Listing(TypedDict):
    members: dict[str, str]  # the name in the archive, and ours
    remarks: list[str]


def extract(path: Path, folder: Path) -> Listing:
    size = path.stat().st_size
    _require_space(folder, size // 2)  # Holes take none, so the real need shows only while writing.
    listing, core_name = Listing(members={}, remarks=[]), None
    with path.open("rb") as file, progress("Unpacking", size) as show:
        for number, (name, stream) in enumerate(_members(file)):
            if number >= MAX_MEMBERS:
                raise CannotOpen(f"it has more than {MAX_MEMBERS:,} members")
            if name == contents.MANIFEST:
                contents.check_manifest(io.BufferedReader(stream).read(contents.MAX_MANIFEST))
                continue
            stream = decompressed(stream)
            if elf.is_core(stream.start) and core_name is None:
                core_name = name
                _write(stream, folder / contents.CORE, _core_limit(stream.start), lambda: show(file.tell()))
            elif elf.is_core(stream.start):
                listing["remarks"].append(f"the archive has another core, {name}; {core_name} is the one opened")
            elif name in (contents.NOTES, contents.DDR_BLOB) or stream.start.startswith((elf.MAGIC, *CDS_MAGICS)):
                listing["members"][name] = f"member-{number}"
                _write(stream, folder / f"member-{number}", MAX_MEMBER, lambda: show(file.tell()))
    if core_name is None:
        raise CannotOpen("it is an archive with no ELF core in it, or is cut off before its core")
    return listing


def _members(file: IO[bytes]) -> archives.Members:
    stream = Stream(iter(lambda: file.read(BLOCK), b""))
    if stream.start.startswith(kinds.ZIP_MAGIC):
        return archives.zip_members(file)
    stream = decompressed(stream)
    if elf.is_core(stream.start):
        return iter([(contents.CORE, stream)])
    if kinds.is_tar(stream.start):
        return archives.tar_members(stream)
    if kinds.is_apport(stream.start):
        return archives.apport_members(stream)
    raise CannotOpen(f"unpacked, {not_a_core(stream.start)}")


def _core_limit(start: bytes) -> int:
    """A core's own headers say how long it is, which stops a bomb and refuses another CPU at once."""
    elf.require_supported_core(start)
    headers = elf.program_headers(start)
    size = max((header.offset + header.file_size for header in headers), default=0)
    if size > MAX_CORE:
        raise CannotOpen(f"it would unpack to {size_text(size)}; the limit is {size_text(MAX_CORE)}")
    return size + TAIL if len(headers) == elf.header_count(start) else MAX_CORE


def _write(stream: Stream, target: Path, limit: int, tick: Callable[[], None]) -> None:
    reader, size, unchecked = io.BufferedReader(stream, BLOCK), 0, SPACE_CHECKED_EVERY
    blocks: Iterator[bytes] = iter(lambda: reader.read(BLOCK), b"")
    with open(target, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
        for block in blocks:
            size += len(block)
            if size > limit:
                raise CannotOpen(f"a file in it unpacks to more than {size_text(limit)}, its limit")
            if block == HOLE:
                out.seek(BLOCK, os.SEEK_CUR)
            else:
                if unchecked >= SPACE_CHECKED_EVERY:
                    unchecked = 0
                    _require_space(target.parent, SPACE_CHECKED_EVERY)
                unchecked += out.write(block)
            tick()
        out.truncate()


def _require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed + SPARE_SPACE:
        raise CannotOpen(
            f"unpacking it needs more room than the {size_text(free)} left in {folder.parent}; "
            "set DDRSHELL_CACHE to a folder with more"
        )
