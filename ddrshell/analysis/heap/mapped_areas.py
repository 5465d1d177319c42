"""Where the heap's bytes are in this process."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from mmap import mmap

import numpy as np

from ddrshell.compiled.arrays import Array
from ddrshell.plumbing.errors import Fault
from ddrshell.target.memory import Extent, Memory

HIGHEST = 1 << 62


def pointer_to(buffer: mmap | bytes) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


def range_rows(ranges: Iterable[range]) -> Array:
    """Return rows of start and end, in order, with the ranges that touch joined."""
    rows: list[list[int]] = []
    for start, end in sorted((max(each.start, 0), min(each.stop, HIGHEST)) for each in ranges):
        if rows and start <= rows[-1][1]:
            rows[-1][1] = max(rows[-1][1], end)
        elif start < end:
            rows.append([start, end])
    return np.array(rows, np.int64).reshape(-1, 2)


def area_rows(memory: Memory, ranges: Iterable[range], file_starts: Sequence[int]) -> tuple[Array, int]:
    """Return the areas, and the number of words in a bitmap over them. `memory` keeps their buffers alive.

    `file_starts` has, in order, where each mapping of a file begins.
    """
    rows: list[list[int]] = []
    for start, end in range_rows(ranges).tolist():
        for low, high, buffer, offset in _readable(memory, start, end, file_starts):
            to_pointer = pointer_to(buffer) + offset - low
            if rows and rows[-1][1:3] == [low, to_pointer]:
                rows[-1][1] = high
            elif low + -low % 8 < high and (not rows or low >= rows[-1][1]):
                rows.append([low + -low % 8, high, to_pointer])
    words = 0
    for row in rows:
        row.append(words * 64)
        words += (row[1] - row[0] + 511) // 512
    return np.array(rows, np.int64).reshape(-1, 4), words


def _readable(memory: Memory, start: int, end: int, file_starts: Sequence[int]) -> Iterator[Extent]:
    """Yield what the core holds of a range, and between those parts, what a file such as a class archive does."""
    for held in [*memory.places(start, end), None]:
        stop = max(held.start if held else end, start)
        # A file's mapping may follow memory that cannot be read.
        inside = file_starts[bisect_right(file_starts, start) : bisect_left(file_starts, stop)]
        for low, high in pairwise([start, *inside, stop]):
            with suppress(Fault):
                yield from memory.pieces(low, high - low)
        if held:
            yield held
            start = held.end
