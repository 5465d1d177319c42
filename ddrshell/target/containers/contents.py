"""What came out of a container, and the manifest by which a packed dump names its parts."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ddrshell.plumbing.errors import CannotOpen

# A packed dump is a zstd-compressed tar of these, the manifest first. Users keep them, so every format stays readable.
PACK_FORMAT = 1
MANIFEST, CORE, NOTES, DDR_BLOB, FILES = "ddrshell-pack.json", "core", "notes.json", "ddr-blob", "files"
MAX_MANIFEST = 16 << 20


class Contents(NamedTuple):
    core: Path
    members: Mapping[str, Path] = {}  # libraries and the like, by their name in the archive
    remarks: Sequence[str] = ()
    keeper: object = None  # The files stay for as long as it does.
    parts: Sequence[Path] = ()  # the user's other files that it was joined from
    name: str | None = None  # of the dump in its folder or archive


def check_manifest(data: bytes) -> None:
    try:
        version = json.loads(data)["format"]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise CannotOpen(f"it is a packed dump whose {MANIFEST} is broken") from error
    if version != PACK_FORMAT:
        raise CannotOpen(f"it is a packed dump of format {version!r}, which needs a newer ddrshell")
