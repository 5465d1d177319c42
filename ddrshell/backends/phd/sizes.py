"""The sizes that a PHD file does not record. Most objects end where the next begins, which shows the layout."""

from itertools import product

import numpy as np

from ddrshell.backends.phd import kernels as k
from ddrshell.backends.phd.class_table import ClassTable
from ddrshell.backends.phd.header import Header
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES

ELEMENT_SIZES = {f"{PRIMITIVES[letter]}[]": size for letter, size in PRIMITIVE_SIZES.items()}
MIN_SIZE = 16  # of any object (omr/gc/base/ObjectModelBase.hpp, up to 0.60)
MAX_INSTANCE = 1 << 20  # 65,535 fields take less, so more is damage.
MAX_INFERRED = 4096  # After a longer gap, the next object is taken to lie beyond free memory.
MAX_SAMPLED = 200_000  # records
ARRAY_HEADERS = (8, 12, 16, 24, 32)
SOVEREIGN_HEADER_WORDS = 3  # Its class records leave the header out (com/ibm/dtfj/phd/PHDJavaClass.java).


class Sizes:
    """`rules` has for each row what `assign_classes` takes. The columns must still have their first rows."""

    def __init__(self, header: Header, alignment: int, table: ClassTable, columns: k.Columns) -> None:
        self._header, self._alignment, self._table, self._columns = header, alignment, table, columns
        self.rules = np.full((len(table.records) + 1, 3), (0, 0, MIN_SIZE), np.int64)
        left_out = 0 if header.is_j9 else SOVEREIGN_HEADER_WORDS * header.word
        sizes = [min(each.instance_size, MAX_INSTANCE) + left_out for each in table.described]
        self.rules[1 : len(sizes) + 1, 0] = sizes
        if table.unknown:
            self._infer_instances()
        names = ["", *(record.name for record in table.records)]
        elements = np.array([ELEMENT_SIZES.get(name, 0) for name in names], np.int64)
        has_references = np.array([name.endswith("[]") for name in names]) & (elements == 0)
        self._primitive_header, _ = self._infer_arrays(elements, [1])
        self._array_header, self._reference = self._infer_arrays(has_references.astype(np.int64), [4, header.word])
        self.rules[elements > 0, 0], self.rules[:, 1] = self._primitive_header, elements
        self.rules[has_references, :2] = self._array_header, self._reference

    def of_instance(self, row: int) -> int | None:
        """Return the bytes of a class's instance, or None for an array class."""
        size = (self.rules.item(row, 0) + self._alignment - 1) & -self._alignment
        return None if self._table.is_array(row) else max(size, MIN_SIZE)

    def basis(self) -> str | None:
        """Return what the sizes of arrays assume, as a sentence, or None if the file records them."""
        if self._header.version >= 6:
            return None
        headers = " or ".join(map(str, sorted({self._primitive_header, self._array_header})))
        return (
            f"Sizes of arrays assume headers of {headers} bytes and references of {self._reference} "
            "(inferred from the gaps between objects)."
        )

    def _infer_instances(self) -> None:
        """Give each class that has no record the smallest gap that follows one of its instances."""
        addresses, least = self._columns.addresses, np.full(len(self.rules), MAX_INFERRED, np.int64)
        for first, stop in pieces(len(addresses) - 1):
            gaps = np.diff(addresses[first : stop + 1])
            np.minimum.at(least, self._table.final_rows[self._columns.rows[first:stop][gaps > 0]], gaps[gaps > 0])
        least[least == MAX_INFERRED] = MIN_SIZE
        self.rules[self._table.unknown, 0] = least[self._table.unknown]

    def _infer_arrays(self, units: Array, scales: list[int]) -> tuple[int, int]:
        """Return the header and the scale that explain most gaps, for arrays whose rows have a unit."""
        gaps = np.diff(self._columns.addresses[: MAX_SAMPLED + 1])
        own = units[self._table.final_rows[self._columns.rows[: len(gaps)]]]
        lengths, gaps = (own * self._columns.lengths[: len(gaps)])[own > 0], gaps[own > 0]

        def explained(layout: tuple[int, int]) -> int:
            sizes = (layout[0] + layout[1] * lengths + self._alignment - 1) & -self._alignment
            return int(np.count_nonzero(sizes.clip(MIN_SIZE) == gaps))

        return max(product(ARRAY_HEADERS, scales), key=explained)
