"""What came out of a folder or a container, and the manifest by which a pack names its parts."""

import json
from collections.abc import Mapping, Sequence
from mmap import mmap
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ddrshell.plumbing.errors import CannotOpen

if TYPE_CHECKING:
    from ddrshell.target.containers.gzip_blocks import GzipBlocks

Content: TypeAlias = "mmap | GzipBlocks"  # a dump's bytes
# A pack is a zstd-compressed tar of these, the manifest first. Users keep them, so every format stays readable.
PACK_OF_ONE = 1  # a core or an HPROF file
PACK_OF_CASE = 2
MANIFEST, CORE, NOTES, DDR_BLOB, FILES = "ddrshell-pack.json", "core", "notes.json", "ddr-blob", "files"
DUMPS = "dumps"
MAX_MANIFEST = 16 << 20
MAX_DUMPS = 1000  # files in one case


class Contents(NamedTuple):
    core: Path
    members: Mapping[str, Path] = {}  # libraries and the like, by their name in the archive
    remarks: Sequence[str] = ()
    keeper: object = None  # The files stay for as long as it does.
    parts: Sequence[Path] = ()  # the user's other files that it was joined from
    name: str | None = None  # of the dump in its folder or archive
    kind: str | None = None  # the name of its Format
    blocks: Sequence[Sequence[int]] = ()  # where the members start, if `core` is a chain of them that is read in place

    def readable(self, file: mmap) -> Content:
        """Return the dump's bytes, given those of `core`."""
        if not self.blocks:
            return file
        from ddrshell.target.containers.gzip_blocks import GzipBlocks

        return GzipBlocks(file, self.blocks)


class PassedOver(NamedTuple):
    name: str
    reason: str
    is_loss: bool = False  # It may be a dump, or hold one.


class Manifest(NamedTuple):
    names: Mapping[str, str] = {}  # what each dump was called in its case, by its member
    passed_over: Sequence[PassedOver] = ()


def read_manifest(data: bytes) -> Manifest:
    try:
        stored = json.loads(data)
        if stored["format"] == PACK_OF_ONE:
            return Manifest()
        if stored["format"] != PACK_OF_CASE:
            raise CannotOpen(f"it is a packed dump of format {stored['format']!r}, which needs a newer ddrshell")
        names = {member: str(name) for member, name in dict(stored["dumps"]).items()}
        return Manifest(
            names, [PassedOver(str(name), str(why), bool(lost)) for name, why, lost in stored["passed_over"]]
        )
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise CannotOpen(f"it is a packed dump whose {MANIFEST} is broken") from error
