"""The locks that let several shells share a cache. The system releases those of a process that is killed."""

import os
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ddrshell.plumbing.progress import notice
from ddrshell.target.cache.folders import cache_root

IN_USE = ".in-use"


class FolderHold:
    """Keeps a folder from being removed for as long as this lives. Make it inside `folders_locked`."""

    def __init__(self, folder: Path) -> None:
        lock = _lock(folder / f"{os.urandom(8).hex()}{IN_USE}")  # Windows has no shared locks, so each has its own.
        lock.acquire()
        self.release = weakref.finalize(self, _release, lock, os.getpid())


def is_held(folder: Path) -> bool:
    return any(map(is_locked, folder.glob(f"*{IN_USE}")))


def is_locked(path: Path) -> bool:
    try:
        with _lock(path).acquire(timeout=0):
            return False
    except Timeout:
        return True


def folders_locked() -> AbstractContextManager[object]:
    """Return the brief lock under which a folder is made, held, renamed or removed."""
    return _lock(cache_root() / "ddrshell-folders.lock")


@contextmanager
def writing_locked(wait: bool) -> Iterator[None]:
    """Let one process at a time write an entry. Without `wait`, raise TimeoutError if another one is writing."""
    lock = _lock(cache_root() / "ddrshell-writing.lock")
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


def _lock(path: Path) -> BaseFileLock:
    return FileLock(path, mode=0o600, thread_local=False)


def _release(lock: BaseFileLock, owner: int) -> None:
    if os.getpid() == owner:
        lock.release()
        with suppress(OSError):
            os.unlink(lock.lock_file)
