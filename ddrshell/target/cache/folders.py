"""The cache's folders, and the names by which it knows its own files in them.

DDRSHELL_CACHE may name a folder that also has the user's files. So each name that the cache gives ends in a checksum of
the rest of that name, which no other file has by chance.
"""

import errno
import os
import stat
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.progress import notice

UNPACKED = "unpacked"
FACTS = "facts"
KERNELS = "kernels"
SCRATCH = "scratch"
TEMPORARY = "temporary"


class NotPrivate(PermissionError):
    """Another user could have put things into the cache, such as machine code."""


def cache_root() -> Path:
    if root := os.environ.get("DDRSHELL_CACHE"):
        return Path(root).absolute()
    import platformdirs

    return platformdirs.user_cache_path("ddrshell")


def size_setting(variable: str, default: int) -> int:
    """Return the bytes that an environment variable gives in MiB."""
    setting = os.environ.get(variable)
    if setting and not setting.isdecimal():
        raise ShellError(f"{variable} is '{setting}', not a number of MiB")
    return int(setting) << 20 if setting else default


def cache_folder(name: str) -> Path:
    """Return a folder of the cache, which is made if need be. Only this user can enter it, as dumps hold secrets."""
    folder = cache_root() / name
    for level in (folder.parent, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
        require_private(level, level.stat())
    return folder


def usable_folder(name: str) -> Path | None:
    """Return `cache_folder(name)`, or None if it cannot be made or is refused. It is for what only saves time."""
    try:
        return cache_folder(name)
    except NotPrivate as refusal:
        _explain_once(str(refusal.strerror))
    except OSError:
        pass
    return None


_explain_once = cache(notice)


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


def own_name(stem: str) -> str:
    """Return a name that marks a file or a folder as the cache's."""
    return f"{stem}-{zlib.crc32(os.fsencode(f'ddrshell {stem}')):08x}"


def temporary_name() -> str:
    return own_name(f"{TEMPORARY}-{os.urandom(8).hex()}")


def is_own(name: str) -> bool:
    return name == own_name(name.rpartition("-")[0])


def listed(name: str) -> list[os.DirEntry[str]]:
    """Return what is in a folder of the cache, less symbolic links. A missing or refused folder has nothing."""
    folder = cache_root() / name
    with suppress(OSError):
        for level in (folder.parent, folder):
            require_private(level, level.stat())
        with os.scandir(folder) as items:
            return [item for item in items if not item.is_symlink()]
    return []


def own_items(name: str) -> list[Path]:
    """Return the files and folders that the cache made in one of its folders, the most recently used first."""
    used = {}
    for item in listed(name):
        if is_own(item.name):
            with suppress(FileNotFoundError):  # Another shell may be removing it.
                used[Path(item)] = item.stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


def disk_use(item: Path) -> int:
    total = 0
    for file in (item, *item.rglob("*")):
        with suppress(FileNotFoundError):
            status = file.lstat()
            total += status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size  # Windows counts none.
    return total
