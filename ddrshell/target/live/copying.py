"""Copies a process's memory into a sparse file."""

import ctypes
import errno
import mmap
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ddrshell.target.live.mappings import Need
from ddrshell.target.live.stopping import libc

PIECE = 1 << 20  # It stays in the processor's cache between being read and being written.
MAX_WORKERS = 8
Job = tuple[int, int, int]  # an address, a size, and an offset in the file

libc.process_vm_readv.argtypes, libc.process_vm_readv.restype = [ctypes.c_long] * 6, ctypes.c_ssize_t


def places(needs: Sequence[Need], first: int) -> tuple[list[int], int]:
    """Each one's offset in the file, and the file's size. ZGC maps its heap three times, and gets one copy."""
    offsets, size, shared = [], first + -first % mmap.PAGESIZE, dict[tuple[str, int, int], int]()
    for mapping, length, _ in needs:
        offset = shared.setdefault((mapping.file, mapping.offset, length), size) if mapping.is_shared else size
        offsets.append(offset)
        size = max(size, offset + length)
    return offsets, size


def jobs(needs: Sequence[Need], offsets: Sequence[int]) -> Iterator[Job]:
    for offset, need in {offset: need for need, offset in zip(needs, offsets, strict=True) if need.size}.items():
        for part in need.parts:
            for address in part[::PIECE]:
                yield address, min(PIECE, part.stop - address), offset + address - need.mapping.start


def copy(pid: int, descriptor: int, work: Sequence[Job]) -> list[int]:
    """Gives the offsets in the file at which memory could not be read, as past the end of a mapped file."""
    queue, unread, failed = iter(work), list[int](), threading.Event()

    def run(_: int) -> None:
        room = ctypes.create_string_buffer(PIECE)
        vectors, view = (ctypes.c_size_t * 4)(ctypes.addressof(room)), memoryview(room)
        ours, theirs = ctypes.addressof(vectors), ctypes.addressof(vectors) + ctypes.sizeof(vectors) // 2
        try:
            for address, size, offset in queue:
                vectors[1:] = [size, address, size]
                done = libc.process_vm_readv(pid, ours, 1, theirs, 1, 0)
                if done < 0 and ctypes.get_errno() != errno.EFAULT:
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
                if done > 0 and os.pwrite(descriptor, view[:done], offset) < done:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                if done < size:
                    unread.append(offset + max(done, 0))
                if failed.is_set():
                    return
        except OSError:
            failed.set()
            raise

    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(run, range(workers)))
    return sorted(unread)
