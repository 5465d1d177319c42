"""Writes a packed dump: dumps, the files that they need, and the user's notes."""

import io
import json
import posixpath
import re
import tarfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from mmap import mmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard

from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.version import __version__
from ddrshell.target.containers import contents
from ddrshell.target.containers.contents import PassedOver
from ddrshell.target.dump import Dump
from ddrshell.target.modules import Module, map_file
from ddrshell.target.process import Target

PIECE = 4 << 20
MAX_NAME = 80  # characters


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


class Packed(NamedTuple):
    """A dump as it was dumped, and what goes with it."""

    name: str
    file: Path
    extras: Mapping[str, bytes | Path] = {}  # its notes and its DDR blob


def write_pack(
    out: BinaryIO, dumps: Sequence[Packed], modules: Iterable[Module], passed_over: Sequence[PassedOver] | None
) -> None:
    """Write a pack: with `passed_over` of a case, and else of one dump. A module with no file here is left out."""
    members: dict[str, bytes | mmap | Path] = {contents.MANIFEST: b""}  # The manifest comes first.
    manifest: dict[str, object] = {"format": contents.PACK_OF_ONE, "written_by": f"ddrshell {__version__}"}
    names = [contents.CORE]
    if passed_over is not None:
        names = [f"{contents.DUMPS}/{number}/{_member_name(dump)}" for number, dump in enumerate(dumps, 1)]
        listed = {name: dump.name for name, dump in zip(names, dumps, strict=True)}
        manifest |= {"format": contents.PACK_OF_CASE, "dumps": listed, "passed_over": passed_over}
    for name, dump in zip(names, dumps, strict=True):
        members |= {posixpath.join(posixpath.dirname(name), extra): data for extra, data in dump.extras.items()}
    paths = {}
    for number, module in enumerate(modules):
        if not isinstance(module.file, str):
            name = f"{contents.FILES}/{number}/{module.name}"
            members[name], paths[name] = module.file, module.path
    members[contents.MANIFEST] = json.dumps(manifest | {"files": paths}, indent=1).encode()
    # They come last, so that a pack that is cut off loses the least.
    members |= {name: dump.file for name, dump in zip(names, dumps, strict=True)}
    sizes = {name: data.stat().st_size if isinstance(data, Path) else len(data) for name, data in members.items()}
    compressor = zstandard.ZstdCompressor(level=3, threads=-1, write_checksum=True)
    with (
        progress("Packing", sum(sizes.values())) as show,
        compressor.stream_writer(out, closefd=False) as packed,
        tarfile.TarFile(fileobj=_Counted(packed.write, show), mode="w", copybufsize=PIECE) as archive,
    ):
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = sizes[name], 0o600
            content = map_file(data) if isinstance(data, Path) else data
            file = io.BytesIO(content) if isinstance(content, bytes) else content
            file.seek(0)
            archive.addfile(member, file)


def _member_name(dump: Packed) -> str:
    """Return a name that is safe for tar to unpack, whatever the dump was called."""
    name = re.sub(r"[^\w.-]", "_", posixpath.basename(dump.name), flags=re.ASCII)[-MAX_NAME:].lstrip(".")
    return "dump" if name in ("", contents.NOTES, contents.DDR_BLOB) else name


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
