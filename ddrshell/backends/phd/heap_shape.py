"""The objects and references of a PHD file, handed over as arrays."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ddrshell.backends.phd import kernels as k
from ddrshell.backends.phd.catalogue import COLUMNS
from ddrshell.backends.phd.file import PhdFile
from ddrshell.backends.phd.indexing import dialect_of
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import ListedHeap
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.progress import progress


class PhdHeap(ListedHeap):
    def __init__(self, file: PhdFile, classes: Mapping[int, JavaClass], problems: Problems) -> None:
        self._file, self._catalogue, self._problems = file, file.catalogue, problems
        self.addresses, self.rows, self.sizes, self.lengths, self.hashes = (
            file.column(name, kind) for name, kind in COLUMNS.items()
        )
        self.order, self.classes, self.references = file.column("order", "i4"), classes, file.catalogue.references

    def counts(self) -> Sequence[Sequence[int]]:
        for loss in self._catalogue.losses:
            self._problems.report(loss)
        return self._catalogue.counts

    def nodes_at(self, addresses: Array) -> Array:
        nodes = np.zeros(len(addresses), np.int32)
        k.find_nodes(self._finder, addresses, nodes)
        return nodes

    def link(self, added: Array, offsets: Array, targets: Array) -> None:
        file, dialect = np.frombuffer(self._file.image, np.uint8), dialect_of(self._file.header)
        mirrors = np.array([0, *(each.mirror for each in self.classes.values())], np.int64)
        pending = np.zeros((k.PENDING, k.PLACE + 1), np.int64)
        with progress("Following references", len(self.rows)) as show:
            for piece in self._catalogue.pieces:
                k.link(file, *piece, dialect, self._finder, self.rows, mirrors, added, offsets, targets, pending)
                show(piece.stop)

    def size_basis(self) -> str | None:
        return self._catalogue.size_basis

    @cached_property
    def _finder(self) -> k.Finder:
        buckets = self._file.column("buckets", "i4")
        return k.Finder(self.addresses, self.order, buckets, self._catalogue.lowest, self._catalogue.shift)
