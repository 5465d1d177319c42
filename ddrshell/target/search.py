"""Searches the bytes that a core holds, a piece at a time, so that a caller can show progress and stop early."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ddrshell.target.memory import Extent, Memory

PIECE = 4 << 20


class Bytes(NamedTuple):
    form: str
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def places(self, memory: Memory, piece: Extent, end: int) -> Iterator[int]:
        found = memory.find(self.data, piece.start, min(piece.end + self.size - 1, end))
        return takewhile(lambda address: address < piece.end, found)


class Word(NamedTuple):
    """An aligned word that equals `value` but for the `ignored` bits, and that `accepts` allows."""

    form: str
    size: int
    value: int
    ignored: int = 0
    accepts: Callable[[int], bool] = lambda _: True

    def places(self, memory: Memory, piece: Extent, end: int) -> Iterator[int]:
        import numpy as np

        skipped = -piece.start % self.size
        count = (piece.end - piece.start - skipped) // self.size
        if count > 0:
            words = np.frombuffer(piece.buffer, memory.order.dtype(f"u{self.size}"), count, piece.offset + skipped)
            compared = words | words.dtype.type(self.ignored) if self.ignored else words
            for index in np.flatnonzero(compared == words.dtype.type(self.value | self.ignored)):
                if self.accepts(int(words[index])):
                    yield piece.start + skipped + int(index) * self.size


Needle = Bytes | Word


class Match(NamedTuple):
    address: int
    needle: Needle


def search(memory: Memory, needles: Sequence[Needle], start: int, end: int, align: int = 1) -> Iterator[Match | int]:
    """Matches in address order, and after each piece the number of bytes searched so far."""
    done = 0
    for low, high, buffer, offset in memory.held(start, end):
        while low < high:
            piece = Extent(low, min((low // PIECE + 1) * PIECE, high), buffer, offset)
            found = (_matches(memory, needle, piece, end) for needle in needles)
            for match in heapq.merge(*found, key=lambda match: match.address):
                if match.address % align == 0:
                    yield match
            low, offset, done = piece.end, offset + piece.end - low, done + piece.end - low
            yield done


def _matches(memory: Memory, needle: Needle, piece: Extent, end: int) -> Iterator[Match]:
    return (Match(address, needle) for address in needle.places(memory, piece, end))
