"""Which pages of a mapping the process has (proc_pid_pagemap(5), and the kernel's admin-guide/mm/pagemap.rst)."""

import mmap
import os
from typing import NamedTuple

import numpy as np

PRESENT = 1 << 63
SWAPPED = 1 << 62
OF_FILE = 1 << 61  # or of shared anonymous memory
GUARD = 1 << 58  # Set by MADV_GUARD_INSTALL, with SWAPPED. Linux 6.13 and 6.14 set only the latter.
EXCLUSIVE = 1 << 56
ENTRY_SIZE = 8
PAGES_AT_ONCE = 1 << 18


class Pages(NamedTuple):
    """Runs of addresses. A page that is in none of them was never touched, or has been given back."""

    exclusive: list[range]  # anonymous, and in this process alone
    copy_on_write: list[range]  # anonymous, and shared with a fork or merged by KSM
    swapped: list[range]
    of_file: list[range]

    @property
    def anonymous(self) -> list[range]:
        return [*self.exclusive, *self.copy_on_write, *self.swapped]


def pages_of(pagemap: int, addresses: range) -> Pages:
    pages = Pages([], [], [], [])
    for first in addresses[:: PAGES_AT_ONCE * mmap.PAGESIZE]:
        count = min(PAGES_AT_ONCE, (addresses.stop - first) // mmap.PAGESIZE)
        entries = np.frombuffer(os.pread(pagemap, ENTRY_SIZE * count, first // mmap.PAGESIZE * ENTRY_SIZE), np.uint64)
        if not entries.any():
            continue
        state = entries & (PRESENT | OF_FILE | EXCLUSIVE)
        kinds = (
            state == PRESENT | EXCLUSIVE,
            state == PRESENT,
            entries & (SWAPPED | GUARD | OF_FILE) == SWAPPED,
            (entries & OF_FILE) != 0,
        )
        for runs, is_kind in zip(pages, kinds, strict=True):
            edges = (np.flatnonzero(np.diff(is_kind, prepend=False, append=False)) * mmap.PAGESIZE + first).tolist()
            runs.extend(map(range, edges[::2], edges[1::2]))
    return pages
