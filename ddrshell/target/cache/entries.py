"""Results that are folders of large files, which stay mapped while they are used; and folders for scratch files."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ddrshell.plumbing.leftovers import temporary
from ddrshell.target.cache.cleaning import PARTIAL_OUTPUT, RECORD, evict, remove_folder
from ddrshell.target.cache.folders import SCRATCH, UNPACKED, cache_folder, size_setting, temporary_name
from ddrshell.target.cache.keys import Key, file_identity
from ddrshell.target.cache.locks import IN_USE, FolderHold, folders_locked, writing_locked
from ddrshell.target.cache.values import read_value, write_value

DEFAULT_LIMIT = 32 << 30
SAMPLES = 32
SAMPLE_SIZE = 512


class CacheEntry(NamedTuple):
    folder: Path
    details: Any  # what its maker returned
    hold: FolderHold | None  # The files stay for as long as this does.


def size_limit() -> int:
    return size_setting("DDRSHELL_CACHE_MB", DEFAULT_LIMIT)


def find_entry(key: Key) -> CacheEntry | None:
    """Return the entry of a key. Return None if it is missing, or if one of its files has changed."""
    folder, hold = cache_folder(UNPACKED) / key.name, None
    with suppress(OSError), folders_locked():  # Nothing is removed from a cache that cannot be written.
        os.utime(folder)
        hold = FolderHold(folder)
    if content := read_value(folder / RECORD, key):
        record = json.loads(content)
        with suppress(OSError):
            if all(_stamp(folder / name) == stamp for name, stamp in record["files"].items()):
                return CacheEntry(folder, record["details"], hold)
    return None


def cached_entry(key: Key, make: Callable[[Path], Any], wait: bool = True) -> CacheEntry:
    """Return the entry of a key. If there is none, `make(folder)` writes its files and returns any JSON details.

    Without `wait`, it raises TimeoutError if another process is writing an entry.
    """
    if entry := find_entry(key):
        return entry
    with writing_locked(wait):
        if entry := find_entry(key):
            return entry
        folder = cache_folder(UNPACKED) / key.name
        remove_folder(folder)
        evict(size_limit())
        with _held_folder(UNPACKED) as (partial, hold):
            details = make(partial)
            files = {file.name: _stamp(file) for file in partial.iterdir() if file.suffix != IN_USE}
            with folders_locked():
                # Another shell may still use what is there, or a file of the user's is in it.
                if os.path.lexists(folder):
                    folder = folder.with_name(temporary_name())
                record = json.dumps({"files": files, "details": details}).encode()
                write_value(partial / RECORD, key, record)
                hold.release()
                partial.rename(folder)
                return CacheEntry(folder, details, FolderHold(folder))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an empty folder that goes when the block ends, or at the next start if the process is killed."""
    with _held_folder(SCRATCH) as (folder, _):
        yield folder


@contextmanager
def noted_as_partial(path: Path) -> Iterator[None]:
    """Have the next start remove a file outside the cache, if the process is killed within the block."""
    with ExitStack() as stack:
        with suppress(OSError):  # An output does not need the cache.
            note = stack.enter_context(scratch_folder()) / PARTIAL_OUTPUT
            note.touch(0o600)
            note.write_bytes(os.fsencode(path))
        yield


@contextmanager
def _held_folder(within: str) -> Iterator[tuple[Path, FolderHold]]:
    folder = cache_folder(within) / temporary_name()
    with temporary(folder):
        with folders_locked():
            folder.mkdir(mode=0o700)
            hold = FolderHold(folder)
        try:
            yield folder, hold
        finally:
            hold.release()


def _stamp(path: Path) -> str:
    """Return a text that changes when the file does, without reading all of it.

    Any write changes its times. The samples are for data that never reached the disk, as the machine stopped.
    """
    size, checksum = path.stat().st_size, 0
    with path.open("rb", buffering=0) as file:  # Through a mapping, each sample would bring in megabytes.
        for position in range(0, size, max(size // SAMPLES, SAMPLE_SIZE)):
            file.seek(position)
            checksum = zlib.crc32(file.read(SAMPLE_SIZE), checksum)
    return f"{file_identity(path)} {checksum}"
