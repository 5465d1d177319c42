"""The tables of what the VM lists by itself: classes, loaders, threads, frames, locks and native blocks."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ddrshell.analysis.heap.fields import NULL
from ddrshell.analysis.heap.held_locks import all_locks
from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.locks.ownership import Locking
from ddrshell.analysis.sql.tables import Table
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread

Columns = Mapping[str, tuple[type, Callable[[Any], object]]]


class Listing(Table):
    """Each row is an item of a list. A column of the type JavaObject has addresses, 0 for none."""

    def __init__(self, heap: Heap, items: Sequence[Any], columns: Columns) -> None:
        super().__init__(heap, list(columns))
        self._items, self._readers = items, columns

    @property
    def rows(self) -> int:
        return len(self._items)

    def vector(self, column: str) -> Vector:
        kind, values = self._readers[column][0], self._values(column)
        if kind is JavaObject:
            return Vector.of(ADDRESS, [value or None for value in values])
        return Vector.of(kind, values)

    def nodes(self, column: str) -> Array | None:
        if self._readers[column][0] is not JavaObject:
            return None
        addresses = self._values(column)
        nodes = self.heap.index().nodes_at([address or 0 for address in addresses])
        nodes[[not address for address in addresses]] = NULL
        return nodes

    def _values(self, column: str) -> list[Any]:
        values: list[Any] = [None] * len(self._items)
        for row, item in enumerate(self._items):
            with self.heap.problems.guard(f"the column {column}"):
                values[row] = self._readers[column][1](item)
        return values


def classes(heap: Heap) -> Table:
    @cache
    def totals() -> dict[JavaClass, list[int]]:
        counts = heap.census().counts
        table.has_garbage = True
        return {found: counts[row].tolist() for row, found in heap.layout().classes.items()}

    columns: Columns = {
        "address": (ADDRESS, lambda found: found.address),
        "name": (str, lambda found: found.name),
        "superclass": (str, lambda found: found.superclass and found.superclass.name),
        "loader": (JavaObject, lambda found: found.loader),
        "instance_size": (int, lambda found: found.instance_size),
        "instances": (int, lambda found: totals().get(found, [0, 0])[0]),
        "bytes": (int, lambda found: totals().get(found, [0, 0])[1]),
    }
    table = Listing(heap, heap.vm.classes.all(), columns)
    return table


def loaders(heap: Heap) -> Table:
    def parent_of(address: int) -> int:
        loader = heap.vm.objects.wrap(address)
        parent = loader.field_of("java.lang.ClassLoader", "parent") if loader else None
        return parent.address if isinstance(parent, JavaObject) else 0

    defined: Counter[int] = Counter()
    for found in heap.vm.classes.all():
        with heap.problems.guard(f"the loader of {found.name}"):
            defined[found.loader] += not found.is_array
    listed = list(defined)
    for address in listed:  # It grows by the ancestors that defined no class.
        with heap.problems.guard(f"the class loader at {address:#x}"):
            if (parent := parent_of(address)) and parent not in defined:
                defined[parent] = 0
                listed.append(parent)
    columns: Columns = {
        "_address": (JavaObject, lambda address: address),
        "name": (str, lambda address: loader_name(heap.vm.objects.wrap(address))),
        "parent": (JavaObject, parent_of),
        "classes": (int, defined.get),
    }
    return Listing(heap, listed, columns)


def threads(heap: Heap) -> Table:
    columns: Columns = {
        "_address": (JavaObject, lambda thread: thread.object),
        "name": (str, lambda thread: thread.name),
        "id": (int, lambda thread: thread.java_id),
        "native_id": (int, lambda thread: thread.native_id),
        "state": (str, lambda thread: thread.state),
        "activity": (str, lambda thread: thread.activity),
        "daemon": (bool, lambda thread: thread.daemon),
        "virtual": (bool, lambda thread: thread.virtual),
    }
    return Listing(heap, heap.vm.threads.all(), columns)


def frames(heap: Heap) -> Table:
    listed = heap.vm.threads
    rows = [(thread, *numbered) for thread in listed.all() for numbered in enumerate(listed.frames(thread))]
    columns: Columns = {
        "thread": (JavaObject, lambda row: row[0].object),
        "thread_name": (str, lambda row: row[0].name),
        "depth": (int, lambda row: row[1]),
        "class": (str, lambda row: row[2].method.owner.name),
        "method": (str, lambda row: row[2].method.name),
        "line": (int, lambda row: row[2].line),
        "kind": (str, lambda row: row[2].kind),
    }
    return Listing(heap, rows, columns)


def locks(heap: Heap) -> Table:
    locking = Locking(heap.vm)
    held = locking.held(all_locks(heap))

    def relations(thread: JavaThread) -> Iterator[tuple[int, JavaThread, str, int | None, JavaThread | None]]:
        yield from ((hold.object, thread, "holds", hold.count, None) for hold in locking.holds(thread, held))
        if wait := locking.wait_of(thread):
            owner = None
            with heap.problems.guard(f"the owner of {wait.object:#x}"):
                owner = locking.ownership(wait).owner
            yield wait.object, thread, wait.relation, None, owner

    columns: Columns = {
        "lock": (JavaObject, lambda row: row[0]),
        "thread": (JavaObject, lambda row: row[1].object),
        "thread_name": (str, lambda row: row[1].name),
        "relation": (str, lambda row: row[2]),
        "count": (int, lambda row: row[3]),
        "owner_name": (str, lambda row: row[4] and row[4].name),
    }
    table = Listing(heap, [row for thread in heap.vm.threads.all() for row in relations(thread)], columns)
    if reason := heap.vm.locks.unrecorded:
        table.remarks.append(f"The table locks has no monitors: {reason}.")
    return table


class NativeBlocks(Table):
    def __init__(self, heap: Heap) -> None:
        super().__init__(heap, ["address", "size", "callsite"])
        self._blocks = heap.vm.native_blocks
        parts = [(part.headers + ADDRESS(part.header_size), part.sizes, part.keys) for part in self._blocks.tables()]
        self._addresses, self._sizes, self._keys = np.concatenate([np.zeros((3, 0), ADDRESS), *parts], axis=1)

    @property
    def rows(self) -> int:
        return len(self._addresses)

    def vector(self, column: str) -> Vector:
        if column != "callsite":
            return Vector(self._addresses if column == "address" else self._sizes.view(np.int64))
        keys, numbers = np.unique(self._keys, return_inverse=True)
        names = [self._blocks.site_name(key) for key in keys.tolist()]
        is_named = np.array([name is not None for name in names], np.bool_)
        return Vector(numbers, is_named[numbers], words=[name or "" for name in names])

    def nodes(self, column: str) -> None:
        return None
