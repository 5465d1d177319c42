"""Many native blocks as arrays, so that no Python object is made for each."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]


class BlockTable:
    """Rows of header, size and key, in address order. A key is what the VM keeps to tell the call site."""

    def __init__(self, rows: Words, header_size: int, footer_size: int, alignment: int = 1) -> None:
        self._rows = rows = rows[np.argsort(rows[:, 0], kind="stable")]
        self._form = header_size, footer_size, alignment
        self.header_size = header_size
        self.headers, self.sizes, self.keys = (np.ascontiguousarray(column) for column in rows.T)
        padded = (self.sizes + np.uint64(alignment - 1)) & ~np.uint64(alignment - 1)
        self.ends = self.headers + padded + np.uint64(header_size + footer_size)

    def joined(self, rows: Words) -> "BlockTable":
        return BlockTable(np.concatenate([self._rows, rows]), *self._form) if len(rows) else self

    def outermost(self) -> "BlockTable":
        """Return the table without the blocks that lie in another's data, which are copies."""
        nested = self.ends[1:] <= np.maximum.accumulate(self.ends)[:-1]
        return BlockTable(self._rows[np.append(True, ~nested)], *self._form) if nested.any() else self

    def outside(self, addresses: Words) -> Words:
        """Return the addresses that lie in no block."""
        ends = np.append(np.uint64(0), self.ends)
        return addresses[ends[np.searchsorted(self.headers, addresses, side="right")] <= addresses]

    def position(self, header: int) -> int | None:
        position = int(np.searchsorted(self.headers, np.uint64(header)))
        return position if position < len(self.headers) and self.headers[position] == header else None

    def containing(self, address: int) -> int | None:
        around = self.headers[(self.headers <= address) & (self.ends > address)]
        return int(around[-1]) if len(around) else None

    def beside(self, address: int) -> tuple[int | None, int | None]:
        """Return the headers of the blocks below and above the address, other than one that starts at it."""
        below = self.headers[: np.searchsorted(self.headers, np.uint64(address))]
        above = self.headers[np.searchsorted(self.headers, np.uint64(address), side="right") :]
        return int(below[-1]) if len(below) else None, int(above[0]) if len(above) else None

    def totals(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield each key with its number of blocks, their bytes and the largest size."""
        order = np.argsort(self.keys)
        keys, first, blocks = np.unique(self.keys[order], return_index=True, return_counts=True)
        columns = (keys, blocks, *(how.reduceat(self.sizes[order], first) for how in (np.add, np.maximum)))
        return zip(*(column.tolist() for column in columns), strict=True)

    def with_keys(self, keys: list[int]) -> Iterator[tuple[int, int, int]]:
        return map(tuple, self._rows[np.isin(self.keys, np.array(keys, np.uint64))].tolist())
