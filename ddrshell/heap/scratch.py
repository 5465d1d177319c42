"""Arrays with an entry for each object or reference. A heap may be larger than this machine's memory."""

import mmap
import os
import tempfile
from typing import Any

import numpy as np

from ddrshell.dump.cache import cache_folder
from ddrshell.errors import ShellError
from ddrshell.heap.kernels.tables import Array

# About 16 such arrays exist at a time, so those in memory take no more than half of it.
SHARE_OF_MEMORY = 32
VARIABLE = "DDRSHELL_ARRAY_MB"


def _largest_in_memory() -> int:
    setting = os.environ.get(VARIABLE)
    if not setting:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // SHARE_OF_MEMORY
    if not setting.isdecimal():
        raise ShellError(f"{VARIABLE} is '{setting}', not a number of MiB")
    return int(setting) << 20


def zeros(count: int, kind: Any) -> Array:
    """A large one lies in a private file that has no name, and so goes when the array or the process does."""
    size = count * np.dtype(kind).itemsize
    if size <= _largest_in_memory():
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
