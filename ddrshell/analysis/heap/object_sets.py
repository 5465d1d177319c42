"""Many objects of the heap, with no Python object for each until it is asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar, overload

from ddrshell.analysis.heap.totals import Total
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.analysis.heap.index import ObjectIndex
    from ddrshell.compiled.arrays import Array

Item = TypeVar("Item")


class ObjectSet(Sequence[JavaObject]):
    remarks: Sequence[str] = ()  # on objects that were left out because a condition could not be decided

    def __init__(self, index: "ObjectIndex", nodes: "Array") -> None:
        self._index, self._nodes = index, nodes

    def __len__(self) -> int:
        return len(self._nodes)

    @overload
    def __getitem__(self, position: int) -> JavaObject: ...

    @overload
    def __getitem__(self, position: slice) -> "ObjectSet": ...

    def __getitem__(self, position: int | slice) -> "JavaObject | ObjectSet":
        if isinstance(position, slice):
            return ObjectSet(self._index, self._nodes[position])
        return self._index.object(self._nodes[position])

    def __iter__(self) -> Iterator[JavaObject]:
        return map(self._index.object, self._nodes)

    def __repr__(self) -> str:
        return f"<{self.total}>"

    def sample(self, size: int) -> "ObjectSet":
        """Return all of them, or if they are more than `size`, a random sample that is the same in every run."""
        from random import Random

        if len(self) <= size:
            return self
        return ObjectSet(self._index, self._nodes[sorted(Random(0).sample(range(len(self)), size))])

    @property
    def total(self) -> Total:
        """Return their number and their shallow size."""
        return Total(len(self), self._index.size_of_all(self._nodes))


class LazySequence(Sequence[Item]):
    """A sequence whose items are made as they are asked for."""

    def __init__(self, positions: range | int, make: Callable[[int], Item]) -> None:
        self._positions, self._make = range(positions) if isinstance(positions, int) else positions, make

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, position: int) -> Item: ...

    @overload
    def __getitem__(self, position: slice) -> "LazySequence[Item]": ...

    def __getitem__(self, position: int | slice) -> "Item | LazySequence[Item]":
        if isinstance(position, slice):
            return LazySequence(self._positions[position], self._make)
        return self._make(self._positions[position])
