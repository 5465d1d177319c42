"""Searches the bytes that a core holds, a piece at a time, so that a caller can show progress and stop early."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ddrshell.target.memory import Extent, Memory

PIECE = 4 << 20


class Bytes(NamedTuple):
    form: str
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def matches(self, memory: Memory, piece: Extent, end: int) -> Iterator["Match"]:
        # A match that starts in the piece may end after it.
        for address in memory.find(self.data, piece.start, min(piece.end + self.size - 1, end)):
            if address >= piece.end:
                return
            yield Match(address, self)


class Word(NamedTuple):
    """An aligned word that equals `value` but for the `ignored` bits, and that `accepts` allows."""

    form: str
    size: int
    value: int
    ignored: int = 0
    accepts: Callable[[int], bool] = lambda _: True

    def matches(self, memory: Memory, piece: Extent, end: int) -> Iterator["Match"]:
        import numpy as np

        skipped = -piece.start % self.size
        count = (piece.end - piece.start - skipped) // self.size
        if count > 0:
            words = np.frombuffer(piece.buffer, memory.order.dtype(f"u{self.size}"), count, piece.offset + skipped)
            compared = words | words.dtype.type(self.ignored) if self.ignored else words
            for index in np.flatnonzero(compared == words.dtype.type(self.value | self.ignored)):
                if self.accepts(int(words[index])):
                    yield Match(piece.start + skipped + int(index) * self.size, self)


Needle = Bytes | Word


class Match(NamedTuple):
    address: int
    needle: Needle


def search(memory: Memory, needles: Sequence[Needle], start: int, end: int, align: int = 1) -> Iterator[Match | int]:
    """Yield the matches in address order, and after each piece the number of bytes searched so far."""
    done = 0
    for low, high, buffer, offset in memory.held(start, end):
        while low < high:
            piece = Extent(low, min((low // PIECE + 1) * PIECE, high), buffer, offset)
            streams = (needle.matches(memory, piece, end) for needle in needles)
            for match in heapq.merge(*streams, key=lambda match: match.address):
                if match.address % align == 0:
                    yield match
            low, offset, done = piece.end, offset + piece.end - low, done + piece.end - low
            yield done
