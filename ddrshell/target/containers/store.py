"""What is made from a dump and kept in the private cache: once, whole or not at all, and dropped when long unused."""

import json
import os
import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from ddrshell.leftovers import temporary
from ddrshell.progress import notice
from ddrshell.target.cache import cache_folder, disk_use, file_identity, size_setting
from ddrshell.target.containers.contents import CORE, Contents

FORMAT = 1
LISTING, PARTIAL, LOCK, IN_USE = "listing.json", ".partial", "unpacking.lock", ".in-use"
DEFAULT_LIMIT_MB = 32 << 10


class Use:
    """Keeps an entry from being dropped for as long as this lives. Windows has no shared locks, so each has its own."""

    def __init__(self, entry: Path) -> None:
        lock = _lock(entry / f"{os.urandom(8).hex()}{IN_USE}")
        lock.acquire()
        weakref.finalize(self, _end_use, lock, os.getpid())


def unpacked(path: Path) -> Contents:
    def unpack(folder: Path) -> Mapping[str, Any]:
        from ddrshell.target.containers.extraction import extract

        return extract(path, folder)

    return kept(f"{FORMAT}-{file_identity(path)}", unpack)


def size_limit() -> int:
    return size_setting("DDRSHELL_CACHE_MB", DEFAULT_LIMIT_MB << 20)


def found_in_store(name: str) -> Contents | None:
    return _open(cache_folder("unpacked") / name)


def kept(name: str, make: Callable[[Path], Mapping[str, Any]], wait: bool = True) -> Contents:
    """`make(folder)` writes the file `core` and any others, and gives their `members` and its `remarks`.

    Without `wait`, it raises TimeoutError if another process is writing to the store.
    """
    entry = cache_folder("unpacked") / name
    if found := _open(entry):
        return found
    # One lock for all, which also makes it safe to clear away what a killed process left.
    with _locked(entry.parent, wait):
        if found := _open(entry):
            return found
        _drop_unused(entry.parent, size_limit())
        partial = entry.with_suffix(PARTIAL)
        shutil.rmtree(entry, ignore_errors=True)
        with temporary(partial):
            partial.mkdir(mode=0o700)
            listing = make(partial)
            sizes = {file.name: file.stat().st_size for file in partial.iterdir()}
            (partial / LISTING).touch(0o600)
            (partial / LISTING).write_text(json.dumps({**listing, "sizes": sizes}))
            partial.rename(entry)
        if found := _open(entry):
            return found
    raise OSError(0, f"{entry} changed as it was written")


def clear() -> None:
    """Leaves the dumps that are open."""
    with _locked(cache_folder("unpacked")):
        _drop_unused(cache_folder("unpacked"), -1)


def _open(entry: Path) -> Contents | None:
    """None also if something else, such as a cleaner of old files, has harmed it."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        listing = json.loads((entry / LISTING).read_bytes())
        use = None
        with suppress(OSError):  # A cache that cannot be written is not cleared either.
            use = Use(entry)
            os.utime(entry)
        if all((entry / name).stat().st_size == size for name, size in listing["sizes"].items()):
            members = {name: entry / ours for name, ours in listing["members"].items()}
            return Contents(entry / CORE, members, listing["remarks"], use)
    return None


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path, mode=0o600, thread_local=False)


def _end_use(lock: BaseFileLock, owner: int) -> None:
    if os.getpid() == owner:
        lock.release()
        with suppress(OSError):
            os.unlink(lock.lock_file)


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[None]:
    lock = _lock(folder.parent / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        notice("waiting for another ddrshell to finish unpacking", only_on_terminal=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _drop_unused(folder: Path, limit: int) -> None:
    size = 0
    for entry in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
        size += 0 if entry.suffix == PARTIAL else disk_use(entry)
        if (size > limit or entry.suffix == PARTIAL) and not any(map(_is_held, entry.glob(f"*{IN_USE}"))):
            shutil.rmtree(entry, ignore_errors=True)


def _is_held(path: Path) -> bool:
    try:
        with _lock(path).acquire(timeout=0):
            return False
    except Timeout:
        return True
