"""The column that a path of fields gives, from each of many objects."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock

import numpy as np

from ddrshell.analysis.heap.field_paths import Gaps, MemberKey, Step, boxed_value, declared, follow
from ddrshell.analysis.heap.fields import NULL, REFERENCE, Column, columns
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strings import PIECE, is_string
from ddrshell.analysis.sql import values as typed
from ddrshell.analysis.sql.names import BUILT_INS, NUMBER, VALUE, VALUES, path_text
from ddrshell.analysis.sql.origins import Kind, Origin
from ddrshell.analysis.sql.texts import TextColumn, has_text
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.javalib.values import BOXES
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import FORMATS
from ddrshell.model.roots import NO_ROOTS
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import counted

STRING = "Ljava/lang/String;"
BOXED = {"Z": "Boolean", "B": "Byte", "C": "Character", "S": "Short", "I": "Integer"}
BOXED |= {"J": "Long", "F": "Float", "D": "Double"}
RENAMED_FIELDS: dict[str, Step] = {f"{name}:2": name for name in (*BUILT_INS, *VALUES)}
NUMERIC = "BSIJFD"
UNKNOWN = "is unknown, and so NULL, in"
EXACT_IN_DOUBLE = 1 << 53
SORT_AS_TEXT = ("java.time.LocalDate", "java.time.LocalTime", "java.time.LocalDateTime")  # in the years 0 to 9999
UNBOXED = {f"Ljava/lang/{name};": signature for signature, name in BOXED.items()}


class ObjectColumn:
    """The values at the end of one path, from each of `nodes`, which has NULL for a row with no object.

    With `asked`, the path starts with a field of that class.
    """

    def __init__(
        self, heap: HeapStages, name: str, nodes: Array, path: Sequence[Step], asked: JavaClass | None
    ) -> None:
        self._heap, self._index, self._nodes, self._asked = heap, heap.index(), nodes, asked
        self._addresses = self._index.addresses  # They are listed here, and not by several threads at once.
        self._name = name
        self._built_in = path[-1] if path[-1] in (*BUILT_INS, *VALUES) and not (asked and len(path) == 1) else None
        fields = path[:-1] if self._built_in else path
        self._steps = [RENAMED_FIELDS.get(str(step), step) for step in fields]
        self._targets = nodes
        self._primitives: dict[str, tuple[Array, Array]] = {}  # by signature: the values, and which rows have one
        self._gaps = Gaps()
        self._lock = Lock()

    def vector(self, remarks: list[str]) -> Vector:
        """Decode the column. `remarks` gets a sentence for each reason why some rows are NULL but not null."""
        signature = self._reach_targets()
        if self._built_in in VALUES and self._names_a_field(str(self._built_in)):
            self._steps, self._built_in = [*self._steps, str(self._built_in)], None
            self._gaps, self._primitives = Gaps(), {}
            signature = self._reach_targets()
        vector = self._built_in_vector() if self._built_in else self._of_signature(signature)
        if self._built_in in ("_live", "_retained", "_dominator") and not self._heap.vm.has(Service.ROOTS):
            remarks.append(NO_ROOTS)
        self._report_unreadable(remarks)
        self._report_unanswered(remarks)
        if vector.infinite:
            remarks.append(
                f"{self._name} is infinity or -infinity in {self._share(vector.infinite)}, whose times lie beyond the "
                "range of SQL's type; ._text has them."
            )
        return vector

    def _reach_targets(self) -> str | None:
        """Follow the path. Return the one type that it is declared to end in, if there is one."""
        if not self._steps:
            self._gaps.unreadable.append(np.flatnonzero(self._nodes == c.BROKEN))
            return None
        signature = self._declared()
        self._targets = scratch.zeros(len(self._nodes), np.int32)
        self._in_parallel("Reading fields", self._follow_path)
        return signature

    def _names_a_field(self, name: str) -> bool:
        """Return whether `_value` or its like is a field of the targets, as in Jetty, and none has such a value."""
        classes = self._classes_of(self._targets)
        families = self._families(classes)
        has_value = bool(families) if name == VALUE else name in families
        return not has_value and any(java_class.instance_field(name) for java_class in classes)

    def dominators(self, remarks: list[str]) -> Array:
        """Return the nodes at the end of a path that ends in _dominator."""
        self.vector(remarks)
        return self._targets

    def _declared(self) -> str | None:
        """Return the one type that the path is declared to end in, or None if only its values can tell."""
        layout, last = self._index.layout, self._steps[-1]
        start = {*self._classes_of(self._nodes), *filter(None, [self._asked])}
        if not start:
            return None
        signatures = declared(self._steps, layout.vm, self._asked, start, layout.classes.values()).signatures
        if len(signatures) > 1:
            return None
        (signature,) = signatures
        if signature in FORMATS and self._built_in not in (None, "_text", VALUE, NUMBER):
            raise ShellError(f"{path_text(self._steps)} is a primitive, so it has no {self._built_in}")
        is_declared = layout.vm.has(Service.DECLARATIONS) and not (
            isinstance(last, MemberKey) and signature == "Ljava/lang/Object;"
        )
        return signature if is_declared or signature in FORMATS else None

    def _follow_path(self, part: slice) -> None:
        self._targets[part] = NULL
        gaps = Gaps()
        for column in follow(self._index, self._nodes[part].astype(np.intp), self._steps, self._asked, gaps):
            if column.signature == REFERENCE:
                self._targets[part][column.positions] = column.values
                gaps.unreadable.append(column.positions[column.values == c.BROKEN])
            else:
                self._store_primitives(column, column.positions + part.start)
        with self._lock:
            self._gaps.unreadable += [positions + part.start for positions in gaps.unreadable]
            self._gaps.unanswered += [positions + part.start for positions in gaps.unanswered]
            self._gaps.reasons += gaps.reasons

    def _of_signature(self, signature: str | None) -> Vector:
        """Return the column in the type that suits a declared signature, or its values if there is none."""
        classes = self._classes_of(self._targets) if signature is None and self._steps else []
        if signature in UNBOXED or (classes and all(java_class.name in BOXES for java_class in classes)):
            self._in_parallel("Reading boxes", self._unbox)
            signature, classes = UNBOXED.get(signature or ""), []
        if signature == STRING or (classes and (self._primitives or all(map(is_string, classes)))):
            return self._text_vector()
        if classes or (signature and signature not in FORMATS):
            return self._address_vector()
        signatures = {*self._primitives, *filter(None, [signature])}
        if "C" in signatures or ("Z" in signatures and len(signatures) > 1) or self._would_round():
            return self._text_vector()
        return self._number_vector(signatures) if signatures else Vector(None)

    def _would_round(self) -> bool:
        """Return whether there are floats, and longs that a double cannot hold."""
        if "J" not in self._primitives or not {"F", "D"} & self._primitives.keys():
            return False
        longs = self._primitives["J"][0]
        return bool(longs.max() > EXACT_IN_DOUBLE or longs.min() < -EXACT_IN_DOUBLE)

    def _number_vector(self, signatures: set[str]) -> Vector:
        if len(signatures) == len(self._primitives) == 1:
            return Vector(*next(iter(self._primitives.values())))
        kind = np.result_type(*(FORMATS[signature] for signature in signatures))
        values, present = scratch.zeros(len(self._nodes), kind), scratch.zeros(len(self._nodes), np.bool_)
        for theirs, rows in self._primitives.values():
            np.copyto(values, theirs, where=rows)
            present |= rows
        return Vector(values, present)

    def _built_in_vector(self) -> Vector:
        index, heap = self._index, self._heap
        match self._built_in:
            case "_address":
                return self._address_vector()
            case "_size":
                return self._by_node(np.int64, lambda nodes: index.sizes[nodes].astype(np.int64) << c.SIZE_SHIFT)
            case "_class":
                names = ["(unreadable)", *(java_class.name for java_class in index.layout.classes.values())]
                return self._by_node(np.int32, index.rows.take)._replace(words=names)
            case "_live":
                return self._by_node(np.bool_, heap.reach().live)
            case "_retained":
                return self._by_node(np.int64, heap.dominators().bytes_of)
            case "_dominator":
                tree = heap.dominators()
                nodes = self._targets
                self._targets = np.where(nodes >= 0, tree.above[nodes.clip(0)], NULL)
                return self._address_vector()
            case "_text":
                return self._text_vector()
        return self._value_vector()

    def _value_vector(self) -> Vector:
        classes = self._classes_of(self._targets)
        family = self._value_family(classes)
        if family is None:
            return (
                self._of_signature(None)
                if all(java_class.name in BOXES for java_class in classes)
                else self._text_vector()
            )
        if family == NUMBER:
            self._in_parallel("Reading boxes", self._unbox)
        self._primitives = {key: each for key, each in self._primitives.items() if family == NUMBER and key in NUMERIC}
        is_small = not any(
            typed.family_of(java_class) == family and java_class.name not in BOXES for java_class in classes
        )
        if self._primitives and is_small and not self._would_round():
            vector = self._number_vector(set(self._primitives))
        else:
            vector = typed.typed_vector(family, len(self._nodes), lambda: self._exact_values(family))
        self._add_valueless(vector, f"has no {family} that can be read")
        return vector

    def _value_family(self, classes: Sequence[JavaClass]) -> str | None:
        if self._built_in != VALUE:
            return str(self._built_in)
        if len(families := self._families(classes)) > 1:
            choices = " or ".join(self._name.removesuffix(VALUE) + family for family in families)
            raise ShellError(f"{self._name} has values of several types; write {choices}")
        return families[0] if families else None

    def _families(self, classes: Sequence[JavaClass]) -> list[str]:
        families = {*map(typed.family_of, classes), *(NUMBER for key in self._primitives if key in NUMERIC)}
        return [family for family in VALUES if family in families]

    def _exact_values(self, family: str) -> Iterator[typed.Exact]:
        with progress("Reading values", len(self._nodes)) as show:
            for first, stop in pieces(len(self._nodes), PIECE):
                yield from typed.of_objects(self._index, *self._objects_in(slice(first, stop)), family)
                for values, present in self._primitives.values():
                    rows = np.flatnonzero(present[first:stop]) + first
                    yield typed.of_primitives(rows, values[rows])
                show(stop)

    def _add_valueless(self, vector: Vector, lacks: str) -> None:
        """Record the rows that have an object, and yet are NULL."""
        assert vector.present is not None
        rows = np.setdiff1d(
            np.flatnonzero((self._targets >= 0) & ~vector.present), _concatenated(self._gaps.unreadable)
        )
        self._gaps.add_unanswered(self._index, rows, self._targets[rows], lacks)

    def _value_path(self, classes: Sequence[JavaClass]) -> str:
        """Return the step that leads from such objects to their values, or nothing."""
        if families := self._families(classes):
            return VALUE if len(families) == 1 else families[0]
        if any(java_class.name in BOXES for java_class in classes):
            return VALUE
        return "_text" if any(has_text(java_class) and not java_class.is_array for java_class in classes) else ""

    def _address_vector(self) -> Vector:
        classes = self._classes_of(self._targets)
        step = self._value_path(classes)
        example = next((java_class.name for java_class in classes if self._value_path([java_class]) == step), "")
        example = next((java_class.name for java_class in classes if typed.family_of(java_class)), example)
        origin = Origin(Kind.ADDRESS, example=example, value_path=step)
        return self._by_node(ADDRESS, self._addresses.take)._replace(origin=origin)

    def _by_node(self, kind: type, value_of: Callable[[Array], Array]) -> Vector:
        """Return a column that has `value_of` each row's target, and NULL where there is none."""
        values, present = scratch.zeros(len(self._nodes), kind), scratch.zeros(len(self._nodes), np.bool_)

        def fill(part: slice) -> None:
            present[part] = here = self._targets[part] >= 0
            values[part][here] = value_of(self._targets[part][here].astype(np.intp))

        self._in_parallel("Filling a column", fill)
        return Vector(values, present)

    def _text_vector(self) -> Vector:
        column = TextColumn(self._index, len(self._nodes))

        def fill(part: slice) -> None:
            self._gaps.unreadable.append(column.add_objects(*self._objects_in(part)))
            for signature, (values, present) in self._primitives.items():
                rows = np.flatnonzero(present[part]) + part.start
                column.add_primitives(rows, signature, values[rows])

        self._in_parallel("Reading texts", fill)
        vector = column.vector()
        self._add_valueless(vector, "has no text")
        return vector._replace(origin=self._text_origin(vector))

    def _text_origin(self, vector: Vector) -> Origin | None:
        """Return a mark for the column if some of its texts would sort otherwise than their values."""
        classes = [
            java_class
            for java_class in self._classes_of(self._targets)
            if has_text(java_class) or java_class.name in BOXES
        ]
        valued = [java_class for java_class in classes if typed.family_of(java_class)]
        if not self._families(valued):
            return None
        if len(classes) == 1 and classes[0].name in SORT_AS_TEXT and not _has_signs(vector):
            return None
        example = valued[0].name if valued else "number"
        return Origin(Kind.TEXT, example=example, value_path=self._value_path(valued), is_mixed=valued != classes)

    def _unbox(self, part: slice) -> None:
        rows, nodes = self._objects_in(part)
        for column in columns(self._index, nodes, boxed_value):
            self._store_primitives(column, rows[column.positions])

    def _objects_in(self, part: slice) -> tuple[Array, Array]:
        rows = np.flatnonzero(self._targets[part] >= 0) + part.start
        return rows, self._targets[rows].astype(np.intp)

    def _store_primitives(self, column: Column, rows: Array) -> None:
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

    def _in_parallel(self, title: str, work: Callable[[slice], None]) -> None:
        def run(piece: tuple[int, int], control: Array) -> None:
            work(slice(*piece))
            control[DONE] += piece[1] - piece[0]

        in_parallel(title, len(self._nodes), run, pieces(len(self._nodes), PIECE))

    def _share(self, rows: int) -> str:
        return f"{rows:,} of the table's {counted(len(self._nodes), 'row')}"

    def _report_unreadable(self, remarks: list[str]) -> None:
        """Report unreadable values as damage, unless garbage holds them or a heap dump left their objects out."""
        holders = self._nodes[_concatenated(self._gaps.unreadable)]
        if not len(holders):
            return
        what = f"{self._name} is NULL in {counted(len(holders), 'row')} where it cannot be read"
        valid = holders[holders >= 0]
        live = valid[self._heap.reach().live(valid)]
        if not len(live) and len(valid) == len(holders):
            remarks.append(f"{what}: garbage refers to what is gone.")
        elif self._index.layout.shape.omits_objects:
            remarks.append(f"{what}: the dump lacks its object.")
        elif len(live):
            address = self._index.address(live[0])
            self._heap.problems.report(f"{what}, as from the object at {address:#x}", address)
        else:
            self._heap.problems.report(f"{what}, as no object starts at its address", None)

    def _report_unanswered(self, remarks: list[str]) -> None:
        if rows := len(_concatenated(self._gaps.unanswered)):
            reasons = "; ".join(sorted(set(self._gaps.reasons))[:3])
            remarks.append(
                f"{self._name} {UNKNOWN} {self._share(rows)}, which a condition or a total skips: {reasons}."
            )


def _concatenated(positions: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.intp), *positions])


def _has_signs(texts: Vector) -> bool:
    """Return whether a text starts with + or -, as a year does before 0 and after 9999."""
    assert texts.values is not None and texts.text is not None
    return bool(np.isin(texts.text[texts.values[:-1][texts.present]], list(b"+-")).any())
