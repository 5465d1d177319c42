"""What a cached result depends on: the files that it was made from, the code that made it, and its options."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ddrshell.plumbing.version import __version__
from ddrshell.target.cache.folders import own_name

PACKAGE = Path(__file__).parents[2]


class Source(NamedTuple):
    """A file that a result is made from, as it was when it was opened."""

    path: str
    identity: str

    def is_unchanged(self) -> bool:
        try:
            return file_identity(self.path) == self.identity
        except (OSError, ValueError):
            return False


class Key(NamedTuple):
    name: str  # of the file or the folder in the cache
    sources: tuple[Source, ...]
    code: str  # It is no part of the name, so that newer code replaces what older code made.


def cache_key(kind: str, sources: Sequence[Source], code: Sequence[str | Path], *options: object) -> Key:
    """Return the key of a result. `code` has the folders whose code makes it, relative to the package; "" is all.

    The result is used only while its sources and its code are unchanged, and is removed once a source is gone.
    """
    name = own_name(f"{kind}-{_digest(([source.identity for source in sources], options))}")
    return Key(name, tuple(sources), _digest([_code_identity(PACKAGE / folder) for folder in code]))


def source_of(path: Path) -> Source:
    # A link may go while its file stays. But one in /proc may be the only way to a file, as in another container.
    real = os.path.realpath(path)
    is_same = os.path.exists(real) and path.samefile(real)
    return Source(real if is_same else str(path.absolute()), file_identity(path))


def file_identity(path: Path | str) -> str:
    """Return a text that changes whenever the file is replaced or written to."""
    status = os.stat(path)
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def _code_identity(folder: Path) -> str:
    """Return a text that changes with each release, and with each edit of a module under the folder."""
    stamps, folders = [], [str(folder)]
    while folders:
        with os.scandir(folders.pop()) as items:
            for item in items:
                if item.name.endswith(".py"):
                    stamps.append((item.name, item.stat().st_size, item.stat().st_mtime_ns))
                elif item.name != "__pycache__" and item.is_dir():
                    folders.append(item.path)
    return _digest((__version__, sorted(stamps)))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
