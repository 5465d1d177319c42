"""The tables of who is responsible for the memory. They count only what is live."""

from functools import cache

import numpy as np

from ddrshell.analysis.heap.fields import NULL
from ddrshell.analysis.heap.groups import keeper_nodes
from ddrshell.analysis.heap.histogram import histogram
from ddrshell.analysis.heap.owners import Owned, Owner
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.totals import Grouping, Total
from ddrshell.analysis.heap.views import views_of
from ddrshell.analysis.sql.listings import Columns, listing
from ddrshell.analysis.sql.names import TABLES
from ddrshell.analysis.sql.tables import SqlTable
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.library_classes import library_test
from ddrshell.model.objects import JavaObject


def group_sizes(by: Grouping, heap: HeapStages) -> SqlTable:
    totals, views = histogram(heap, True, by), views_of(heap)
    retained = cache(lambda: views.retained_by_group(by, False))
    columns: Columns = {
        "name": (str, lambda group: group.name),
        "address": (JavaObject if by == "loader" else ADDRESS, lambda group: group.address),
        "objects": (int, lambda group: totals[group].objects),
        "bytes": (int, lambda group: totals[group].bytes),
        "retained": (int, lambda group: retained().get(group, Total()).bytes),
    }
    return listing(heap, list(totals), {name: columns[name] for name in TABLES[f"{by}_sizes"].split()})


def owners(heap: HeapStages) -> SqlTable:
    ownership = views_of(heap).ownership()
    totals: dict[Owner, Total] = {row.path[-1]: row.total for row in ownership.owned()}
    columns: Columns = {
        "owner": (str, lambda owner: owner.name),
        "kind": (str, lambda owner: owner.kind),
        "objects": (int, lambda owner: totals[owner].objects),
        "bytes": (int, lambda owner: totals[owner].bytes),
        "retained": (int, lambda owner: ownership.retained.get(owner, Total()).bytes),
    }
    return listing(heap, list(totals), columns)


def owner_paths(heap: HeapStages) -> SqlTable:
    rows: list[Owned] = list(views_of(heap).ownership().owned(whole_paths=True))
    columns: Columns = {
        "path": (str, lambda row: row.text),
        "owner": (str, lambda row: row.path[-1].name),
        "objects": (int, lambda row: row.total.objects),
        "bytes": (int, lambda row: row.total.bytes),
    }
    return listing(heap, rows, columns)


def ownership(heap: HeapStages) -> SqlTable:
    live = heap.reach().live()
    nodes = heap.index().select(live.__getitem__)

    def owner() -> Vector:
        labelled = views_of(heap).ownership()
        return Vector(labelled.of_nodes()[nodes], words=[each.name for each in labelled.owners])

    def objects(column: str) -> Array | None:
        if column == "keeper":
            keepers = keeper_nodes(heap, nodes, library_test())
            return np.where(keepers < 0, NULL, keepers)
        return nodes if column == "_address" else None

    return SqlTable(heap, TABLES["ownership"].split(), len(nodes), objects, {"owner": owner})


def thread_sizes(heap: HeapStages) -> SqlTable:
    columns: Columns = {
        "thread": (JavaObject, lambda row: row.object and row.object.address),
        "thread_name": (str, lambda row: row.thread and row.thread.name),
        "retained": (int, lambda row: row.retained.bytes),
        "in_frames": (int, lambda row: row.in_frames),
        "in_thread_locals": (int, lambda row: row.in_thread_locals),
    }
    return listing(heap, list(views_of(heap).threads().of_threads()), columns)


def frame_sizes(heap: HeapStages) -> SqlTable:
    rows, left_out = views_of(heap).threads().of_frames()
    columns: Columns = {
        "thread": (JavaObject, lambda row: row.thread.object),
        "thread_name": (str, lambda row: row.thread.name),
        "depth": (int, lambda row: row.depth),
        "class": (str, lambda row: row.frame and row.frame.method.class_name),
        "method": (str, lambda row: row.frame and row.frame.method.name),
        "retained": (int, lambda row: row.retained),
        "largest": (JavaObject, lambda row: row.largest.address),
    }
    table = listing(heap, rows, columns)
    if left_out:
        table.remarks.append(f"The table frame_sizes lacks the {left_out:,} threads whose frames keep least.")
    return table


def thread_locals(heap: HeapStages) -> SqlTable:
    memory = views_of(heap).threads()
    places, entries, keys, values = memory.entries
    nodes = {"thread": memory.objects[places], "key": keys, "value": values}
    nodes = {name: np.where(column < 0, NULL, column) for name, column in nodes.items()}
    vectors = {
        "thread_name": lambda: Vector.of(str, [(each := memory.threads[at]) and each.name for at in places.tolist()]),
        "field": lambda: Vector(memory.name_of_entries, keys >= 0, words=[name.field or "" for name in memory.names]),
        "stale": lambda: Vector(keys < 0),
        "retained": lambda: Vector(heap.dominators().bytes_of(entries)),
    }
    return SqlTable(heap, TABLES["thread_locals"].split(), len(entries), nodes.get, vectors)
