"""The column that a path of fields gives, from each of many objects."""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.field_paths import Key, Step, boxed_value, declared, follow
from ddrshell.analysis.heap.fields import NULL, REFERENCE, Column, columns
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.heap.strings import PIECE, is_string
from ddrshell.analysis.sql.names import FACTS, path_text
from ddrshell.analysis.sql.texts import TextColumn, has_text
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.errors import ShellError
from ddrshell.javalib.values import BOXES
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import FORMATS
from ddrshell.text import counted

STRING = "Ljava/lang/String;"
BOXED = {"Boolean": "Z", "Byte": "B", "Character": "C", "Short": "S", "Integer": "I", "Long": "J"}
BOXED |= {"Float": "F", "Double": "D"}
FIELDS_LIKE_FACTS: dict[str, Step] = {f"{fact}:2": fact for fact in FACTS}
UNBOXED = {f"Ljava/lang/{name};": signature for name, signature in BOXED.items()}


class ObjectColumn:
    """`nodes` has NULL for a row with no object. With `asked`, the path starts with a field of that class."""

    def __init__(self, heap: Heap, nodes: Array, path: Sequence[Step], asked: JavaClass | None) -> None:
        self._heap, self._index, self._nodes, self._asked = heap, heap.index(), nodes, asked
        self._addresses = self._index.addresses  # They are listed here, and not by several threads at once.
        self._name = path_text(path)
        self._fact = path[-1] if path[-1] in FACTS and not (asked and len(path) == 1) else None
        self._steps = [FIELDS_LIKE_FACTS.get(str(step), step) for step in (path[:-1] if self._fact else path)]
        self._targets = nodes
        self._primitives: dict[str, tuple[Array, Array]] = {}  # by signature: the values, and which rows have one
        self._lost: list[Array] = []
        self._lock = Lock()

    def vector(self, remarks: list[str]) -> Vector:
        signature = self._declared() if self._steps else None
        if self._steps:
            self._targets = scratch.zeros(len(self._nodes), np.int32)
            self._each("Reading fields", self._follow)
        found = self._of_fact() if self._fact else self._as(signature)
        self._report(remarks)
        return found

    def dominators(self, remarks: list[str]) -> Array:
        """The nodes of a path that ends in _dominator."""
        self.vector(remarks)
        return self._targets

    def _declared(self) -> str | None:
        """The one type that the path is declared to end in. None if only its values can tell."""
        layout, last = self._index.layout, self._steps[-1]
        start = {*self._classes_of(self._nodes), *filter(None, [self._asked])}
        if not start:
            return None
        signatures = declared(self._steps, layout.vm, self._asked, start, layout.classes.values()).signatures
        if len(signatures) > 1:
            return None
        (signature,) = signatures
        if signature in FORMATS and self._fact not in (None, "_text"):
            raise ShellError(f"{path_text(self._steps)} is a primitive, so it has no {self._fact}")
        is_told = next(iter(start)).is_declared and not (isinstance(last, Key) and signature == "Ljava/lang/Object;")
        return signature if is_told or signature in FORMATS else None

    def _follow(self, part: slice) -> None:
        self._targets[part] = NULL
        lost: list[Array] = []
        for column in follow(self._index, self._nodes[part].astype(np.intp), self._steps, self._asked, lost):
            if column.signature == REFERENCE:
                self._targets[part][column.positions] = column.values
                lost.append(column.positions[column.values == c.BROKEN])
            else:
                self._put(column, column.positions + part.start)
        self._lost += [positions + part.start for positions in lost]

    def _as(self, signature: str | None) -> Vector:
        classes = self._classes_of(self._targets) if signature is None and self._steps else []
        if signature in UNBOXED or (classes and all(found.name in BOXES for found in classes)):
            self._each("Reading boxes", self._unbox)
            signature, classes = UNBOXED.get(signature or ""), []
        if signature == STRING or (classes and (self._primitives or all(map(is_string, classes)))):
            return self._text()
        if classes or (signature and signature not in FORMATS):
            return self._of_addresses()
        signatures = {*self._primitives, *filter(None, [signature])}
        if "C" in signatures or ("Z" in signatures and len(signatures) > 1):
            return self._text()
        return self._numbers(signatures) if signatures else Vector(None)

    def _numbers(self, signatures: set[str]) -> Vector:
        if len(signatures) == len(self._primitives) == 1:
            return Vector(*next(iter(self._primitives.values())))
        kind = np.result_type(*(FORMATS[signature] for signature in signatures))
        values, present = scratch.zeros(len(self._nodes), kind), scratch.zeros(len(self._nodes), np.bool_)
        for theirs, rows in self._primitives.values():
            np.copyto(values, theirs, where=rows)
            present |= rows
        return Vector(values, present)

    def _of_fact(self) -> Vector:
        index, heap = self._index, self._heap
        match self._fact:
            case "_address":
                return self._of_addresses()
            case "_size":
                return self._by_node(np.int64, lambda nodes: index.sizes[nodes].astype(np.int64) << c.SIZE_SHIFT)
            case "_class":
                names = ["(unreadable)", *(found.name for found in index.layout.classes.values())]
                return self._by_node(np.int32, index.rows.take)._replace(words=names)
            case "_live":
                return self._by_node(np.bool_, heap.reach().live)
            case "_retained":
                tree = heap.dominators()
                return self._by_node(np.int64, lambda nodes: tree.bytes_of(nodes) * (tree.numbers[nodes] != 0))
            case "_dominator":
                tree = heap.dominators()
                nodes = self._targets
                self._targets = np.where(nodes >= 0, tree.order[tree.above[tree.numbers[nodes.clip(0)]]], NULL)
                return self._of_addresses()
        return self._text()

    def _of_addresses(self) -> Vector:
        classes = self._classes_of(self._targets)
        valued = (found for found in classes if found.name in BOXES or (has_text(found) and not found.is_array))
        target_class = next((found.name for found in valued), None)
        return self._by_node(ADDRESS, self._addresses.take)._replace(target_class=target_class)

    def _by_node(self, kind: type, value_of: Callable[[Array], Array]) -> Vector:
        values, present = scratch.zeros(len(self._nodes), kind), scratch.zeros(len(self._nodes), np.bool_)

        def fill(part: slice) -> None:
            present[part] = here = self._targets[part] >= 0
            values[part][here] = value_of(self._targets[part][here].astype(np.intp))

        self._each("Filling a column", fill)
        return Vector(values, present)

    def _text(self) -> Vector:
        column = TextColumn(self._index, len(self._nodes))

        def fill(part: slice) -> None:
            self._lost.append(column.add_objects(*self._objects_in(part)))
            for signature, (values, present) in self._primitives.items():
                rows = np.flatnonzero(present[part]) + part.start
                column.add_primitives(rows, signature, values[rows])

        self._each("Reading texts", fill)
        return column.vector()

    def _unbox(self, part: slice) -> None:
        rows, nodes = self._objects_in(part)
        for column in columns(self._index, nodes, boxed_value):
            self._put(column, rows[column.positions])

    def _objects_in(self, part: slice) -> tuple[Array, Array]:
        rows = np.flatnonzero(self._targets[part] >= 0) + part.start
        return rows, self._targets[rows].astype(np.intp)

    def _put(self, column: Column, rows: Array) -> None:
        with self._lock:
            if column.signature not in self._primitives:
                count, kind = len(self._nodes), FORMATS[column.signature]
                self._primitives[column.signature] = scratch.zeros(count, kind), scratch.zeros(count, np.bool_)
        values, present = self._primitives[column.signature]
        values[rows], present[rows] = column.values, True

    def _classes_of(self, nodes: Array) -> list[JavaClass]:
        layout = self._index.layout
        seen = np.zeros(len(layout.classes) + 1, np.bool_)
        for first, stop in pieces(len(nodes)):
            seen[self._index.rows.take(nodes[first:stop].compress(nodes[first:stop] >= 0))] = True
        return [layout.classes[row] for row in np.flatnonzero(seen).tolist() if row]

    def _each(self, title: str, work: Callable[[slice], None]) -> None:
        def run(piece: tuple[int, int], control: Array) -> None:
            work(slice(*piece))
            control[DONE] += piece[1] - piece[0]

        in_parallel(title, len(self._nodes), run, pieces(len(self._nodes), PIECE))

    def _report(self, remarks: list[str]) -> None:
        """Garbage may refer to what is gone, and a heap dump may leave objects out. Anything else is damage."""
        holders = self._nodes[np.concatenate([np.zeros(0, np.intp), *self._lost])]
        if not len(holders):
            return
        live = holders[self._heap.reach().live(holders)]
        what = f"{self._name} is NULL in {counted(len(holders), 'row')} where it cannot be read"
        if len(live) and not self._index.layout.shape.omits_objects:
            address = self._index.address(live[0])
            self._heap.problems.report(f"{what}, as from the object at {address:#x}", address)
        else:
            remarks.append(f"{what}: {'the dump lacks its object' if len(live) else 'garbage refers to what is gone'}.")
