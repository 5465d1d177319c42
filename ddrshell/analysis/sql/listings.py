"""The tables of what the VM lists by itself: classes, loaders, threads, frames, locks and native blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ddrshell.analysis.facts.loaders import has_only_names, loader_rows
from ddrshell.analysis.heap.fields import NULL
from ddrshell.analysis.heap.held_locks import all_locks
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.locks.ownership import locking_of
from ddrshell.analysis.sql.tables import SqlTable
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread

Columns = Mapping[str, tuple[type, Callable[[Any], object]]]
NAMED_CLASSES: Columns = {  # of a class and its loader, as a text lists them
    "address": (ADDRESS, lambda pair: pair[0].address),
    "name": (str, lambda pair: pair[0].name),
    "superclass": (str, lambda _: None),
    "loader": (JavaObject, lambda pair: pair[1].address),
    **dict.fromkeys(("instance_size", "instances", "bytes"), (int, lambda _: None)),
}


def listing(heap: HeapStages, items: Sequence[Any], columns: Columns) -> SqlTable:
    """Return a table with a row for each item. A column of the type JavaObject has addresses, 0 for none."""

    def values_of(column: str) -> list[Any]:
        values: list[Any] = [None] * len(items)
        for row, item in enumerate(items):
            with heap.problems.guard(f"the column {column}"):
                values[row] = columns[column][1](item)
        return values

    def vector(column: str) -> Vector:
        kind, values = columns[column][0], values_of(column)
        return (
            Vector.of(ADDRESS, [value or None for value in values]) if kind is JavaObject else Vector.of(kind, values)
        )

    def nodes(column: str) -> Array | None:
        if columns[column][0] is not JavaObject:
            return None
        addresses = [address or 0 for address in values_of(column)]
        targets = heap.index().nodes_at(addresses)
        targets[[not address for address in addresses]] = NULL
        return targets

    return SqlTable(heap, list(columns), len(items), nodes, {column: partial(vector, column) for column in columns})


def classes(heap: HeapStages) -> SqlTable:
    if has_only_names(heap.vm):
        named = [(each, loader) for loader in heap.vm.listed_loaders() for each in loader.classes]
        return listing(heap, named, NAMED_CLASSES)

    @cache
    def totals() -> dict[JavaClass, list[int]]:
        counts = heap.census().counts
        table.has_garbage = True
        return {java_class: counts[row].tolist() for row, java_class in heap.layout().classes.items()}

    columns: Columns = {
        "address": (ADDRESS, lambda java_class: java_class.address),
        "name": (str, lambda java_class: java_class.name),
        "superclass": (str, lambda java_class: java_class.superclass and java_class.superclass.name),
        "loader": (JavaObject, lambda java_class: java_class.loader),
        "instance_size": (int, lambda java_class: java_class.instance_size),
        "instances": (int, lambda java_class: totals().get(java_class, [0, 0])[0]),
        "bytes": (int, lambda java_class: totals().get(java_class, [0, 0])[1]),
    }
    table = listing(heap, heap.vm.classes.all(), columns)
    return table


def loaders(heap: HeapStages) -> SqlTable:
    columns: Columns = {
        "_address": (JavaObject, lambda loader: loader.address),
        "name": (str, lambda loader: loader.name),
        "parent": (JavaObject, lambda loader: loader.parent),
        "classes": (int, lambda loader: loader.classes),
    }
    table = listing(heap, loader_rows(heap.vm), columns)
    if heap.vm.has(Service.OBJECTS) and (reason := heap.vm.missing(Service.FIELDS)):
        table.remarks.append(f"In loaders, parent is NULL: {reason}.")
    return table


def threads(heap: HeapStages) -> SqlTable:
    columns: Columns = {
        "_address": (JavaObject, lambda thread: thread.object),
        "name": (str, lambda thread: thread.name),
        "id": (int, lambda thread: thread.java_id),
        "native_id": (int, lambda thread: thread.native_id),
        "state": (str, lambda thread: thread.state),
        "activity": (str, lambda thread: thread.activity),
        "daemon": (bool, lambda thread: thread.daemon),
        "virtual": (bool, lambda thread: thread.virtual),
        "cpu_seconds": (float, lambda thread: thread.cpu_seconds),
        "elapsed_seconds": (float, lambda thread: thread.elapsed_seconds),
    }
    return listing(heap, heap.vm.threads.all(), columns)


def frames(heap: HeapStages) -> SqlTable:
    listed = heap.vm.threads
    rows = [(thread, *numbered) for thread in listed.all() for numbered in enumerate(listed.frames(thread))]
    columns: Columns = {
        "thread": (JavaObject, lambda row: row[0].object),
        "thread_name": (str, lambda row: row[0].name),
        "depth": (int, lambda row: row[1]),
        "class": (str, lambda row: row[2].method.class_name),
        "method": (str, lambda row: row[2].method.name),
        "line": (int, lambda row: row[2].line),
        "kind": (str, lambda row: row[2].kind),
    }
    return listing(heap, rows, columns)


def locks(heap: HeapStages) -> SqlTable:
    if not heap.vm.has(Service.OBJECTS):
        heap.vm.require(Service.MONITORS)
    locking = locking_of(heap.vm)
    held = locking.held(all_locks(heap)) if heap.vm.has(Service.HEAP) else None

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
    table = listing(heap, [row for thread in heap.vm.threads.all() for row in relations(thread)], columns)
    if reason := heap.vm.missing(Service.MONITORS):
        table.remarks.append(f"The table locks has no monitors: {reason}.")
    return table


def native_blocks(heap: HeapStages) -> SqlTable:
    blocks = heap.vm.native_blocks
    parts = [(part.headers + ADDRESS(part.header_size), part.sizes, part.keys) for part in blocks.tables()]
    addresses, sizes, keys = np.concatenate([np.zeros((3, 0), ADDRESS), *parts], axis=1)

    def callsites() -> Vector:
        sites, numbers = np.unique(keys, return_inverse=True)
        names = [blocks.site_name(key) for key in sites.tolist()]
        is_named = np.array([name is not None for name in names], np.bool_)
        return Vector(numbers, is_named[numbers], words=[name or "" for name in names])

    vectors = {
        "address": lambda: Vector(addresses),
        "size": lambda: Vector(sizes.view(np.int64)),
        "callsite": callsites,
    }
    return SqlTable(heap, list(vectors), len(addresses), lambda _: None, vectors)
