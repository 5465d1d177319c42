"""Copies a process's memory into a sparse file."""

import ctypes
import errno
import mmap
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ddrshell.target.live.mappings import ProcMapping
from ddrshell.target.live.planning import Part
from ddrshell.target.live.stopping import libc

PIECE = 1 << 20  # It stays in the processor's cache between being read and being written.
MAX_WORKERS = 8
UNREADABLE = (errno.EFAULT, errno.EIO)

libc.process_vm_readv.argtypes, libc.process_vm_readv.restype = [ctypes.c_long] * 6, ctypes.c_ssize_t


class Job(NamedTuple):
    source: int | None  # a descriptor, or None for the process
    position: int  # in the source
    size: int
    offset: int  # in the snapshot


def lay_out(parts: Sequence[Part], first: int) -> tuple[dict[ProcMapping, int], int]:
    """Return the offset in the snapshot of each mapping's start, and the snapshot's size."""
    offsets, size = {}, first + -first % mmap.PAGESIZE
    for part in parts:
        if part.alias_of is None:
            offsets[part.mapping] = size
            size += part.held[-1].stop - part.mapping.start if part.held else 0
    return offsets | {part.mapping: offsets[part.alias_of] for part in parts if part.alias_of}, size


def jobs(parts: Sequence[Part], offsets: dict[ProcMapping, int], can_wait: bool) -> Iterator[Job]:
    for part in parts:
        for addresses, source, position, _ in (read for read in part.reads if read.can_wait == can_wait):
            for address in addresses[::PIECE]:
                at = address if source is None else position + address - addresses.start
                offset = offsets[part.mapping] + address - part.mapping.start
                yield Job(source, at, min(PIECE, addresses.stop - address), offset)


class Copier:
    def __init__(self, pid: int, snapshot: int, max_cached: int | None) -> None:
        self._pid, self._snapshot = pid, snapshot
        self._max_cached = max_cached  # No more of the snapshot than this waits in the page cache.
        self._workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        self._failed = threading.Event()
        self.unread: list[range] = []  # offsets in the snapshot, as of a guard page or past the end of a file

    def copy(self, work: Sequence[Job]) -> None:
        with ThreadPoolExecutor(self._workers) as pool:
            list(pool.map(self._work, [iter(work)] * self._workers))

    def _work(self, queue: Iterator[Job]) -> None:
        buffer, cached = ctypes.create_string_buffer(PIECE), 0
        try:
            for job in queue:
                if self._failed.is_set():
                    return
                self._copy(job, buffer)
                cached += job.size
                if self._max_cached is not None and cached * self._workers >= self._max_cached:
                    os.fdatasync(self._snapshot)
                    os.posix_fadvise(self._snapshot, 0, 0, os.POSIX_FADV_DONTNEED)
                    cached = 0
        except OSError:
            self._failed.set()
            raise

    def _copy(self, job: Job, buffer: "ctypes.Array[ctypes.c_char]") -> None:
        source, position, size, offset = job
        while size:
            if done := self._read(source, position, size, buffer):
                if os.pwrite(self._snapshot, memoryview(buffer)[:done], offset) < done:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            elif position % mmap.PAGESIZE:  # A mapping shows zeros from the end of its file to the end of that page.
                done = min(-position % mmap.PAGESIZE, size)
            else:
                done = min(mmap.PAGESIZE, size)
                self.unread.append(range(offset, offset + done))
            position, size, offset = position + done, size - done, offset + done

    def _read(self, source: int | None, position: int, size: int, buffer: "ctypes.Array[ctypes.c_char]") -> int:
        """Return how many bytes came before the first page that cannot be read."""
        try:
            if source is not None:
                return os.preadv(source, [memoryview(buffer)[:size]], position)
            ours, theirs = ((ctypes.c_size_t * 2)(address, size) for address in (ctypes.addressof(buffer), position))
            done: int = libc.process_vm_readv(self._pid, ctypes.addressof(ours), 1, ctypes.addressof(theirs), 1, 0)
            if done < 0:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        except OSError as error:
            if error.errno in UNREADABLE:
                return 0
            raise
        return done
