"""How a CPU stores a number of several bytes."""

import struct
import sys
from array import array
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple


class ByteOrder(NamedTuple):
    name: Literal["little", "big"]
    prefix: str  # for `struct` and for numpy
    utf16: str  # the codec of Java's chars in memory

    def number(self, data: bytes, signed: bool = False) -> int:
        return int.from_bytes(data, self.name, signed=signed)

    def bytes_of(self, number: int, size: int = 8) -> bytes:
        return number.to_bytes(size, self.name)

    def layout(self, codes: str) -> struct.Struct:
        """Return a `struct` format in this order, with standard sizes and no padding."""
        return _compiled(self.prefix + codes)

    def of(self, layout: struct.Struct) -> struct.Struct:
        """Return, in this order, a layout that was declared with "=" or "<"."""
        return self.layout(layout.format.lstrip("=<"))

    def dtype(self, code: str) -> str:
        """Return a numpy type, such as "u8", in this order."""
        return self.prefix + code

    @property
    def is_foreign(self) -> bool:
        """Return whether this machine stores numbers the other way round."""
        return self.name != sys.byteorder

    def low_part(self, size: int, of: int = 8) -> int:
        """Return the offset of the lowest `size` bytes within a number of `of` bytes."""
        return of - size if self.name == "big" else 0

    def leading(self, word: int, size: int = 4) -> int:
        """Return the number that was stored in the first bytes of a word."""
        return (word >> 8 * self.low_part(size)) & ((1 << 8 * size) - 1)

    def words(self, data: bytes) -> Sequence[int]:
        """Return the whole 64-bit words in some bytes."""
        words = array("Q", data[: len(data) & -8])
        if self.is_foreign:
            words.byteswap()
        return words


_compiled = cache(struct.Struct)
LITTLE = ByteOrder("little", "<", "utf-16-le")
BIG = ByteOrder("big", ">", "utf-16-be")
