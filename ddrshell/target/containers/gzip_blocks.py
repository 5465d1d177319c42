"""Reads a heap dump that the JVM compressed, without unpacking it.

It is a chain of gzip members that each hold one block, whose size the first one's comment states
(services/heapDumperCompression.cpp and libzip/zip_util.c, JDK 15 to 28).
"""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from mmap import mmap
from typing import overload

from isal import igzip_lib

from ddrshell.plumbing.cpu_limits import usable_cpus
from ddrshell.plumbing.errors import CannotOpen

PLAIN_HEADER = b"\x1f\x8b\x08\0\0\0\0\0"
COMMENT = b"HPROF BLOCKSIZE="  # Each of the JVM's dumping threads puts it in its first member.
FIRST_HEADER = re.compile(rb"\x1f\x8b\x08\x10\0{4}.." + COMMENT + rb"(\d{1,8})\0", re.DOTALL)
HEADER_SIZE = 10
KEPT = 8  # blocks
AHEAD = 8  # blocks


class BrokenBlock(CannotOpen):
    """A member is damaged, or data looked like the start of one. Only reading the chain from its start tells which."""


def find_members(file: mmap) -> list[list[int]] | None:
    """Return where each member starts, in the file and unpacked, with both ends. None if it is no whole chain."""
    if not (first := FIRST_HEADER.match(file[:64])):
        return None
    block = int(first[1])
    starts = [*_positions(file, PLAIN_HEADER), *(at - HEADER_SIZE for at in _positions(file, COMMENT))]
    starts = [
        at for at in starts if at > 0 and file[at : at + 3] == PLAIN_HEADER[:3] and _size_before(file, at) <= block
    ]
    starts = [0, *sorted(starts), len(file)]
    sizes = [_size_before(file, at) for at in starts[1:]]
    try:
        _inflate(file[starts[-2] :], min(sizes[-1], block))
    except BrokenBlock:
        return None
    return [starts, [0, *accumulate(sizes)]]


def _positions(file: mmap, mark: bytes) -> Iterator[int]:
    position = 0
    while (position := file.find(mark, position + 1)) > 0:
        yield position


def _size_before(file: mmap, position: int) -> int:
    """Return the unpacked size with which the member before this position ends."""
    return int.from_bytes(file[position - 4 : position], "little")


def _inflate(member: bytes, size: int) -> bytes:
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)  # It checks the member's sum.
    try:
        data = inflater.decompress(member, size + 1)
    except igzip_lib.IsalError as error:  # type: ignore[misc]
        raise BrokenBlock(f"its gzip data is broken ({error})") from error
    if len(data) != size or not inflater.eof or inflater.unused_data:
        raise BrokenBlock("its gzip data is broken (a member has another length than it states)")
    return data


class GzipBlocks:
    """The unpacked bytes, which can be indexed and sliced as a mapped file can. Any thread may read them."""

    def __init__(self, file: mmap, members: Sequence[Sequence[int]]) -> None:
        self._file, (self._starts, self._offsets) = file, members
        if self._starts[-1] != len(file):  # The JVM may have been writing it.
            raise BrokenBlock("its size has changed since its gzip members were listed")
        self._coming: Iterator[tuple[int, bytes]] = iter(())
        self._next_coming = len(self._starts)
        self._block = lru_cache(KEPT)(self._fetch)
        self._latest = 0, 0, b""

    def __len__(self) -> int:
        return self._offsets[-1]

    @overload
    def __getitem__(self, place: int) -> int: ...

    @overload
    def __getitem__(self, place: slice) -> bytes: ...

    def __getitem__(self, place: int | slice) -> int | bytes:
        if isinstance(place, int):
            return self[place : place + 1][0]
        start, stop, _ = place.indices(len(self))
        low, high, data = self._latest
        if low <= start <= stop <= high:
            return data[start - low : stop - low]
        return bytes(self.at_least(start, stop - start)[: stop - start]) if start < stop else b""

    def at_least(self, start: int, size: int) -> memoryview:
        """Return the bytes from a position to the end of the block in which this many end."""
        first = bisect_right(self._offsets, start) - 1
        stop = min(bisect_right(self._offsets, start + size - 1), len(self._offsets) - 1)
        blocks = [self._block(number) for number in range(first, stop)]
        if blocks:
            self._latest = self._offsets[stop - 1], self._offsets[stop], blocks[-1]
        return memoryview(b"".join(blocks))[start - self._offsets[first] :]

    @contextmanager
    def in_order(self) -> Iterator[None]:
        """Inflate ahead of one thread that reads from the start on, and check every member, even one that it skips."""
        self._coming, self._next_coming = self._inflated_ahead(), 0
        try:
            yield
            deque(self._coming, 0)
        finally:
            self._coming, self._next_coming = iter(()), len(self._starts)

    def _fetch(self, number: int) -> bytes:
        if number < self._next_coming:
            return self._inflate(number)
        self._next_coming = number + 1
        return next(data for each, data in self._coming if each == number)

    def _inflate(self, number: int) -> bytes:
        start, stop = self._starts[number : number + 2]
        return _inflate(self._file[start:stop], self._offsets[number + 1] - self._offsets[number])

    def _inflated_ahead(self) -> Iterator[tuple[int, bytes]]:
        from concurrent.futures import ThreadPoolExecutor

        count = len(self._starts) - 1
        with ThreadPoolExecutor(usable_cpus()) as pool:
            waiting = deque(pool.submit(self._inflate, number) for number in range(min(AHEAD, count)))
            for number in range(count):
                if number + AHEAD < count:
                    waiting.append(pool.submit(self._inflate, number + AHEAD))
                yield number, waiting.popleft().result()
