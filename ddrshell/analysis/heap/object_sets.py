"""Many objects of the heap, with no Python object for each until it is asked for."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Self, TypeVar, overload

from ddrshell.analysis.heap.totals import Total
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.analysis.heap.index import ObjectIndex
    from ddrshell.compiled.arrays import Array

Item = TypeVar("Item")


class LazySequence(Sequence[Item]):
    """A sequence whose items are made from their keys as they are asked for."""

    def __init__(self, keys: "range | Array", make: Callable[[int], Item]) -> None:
        self._keys, self._make = keys, make

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, self._keys)

    @overload
    def __getitem__(self, position: int) -> Item: ...

    @overload
    def __getitem__(self, position: slice) -> Self: ...

    def __getitem__(self, position: int | slice) -> Item | Self:
        if not isinstance(position, slice):
            return self._make(self._keys[position])
        part = copy(self)
        part._keys = self._keys[position]
        return part


class ObjectSet(LazySequence[JavaObject]):
    """Internal, and may change: mask, remarks, sample, total, where."""

    _keys: "Array"  # nodes
    remarks: Sequence[str] = ()  # on objects that were left out because a condition could not be decided

    def __init__(self, index: "ObjectIndex", nodes: "Array") -> None:
        super().__init__(nodes, index.object)
        self._index = index

    @classmethod
    def where(cls, index: "ObjectIndex", mask: "Array") -> Self:
        """Return the set of the nodes for which the mask is true."""
        return cls(index, index.select(mask.__getitem__))

    def __repr__(self) -> str:
        return f"<{self.total}>"

    def mask(self) -> "Array":
        """Return for each node of the heap whether it is in the set."""
        from ddrshell.compiled import scratch

        mask = scratch.zeros(self._index.count, bool)
        mask[self._keys] = True
        return mask

    def sample(self, size: int) -> "ObjectSet":
        """Return all of them, or if they are more than `size`, a random sample that is the same in every run."""
        from random import Random

        if len(self) <= size:
            return self
        return ObjectSet(self._index, self._keys[sorted(Random(0).sample(range(len(self)), size))])

    @property
    def total(self) -> Total:
        """Return their number and their shallow size."""
        return Total(len(self), self._index.size_of_all(self._keys))
