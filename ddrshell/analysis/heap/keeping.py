"""Keeps a large heap's arrays in the private cache, for the next process. Failing to do so only costs time."""

import json
import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.lib import format as npy

from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.target.cache import cache_folder
from ddrshell.target.containers.store import found_in_store, kept, size_limit

FORMAT = 3
CHECKS = "checks.json"
SAMPLES, SAMPLE_SIZE, WRITTEN_AT_ONCE = 32, 512, 64 << 20
SPARE_SPACE = 1 << 30


class Kept(dict[str, Array]):
    """Mapped from their files, and read-only."""

    use: object  # Keeps the entry from being dropped.


def load(kind: str, key: str) -> Kept | None:
    with suppress(OSError, ValueError, LookupError, EOFError):
        if entry := found_in_store(_name(kind, key)):
            checks = json.loads(entry.members[CHECKS].read_bytes())
            if checks == {name: _checksum(entry.members[name]) for name in checks}:
                arrays = Kept(
                    {name: np.asarray(np.load(entry.members[name], "r", allow_pickle=False)) for name in checks}
                )
                arrays.use = entry
                return arrays
            entry.members[CHECKS].unlink()  # The store then makes it anew.
    return None


def save(kind: str, key: str, arrays: Mapping[str, Array]) -> Kept | None:
    """Gives the copies, whose pages the system can take back."""
    size = sum(array.nbytes for array in arrays.values())

    def write(folder: Path) -> Mapping[str, Any]:
        def write_one(name: str, control: Array) -> None:
            _write_array(folder / name, arrays[name], control)

        # The threads create no file, which could outlast a signal's handler as it removes the folder.
        for name in (*arrays, CHECKS):
            (folder / name).touch(0o600)
        largest_first = sorted(arrays, key=lambda name: -arrays[name].nbytes)
        in_parallel("Keeping the graph for next time", size, write_one, largest_first)
        (folder / CHECKS).write_text(json.dumps({name: _checksum(folder / name) for name in arrays}))
        return {"members": {name: name for name in (*arrays, CHECKS)}, "remarks": []}

    with suppress(OSError):
        if size <= min(size_limit(), shutil.disk_usage(cache_folder("unpacked")).free // 2 - SPARE_SPACE):
            kept(_name(kind, key), write, wait=False)
            return load(kind, key)
    return None


def _write_array(path: Path, array: Array, control: Array) -> None:
    """np.save would hold up the other threads, and Ctrl-C."""
    with path.open("r+b") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        data = array.reshape(-1).view(np.uint8)
        for first, stop in pieces(len(data), WRITTEN_AT_ONCE):
            if control[STOP]:
                return
            written = file.write(data[first:stop].data)
            control[DONE] += written


def _name(kind: str, key: str) -> str:
    """To wait for the disk would take longer than the graph does, so an entry is not trusted after a restart."""
    return f"{kind}{FORMAT}-{key}-{int(psutil.boot_time()) // 60}"


def _checksum(path: Path) -> int:
    """Of samples, as reading it all would take longer than the answer does."""
    size, checksum = path.stat().st_size, 0
    with path.open("rb", buffering=0) as file:  # Through the mapping, each sample would bring in megabytes.
        for position in range(0, size, max(size // SAMPLES, SAMPLE_SIZE)):
            file.seek(position)
            checksum = zlib.crc32(file.read(SAMPLE_SIZE), checksum)
    return checksum
