"""A process's mappings, and which of their bytes a snapshot needs (proc_pid_maps(5) and proc_pid_pagemap(5))."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ddrshell.target.elf_format import MAGIC

PRESENT, SWAPPED, OF_FILE = 1 << 63, 1 << 62, 1 << 61
PAGES_AT_ONCE = 1 << 18
OF_THE_KERNEL = ("[vvar", "[vsyscall]")  # These cannot be read.


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    file: str  # its device and inode; empty if it has none
    path: str

    @property
    def is_shared(self) -> bool:
        return self.permissions.endswith("s")


class Need(NamedTuple):
    """The snapshot holds the mapping's first `size` bytes. All but `parts` are pages that were never touched."""

    mapping: Mapping
    size: int
    parts: list[range]


def mappings_of(pid: int) -> list[Mapping]:
    found = []
    for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
        span, permissions, offset, device, inode, *path = os.fsdecode(line).split(maxsplit=5)
        start, end = (int(edge, 16) for edge in span.split("-"))
        file = f"{device} {inode}" if int(inode) else ""
        found.append(Mapping(start, end, permissions, int(offset, 16), file, "".join(path)))
    return found


def needs(pid: int) -> list[Need]:
    """As the kernel chooses for a core: the process's own pages, and a library's first one, which identifies it."""
    with open(f"/proc/{pid}/pagemap", "rb", 0) as pages, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        return [_need(mapping, pages.fileno(), memory.fileno()) for mapping in mappings_of(pid)]


def _need(mapping: Mapping, pages: int, memory: int) -> Need:
    start, end, permissions, offset, file, path = mapping
    whole, nothing = Need(mapping, end - start, [range(start, end)]), Need(mapping, 0, [])
    is_device = path.startswith("/dev/") and not path.startswith(("/dev/zero", "/dev/shm/"))
    if not permissions.startswith("r") or path.startswith(OF_THE_KERNEL) or is_device:
        return nothing
    if not file:
        return whole if path == "[vdso]" else whole._replace(parts=list(_own_pages(pages, start, end)))
    is_deleted = path.endswith(" (deleted)")
    if mapping.is_shared:  # ZGC's heap is such a file, and so are HotSpot's counters.
        return whole if ("w" in permissions and is_deleted) or "/hsperfdata_" in path else nothing
    if is_deleted or any(_own_pages(pages, start, end)):
        return whole
    first = range(start, start + os.sysconf("SC_PAGE_SIZE"))
    return Need(mapping, len(first), [first]) if not offset and _is_elf(memory, start) else nothing


def _own_pages(pages: int, start: int, end: int) -> Iterator[range]:
    size = os.sysconf("SC_PAGE_SIZE")
    for first in range(start, end, PAGES_AT_ONCE * size):
        count = min(PAGES_AT_ONCE, (end - first) // size)
        entries = np.frombuffer(os.pread(pages, 8 * count, first // size * 8), np.uint64)
        own = ((entries & (PRESENT | SWAPPED)) != 0) & ((entries & OF_FILE) == 0)
        edges = (np.flatnonzero(np.diff(own, prepend=False, append=False)) * size + first).tolist()
        yield from map(range, edges[::2], edges[1::2])


def _is_elf(memory: int, address: int) -> bool:
    try:
        return os.pread(memory, len(MAGIC), address) == MAGIC
    except OSError:  # The file is empty.
        return False
