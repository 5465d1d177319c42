"""Keeps a large heap's arrays in the private cache, for the next process. Failing to do so only costs time."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from numpy.lib import format as npy

from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.target.cache import Key, cache_folder
from ddrshell.target.cache.entries import CacheEntry, cached_entry, find_entry, size_limit
from ddrshell.target.cache.folders import UNPACKED

WRITTEN_AT_ONCE = 64 << 20  # between two looks at Ctrl-C
SPARE_SPACE = 1 << 30  # to leave free on the disk


class MappedArrays(dict[str, Array]):
    """The arrays of a cache entry, mapped read-only from their files."""

    def __init__(self, entry: CacheEntry) -> None:
        files = {name: entry.folder / name for name in entry.details["arrays"]}
        super().__init__({name: np.asarray(np.load(file, "r", allow_pickle=False)) for name, file in files.items()})
        self._entry = entry  # This keeps the files from being removed.


def load(key: Key | None) -> MappedArrays | None:
    with suppress(OSError, ValueError, EOFError):
        if key and (entry := find_entry(_for_this_boot(key))):
            return MappedArrays(entry)
    return None


def save(key: Key | None, arrays: Mapping[str, Array]) -> MappedArrays | None:
    """Write arrays to the cache, and return the copies, whose pages the system can take back."""
    size = sum(array.nbytes for array in arrays.values())

    def write(folder: Path) -> object:
        def write_one(name: str, control: Array) -> None:
            _write_array(folder / name, arrays[name], control)

        # The threads create no file, which could outlast a signal's handler as it removes the folder.
        for name in arrays:
            (folder / name).touch(0o600)
        largest_first = sorted(arrays, key=lambda name: -arrays[name].nbytes)
        in_parallel("Keeping the graph for next time", size, write_one, largest_first)
        return {"arrays": list(arrays)}

    with suppress(OSError):
        if key and size <= min(size_limit(), shutil.disk_usage(cache_folder(UNPACKED)).free // 2 - SPARE_SPACE):
            return MappedArrays(cached_entry(_for_this_boot(key), write, wait=False))
    return None


def _write_array(path: Path, array: Array, control: Array) -> None:
    """Write an array in numpy's format, in pieces: np.save would hold up the other threads, and Ctrl-C."""
    with path.open("r+b") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        data = array.reshape(-1).view(np.uint8)
        for first, stop in pieces(len(data), WRITTEN_AT_ONCE):
            if control[STOP]:
                return
            written = file.write(data[first:stop].data)
            control[DONE] += written


def _for_this_boot(key: Key) -> Key:
    """Return a key that does not outlast a restart. To wait for the disk would take longer than the graph does."""
    return key._replace(code=f"{key.code} {int(psutil.boot_time()) // 60}")
