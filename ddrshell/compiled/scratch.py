"""Arrays with an entry for each object or reference. A heap may be larger than the memory that we may take."""

import mmap
import os
import shutil
import tempfile
import weakref
from typing import Any

import numpy as np

from ddrshell.compiled.arrays import Array
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.memory_limits import address_limit, data_limit, resident_limit
from ddrshell.plumbing.text import size_text
from ddrshell.target.cache import cache_folder, size_setting

SMALL = 4 << 20  # An array up to this size is not worth counting.
RESERVE = 256 << 20  # for Python, the compiler, threads' stacks and short-lived arrays
LEAST_DATA = 200 << 20  # for the smallest walk
LIBRARIES = 400 << 20  # of address space, for numpy and LLVM
_in_memory: dict[int, int] = {}  # the size of each large array that is alive


def zeros(count: int, kind: Any) -> Array:
    """Return an array of zeros. If memory is short it lies in a nameless file, which goes when the array does."""
    size = count * np.dtype(kind).itemsize
    if size > size_setting("DDRSHELL_ARRAY_MB", SMALL if size <= SMALL else room()):
        return _file_backed_array(size, kind)
    array: Array = np.zeros(count, kind)
    if size > SMALL:
        _in_memory[id(array)] = size
        weakref.finalize(array, _in_memory.pop, id(array))
    return array


def sparse_zeros(shape: tuple[int, ...], kind: Any) -> Array:
    """Return a table of which little will be touched. A limit on data would count all of an ordinary array."""
    return np.frombuffer(mmap.mmap(-1, int(np.prod(shape)) * np.dtype(kind).itemsize), kind).reshape(shape)


def require_start(tables: int) -> None:
    """Refuse at once a limit on memory under which no walk could end."""
    for limit, needed in ((data_limit(), LEAST_DATA), (address_limit(), tables + LIBRARIES + LEAST_DATA)):
        if limit and limit.left < needed:
            least = size_text(limit.used + needed)
            raise ShellError(f"walking a heap takes at least {least}, and {limit}; raise it")


def require_room(size: int, what: str) -> None:
    """Refuse, before the work, what would fit neither in memory nor on the disk."""
    if (limit := address_limit()) and limit.left < size:
        raise ShellError(f"{what} needs about {size_text(limit.used + size)} in all, and {limit}; raise it")
    if size > SMALL and size > (left := room()):
        folder = cache_folder("scratch")
        if (free := shutil.disk_usage(folder).free) < size - left:
            raise ShellError(
                f"{what} takes about {size_text(size)}, but memory has room for {size_text(left)} and {folder.parent} "
                f"for {size_text(free)}; set DDRSHELL_CACHE to a folder with more"
            )


def room() -> int:
    """Return the bytes that new arrays may take. Half of the free memory stays for the pages of the dump."""
    left = resident_limit().left // 2 - sum(_in_memory.copy().values())
    return max(min(left, limit.left - RESERVE) if (limit := data_limit()) else left, 0)


def _file_backed_array(size: int, kind: Any) -> Array:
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
