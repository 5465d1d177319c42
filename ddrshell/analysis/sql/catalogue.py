"""Finds the table that a name stands for, in the open dump or an attached one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import get_args

import numpy as np

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.totals import Grouping
from ddrshell.analysis.sql import collections, listings, sizes
from ddrshell.analysis.sql.names import EXACT, TABLES, classes_for
from ddrshell.analysis.sql.references import refs
from ddrshell.analysis.sql.tables import ClassTable, SqlTable
from ddrshell.analysis.sql.waste import waste
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import ShellError, suggestion

OPEN_DUMP = ""


def _objects(heap: HeapStages) -> SqlTable:
    nodes = np.arange(heap.index().count, dtype=np.int32)
    table = SqlTable(heap, TABLES["objects"].split(), len(nodes), {"_address": nodes}.get)
    table.has_garbage = True
    return table


MAKERS: Mapping[str, Callable[[HeapStages], SqlTable]] = {
    "objects": _objects,
    "refs": refs,
    "collections": collections.collections,
    "entries": collections.entries,
    "waste": waste,
    "classes": listings.classes,
    "loaders": listings.loaders,
    "threads": listings.threads,
    "frames": listings.frames,
    "locks": listings.locks,
    "native_blocks": listings.native_blocks,
    **{f"{by}_sizes": partial(sizes.group_sizes, by) for by in get_args(Grouping)},
    "owners": sizes.owners,
    "owner_paths": sizes.owner_paths,
    "ownership": sizes.ownership,
    "thread_sizes": sizes.thread_sizes,
    "frame_sizes": sizes.frame_sizes,
    "thread_locals": sizes.thread_locals,
}


def table_named(dumps: Mapping[str, HeapStages], parts: Sequence[str]) -> SqlTable:
    """Return the table for `[DUMP.][exact.]NAME`, where a class's name may also be in parts."""
    prefix = parts[0].lower() if len(parts) > 1 and parts[0].lower() in dumps else OPEN_DUMP
    heap, parts = dumps[prefix], parts[bool(prefix) :]
    exact = len(parts) > 1 and parts[0].lower() == EXACT
    name = ".".join(parts[exact:])
    may_be_class = name not in MAKERS and heap.vm.has(Service.CLASSES)  # A class may be named `Threads`.
    if not exact and name.lower() in MAKERS and not (may_be_class and heap.vm.classes.named(name)):
        return MAKERS[name.lower()](heap)
    if classes := classes_for(heap.vm, name):
        return ClassTable(heap, classes, exact)
    known = heap.vm.classes.by_name()
    hint = suggestion(name, [*MAKERS, *known]) or suggestion(name, {each.rpartition(".")[2] for each in known})
    hint = hint or ("; '!attach' names a second dump" if len(parts) == 2 else "; '!sql' alone lists the tables")
    where = f" in {prefix}" if prefix else ""
    raise ShellError(f"no table or loaded class is named {name}{where}{heap.problems.among('classes')}{hint}")
