"""Writes a packed dump: the core, the files that it needs, and the user's notes."""

import io
import json
import tarfile
from collections.abc import Callable, Mapping
from mmap import mmap
from typing import BinaryIO

import zstandard

from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.version import __version__
from ddrshell.target.containers import contents
from ddrshell.target.dump import Dump
from ddrshell.target.modules import Module, map_file
from ddrshell.target.process import Target

PIECE = 4 << 20


def needed_modules(core: Dump) -> list[Module]:
    """Return the files to pack: libraries, for their symbols, and a class archive that the core lacks part of."""
    if not isinstance(core, Target):
        return []
    by_path: dict[str, Module] = {}
    for module in core.modules:
        if module.headers or (module.name.endswith(".jsa") and not _held_whole(core, module)):
            by_path.setdefault(module.path, module)
    return list(by_path.values())


def _held_whole(core: Dump, module: Module) -> bool:
    held = sum(end - start for part in module.mappings for start, end, *_ in core.memory.held(part.start, part.end))
    return held == sum(part.end - part.start for part in module.mappings)


def write_pack(out: BinaryIO, core: Dump, modules: list[Module], extras: Mapping[str, bytes]) -> None:
    """Write a packed dump, with the core as it was dumped. A module whose file is not here is left out."""
    core.watch.require_in_place()
    members: dict[str, bytes | mmap] = {contents.MANIFEST: b"", **extras}  # The manifest comes first.
    if isinstance(core, Target) and core.ddr_blob:
        members[contents.DDR_BLOB] = map_file(core.ddr_blob)
    paths = {}
    for number, module in enumerate(modules):
        if not isinstance(module.file, str):
            name = f"{contents.FILES}/{number}/{module.name}"
            members[name], paths[name] = module.file, module.path
    manifest = {"format": contents.PACK_FORMAT, "written_by": f"ddrshell {__version__}", "files": paths}
    members[contents.MANIFEST] = json.dumps(manifest, indent=1).encode()
    members[contents.CORE] = map_file(core.plain_path)  # Last, so that a pack that is cut off loses the least.
    compressor = zstandard.ZstdCompressor(level=3, threads=-1, write_checksum=True)
    with (
        progress("Packing", sum(map(len, members.values()))) as show,
        compressor.stream_writer(out, closefd=False) as packed,
        tarfile.TarFile(fileobj=_Counted(packed.write, show), mode="w", copybufsize=PIECE) as archive,
    ):
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o600
            file = io.BytesIO(data) if isinstance(data, bytes) else data
            file.seek(0)
            archive.addfile(member, file)


class _Counted(io.BytesIO):
    def __init__(self, write: Callable[[bytes], int], show: Callable[[int], None]) -> None:
        self._write, self._show, self._written = write, show, 0

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._write(data)
        self._written += len(data)
        self._show(self._written)
        return len(data)

    def tell(self) -> int:
        return self._written
