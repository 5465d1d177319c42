"""The private disk cache: what was costly to find in a dump, keyed by the file's identity."""

import copy
import errno
import hashlib
import json
import os
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from ddrshell import __version__
from ddrshell.errors import ShellError
from ddrshell.outputs import new_file
from ddrshell.progress import notice

FORMAT = 2
MAX_FACT_FILES = 256
Fact = TypeVar("Fact")


class NotPrivate(PermissionError):
    """Another user could have put things into the cache, such as machine code."""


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
            status = file.lstat()
            total += status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size  # Windows counts none.
    return total


def cache_folder(name: str) -> Path:
    """A folder of the cache that only this user can enter: dumps hold secrets."""
    folder = cache_root() / name
    for level in (folder.parent, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_private(level, level.stat())
    return folder


def require_private(path: Path, status: os.stat_result) -> None:
    if os.name != "posix":  # Windows has access lists in place of these, and keeps a user's own folders private.
        return
    if status.st_uid != os.geteuid():
        reason = f"{path} belongs to another user; set DDRSHELL_CACHE to a folder of your own"
    elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        reason = f"others can write to {path}; set DDRSHELL_CACHE to a folder that only you can write to"
    else:
        return
    raise NotPrivate(errno.EPERM, f"the cache is refused: {reason}")


def read_private(path: Path) -> bytes | None:
    """The content of a file in the cache. None if it is missing, or if another user could have written it."""
    with suppress(OSError), path.open("rb") as file:
        require_private(path, os.fstat(file.fileno()))  # A folder above may have been swapped since it was checked.
        return file.read()
    return None


def usable_folder(name: str) -> Path | None:
    """`cache_folder`, for what only saves time. None if it cannot be made or is refused."""
    try:
        return cache_folder(name)
    except NotPrivate as refusal:
        _explain_once(str(refusal.strerror))
    except OSError:
        pass
    return None


_explain_once = cache(notice)


def file_identity(path: Path) -> str:
    """Changes whenever the file is replaced or written to."""
    status = path.stat()
    parts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def code_identity() -> str:
    """Changes with each installation, so that an answer is never kept past the mending of the code that gave it."""
    stamps = [__version__]
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        stamps += [str(os.stat(os.path.join(folder, name)).st_mtime_ns) for name in sorted(names)]
    return hashlib.sha256(" ".join(stamps).encode()).hexdigest()[:16]


def facts_file(identity: str) -> Path | None:
    """None if the cache cannot be used."""
    folder = usable_folder("facts")
    return folder / f"{identity}.json.z" if folder else None


class Facts:
    """Named JSON values about one dump. A stale, broken or unwritable cache only costs time."""

    def __init__(self, identity: str) -> None:
        self._path = facts_file(identity)
        self._version = f"{FORMAT}/{__version__}"
        self._values: dict[str, Any] = {}
        content = read_private(self._path) if self._path else None
        # zlib's checksum catches a file that was cut or altered.
        with suppress(ValueError, LookupError, TypeError, zlib.error):
            stored = json.loads(zlib.decompress(content or b""))
            if stored["version"] == self._version:
                self._values = dict(stored["facts"])

    def key_for(self, *circumstances: object) -> str | None:
        """A name for what this code makes of this dump. None if nothing of it may be kept."""
        if self._path is None:
            return None
        return hashlib.sha256(repr((self._path.name, code_identity(), circumstances)).encode()).hexdigest()[:32]

    def stored(self, name: str) -> Any:
        return self._values.get(name)

    def get(self, name: str, find: Callable[[], Fact]) -> Fact:
        """The stored value, or else `find()`'s. Tuples come back as lists."""
        if name not in self._values:
            self._values[name] = json.loads(json.dumps(find()))
            with suppress(OSError, ShellError):
                self._store()
        return cast(Fact, self._values[name])

    def unstored(self) -> "Facts":
        """A copy that never writes to the disk, for a dump that is altered."""
        other = copy.copy(self)
        other._path, other._values = None, dict(self._values)
        return other

    def _store(self) -> None:
        if self._path is None:
            return
        folder = cache_folder("facts")  # It may have been cleared since.
        with new_file(self._path, (), overwrite=True) as file:
            file.write(zlib.compress(json.dumps({"version": self._version, "facts": self._values}).encode(), 1))
        for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_FACT_FILES]:
            old.unlink()
