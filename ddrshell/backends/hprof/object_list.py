"""An HPROF file's objects as its index lists them, and their references straight from its records."""

from collections.abc import Sequence

import numpy as np

from ddrshell.backends.hprof.classes import HprofClass
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.index_files import IndexFiles, fields_of, record_places
from ddrshell.backends.hprof.kernels.listing import WEAK_HOLDER, link
from ddrshell.backends.hprof.windows import Windows
from ddrshell.compiled.arrays import Array
from ddrshell.model.heap_shape import ObjectList

PENDING = 128  # edges that are resolved together


class HprofObjectList(ObjectList):
    def __init__(self, file: HprofFile, by_row: Sequence[HprofClass]) -> None:
        self._file, self._files = file, IndexFiles(file.index.folder)
        self.classes = {row: each for row, each in enumerate(by_row, 1) if file.catalogue.instances[row - 1]}
        self.starts, self.ranks, self.rows, self.sizes = (
            self._files[name] for name in ("starts", "ranks", "rows", "sizes")
        )

    def count_references(self, counts: Array) -> None:
        counts[:] = self._files["references"]
        nodes, numbers = self._files["wide"].T
        counts[nodes] = numbers

    def link(
        self, fields: Sequence[Sequence[int]], weak: Sequence[int], kept: Array, offsets: Array, targets: Array
    ) -> None:
        plan, places = self._files.plan(self._file.catalogue), [list[int]()]
        for row, own in zip(self.classes, fields[1:], strict=True):
            places.append(list(map(record_places(plan, row).__getitem__, own)))
        arrays = plan, fields_of(places, weak), self.rows, kept, offsets, targets

        def run(window: Array, _: int) -> None:
            link(window, *arrays, np.empty((PENDING, WEAK_HOLDER + 1), np.int64))

        Windows(self._file.content).each("Following references", self._files["slices"], run)
