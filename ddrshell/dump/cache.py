"""The private disk cache: what was costly to find in a dump, keyed by the file's identity."""

import copy
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from ddrshell import __version__
from ddrshell.errors import ShellError

FORMAT = 1
MAX_FACT_FILES = 256
Fact = TypeVar("Fact")


def cache_root() -> Path:
    if root := os.environ.get("DDRSHELL_CACHE"):
        return Path(root)
    import platformdirs

    return platformdirs.user_cache_path("ddrshell")


def size_setting(variable: str, default: int) -> int:
    """In bytes, from an environment variable in MiB."""
    setting = os.environ.get(variable)
    if setting and not setting.isdecimal():
        raise ShellError(f"{variable} is '{setting}', not a number of MiB")
    return int(setting) << 20 if setting else default


def disk_use(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another shell may be clearing old files.
            total += file.lstat().st_blocks * 512
    return total


def cache_folder(name: str) -> Path:
    """A folder of the cache that only this user can enter: dumps hold secrets."""
    folder = cache_root() / name
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def file_identity(path: Path) -> str:
    """Changes whenever the file is replaced or written to."""
    status = path.stat()
    parts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class Facts:
    """Named JSON values about one dump. A stale, broken or unwritable cache only costs time."""

    def __init__(self, identity: str) -> None:
        self._name = f"{identity}.json.z"
        self._version = f"{FORMAT}/{__version__}"
        self._values: dict[str, Any] = {}
        # zlib's checksum catches a file that was cut or altered.
        with suppress(OSError, ValueError, LookupError, TypeError, zlib.error):
            stored = json.loads(zlib.decompress((cache_folder("facts") / self._name).read_bytes()))
            if stored["version"] == self._version:
                self._values = dict(stored["facts"])

    def get(self, name: str, find: Callable[[], Fact]) -> Fact:
        """The stored value, or else `find()`'s. Tuples come back as lists."""
        if name not in self._values:
            self._values[name] = json.loads(json.dumps(find()))
            with suppress(OSError):
                self._store()
        return cast(Fact, self._values[name])

    def unstored(self) -> "Facts":
        """A copy that never writes to the disk, for a dump that is altered."""
        other = copy.copy(self)
        other._name, other._values = "", dict(self._values)
        return other

    def _store(self) -> None:
        if not self._name:
            return
        folder = cache_folder("facts")
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(zlib.compress(json.dumps({"version": self._version, "facts": self._values}).encode(), 1))
        os.replace(partial.name, folder / self._name)
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_FACT_FILES]:
            old.unlink()
