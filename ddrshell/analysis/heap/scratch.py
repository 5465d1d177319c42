"""Arrays with an entry for each object or reference. A heap may be larger than this machine's memory."""

import mmap
import os
import tempfile
from typing import Any

import numpy as np

from ddrshell.compiled.arrays import Array
from ddrshell.errors import ShellError
from ddrshell.target.cache import cache_folder, size_setting

# About 16 such arrays exist at a time, so those in memory take no more than half of it.
SHARE_OF_MEMORY = 32
SMALL = 32 << 20


def zeros(count: int, kind: Any) -> Array:
    """A large one lies in a private file that has no name, and so goes when the array or the process does."""
    size = count * np.dtype(kind).itemsize
    if size <= size_setting("DDRSHELL_ARRAY_MB", SMALL if size <= SMALL else _memory() // SHARE_OF_MEMORY):
        return np.zeros(count, kind)
    folder = cache_folder("scratch")
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # A full disk would otherwise be a SIGBUS later.
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise ShellError(
                f"cannot keep an array of {size:,} bytes in {folder}: {error.strerror}; "
                "set DDRSHELL_CACHE to a folder with more room"
            ) from error
        return np.frombuffer(mmap.mmap(file.fileno(), size), kind)


def _memory() -> int:
    import psutil

    return psutil.virtual_memory().total
