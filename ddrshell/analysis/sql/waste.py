"""The table `waste`: a row for each object that `!waste` counts."""

import numpy as np

from ddrshell.analysis.heap.fields import NULL
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.waste.kinds import KINDS
from ddrshell.analysis.heap.waste.live_heap import NONE
from ddrshell.analysis.heap.waste.survey import Waste
from ddrshell.analysis.sql.names import TABLES
from ddrshell.analysis.sql.tables import SqlTable
from ddrshell.analysis.sql.vectors import Vector


def waste(heap: HeapStages) -> SqlTable:
    rows, holders, gaps = Waste(heap).findings()
    objects = {"_address": rows.nodes, "original": np.where(rows.originals == NONE, NULL, rows.originals)}
    others = {
        "kind": lambda: Vector(rows.kinds.astype(np.int32), words=KINDS),
        "holder": lambda: Vector(rows.holders, words=holders),
        "saves": lambda: Vector(rows.saves),
        "members": lambda: Vector(rows.members, rows.members != NONE),
        "slots": lambda: Vector(rows.slots, rows.slots != NONE),
    }
    table = SqlTable(heap, TABLES["waste"].split(), len(rows.nodes), objects.get, others)
    table.remarks += gaps
    return table
