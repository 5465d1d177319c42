"""The arrays of an HPROF file's index, each a file in the cache, and the kernels' tables that are made from them."""

import os
from collections.abc import Sequence
from mmap import mmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ddrshell.backends.hprof.catalogue import Catalogue
from ddrshell.backends.hprof.kernels import records as k
from ddrshell.compiled.arrays import Array
from ddrshell.target.modules import map_file

# Each array's type, and its columns if it has rows.
FORMS: dict[str, tuple[type, int]] = {
    **dict.fromkeys(("starts", "ranks", "first_visits", "by_type", "steps", "ids", "addresses"), (np.int64, 0)),
    **dict.fromkeys(("slices", "visits", "wide"), (np.int64, 2)),
    "classes": (np.int64, k.STEPS + 1),
    "apart": (np.int64, 5),
    "slots": (np.int32, 0),
    "rows": (np.int32, 0),
    "sizes": (np.uint32, 0),
    "references": (np.uint8, 0),
}
# An array whose elements are copied apart from its header: where they lie in the image and in the file, their number,
# and their size in the image and in the file. The last is 0 for references.
OFFSET, POSITION, COUNT, WIDTH, STORED = range(5)


class IndexFiles(dict[str, Array]):
    """It maps each array on first use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __missing__(self, name: str) -> Array:
        path, (kind, columns) = self.folder / name, FORMS[name]
        array: Array = np.frombuffer(map_file(path) if path.stat().st_size else b"", kind)
        return self.setdefault(name, array.reshape(-1, columns) if columns else array)

    def write(self, name: str, array: Array) -> None:
        with self.create(name) as file:
            file.write(np.ascontiguousarray(array, FORMS[name][0]).data.cast("B") if array.size else b"")

    def new(self, name: str, count: int) -> Array:
        """Return an array of zeros that lies in its file."""
        kind = FORMS[name][0]
        with self.create(name) as file:
            size = file.truncate(count * np.dtype(kind).itemsize)
            return np.frombuffer(mmap(file.fileno(), size) if size else bytearray(), kind)

    def create(self, name: str) -> BinaryIO:
        return open(self.folder / name, "w+b", opener=lambda path, flags: os.open(path, flags, 0o600))

    def plan(self, catalogue: Catalogue) -> k.ReadPlan:
        numbers = k.Numbers(catalogue.id_size, self["ids"], self["addresses"])
        tables = (self[name] for name in ("starts", "ranks", "classes", "slots", "by_type", "steps"))
        return k.ReadPlan._make(
            [numbers, areas_of(catalogue.heap_extents), *tables, catalogue.class_row, *catalogue.reference]
        )


def areas_of(extents: Sequence[Sequence[int]]) -> Array:
    return np.array([(start, end, offset - start) for start, end, offset in extents], np.int64).reshape(-1, 3)


def record_places(plan: k.ReadPlan, row: int) -> dict[int, int]:
    """Return where a class's records have each reference among their values, by its offset in the image."""
    first, count = plan.rows[row, k.FIRST_STEP :].tolist()
    places, place = {}, 0
    for step in plan.steps[first : first + count].tolist():
        offset, size = divmod(step, 1 << k.STEP_SHIFT)
        if not size:
            places[offset] = place
        place += size or plan.numbers.id_size
    return places


def fields_of(places: Sequence[Sequence[int]], weak: Sequence[int]) -> k.Fields:
    """Return the table of each row's places, of which `weak[row]` come first."""
    counts = np.array(list(map(len, places)), np.int64)
    rows = np.column_stack([np.cumsum(counts) - counts, counts, np.array(weak, np.int64)])
    return k.Fields(rows, np.array([place for own in places for place in own], np.int64))
