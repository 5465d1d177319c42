"""What a table is: rows that are known by their number, and columns that are decoded when they are named."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from ddrshell.analysis.heap.field_paths import Step, has_members
from ddrshell.analysis.heap.instances import Selection
from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.heap.strings import is_string
from ddrshell.analysis.sql.names import FACTS, VALUES, class_columns, field_columns, path_text
from ddrshell.analysis.sql.object_columns import ObjectColumn
from ddrshell.analysis.sql.texts import has_text
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.errors import ShellError


class Table(ABC):
    has_garbage = False

    def __init__(self, heap: Heap, columns: Sequence[str]) -> None:
        self.heap, self.columns = heap, columns  # those that `*` gives
        self.remarks: list[str] = []

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @abstractmethod
    def vector(self, column: str) -> Vector: ...

    @abstractmethod
    def nodes(self, column: str) -> Array | None:
        """The objects that a column refers to; None if it has other values."""

    def column_named(self, name: str) -> str | None:
        known = [*self.columns, *((*FACTS, *VALUES) if FACTS[0] in self.columns else ())]
        return name if name in known else next((each for each in known if each.lower() == name.lower()), None)

    def derives(self, name: str) -> bool:
        """Return whether a column is only worked out from the object, so that another table's of that name wins."""
        return name.lower() in (*VALUES, "size") and name.lower() not in map(str.lower, self.columns)

    def is_reference(self, path: Sequence[Step]) -> bool:
        """Return whether an address in this column stands for an object, and was not asked for as an address."""
        return path[-1] not in FACTS and (len(path) > 1 or path[0] in ("key", "value"))

    def texts(self) -> dict[str, list[Step]]:
        """The columns that an export adds, since no path can be followed in its files."""
        return {f"{name}_text": [name, "_text"] for name in ("key", "value") if name in self.columns}

    def read(self, path: Sequence[Step]) -> Vector:
        """The path starts with a column."""
        column, rest = str(path[0]), path[1:]
        if column in (*FACTS[1:], *VALUES):
            column, rest = FACTS[0], path
        if not rest:
            return self.vector(column)
        if (nodes := self.nodes(column)) is None:
            raise ShellError(f"the column {column} holds no objects, so no path can start at it")
        return self.along(path_text(path), nodes, rest)

    def along(self, name: str, nodes: Array, path: Sequence[Step], asked: JavaClass | None = None) -> Vector:
        """Return the column that a path gives from these objects. `name` is for messages."""
        while "_dominator" in path[bool(asked) : -1]:
            taken = path.index("_dominator", bool(asked)) + 1
            nodes = ObjectColumn(self.heap, name, nodes, path[:taken], asked).dominators(self.remarks)
            path, asked = path[taken:], None
        return ObjectColumn(self.heap, name, nodes, path, asked).vector(self.remarks)


class NodeTable(Table):
    """Its columns of objects are arrays of nodes."""

    def __init__(
        self,
        heap: Heap,
        columns: Sequence[str],
        objects: Mapping[str, Array],
        others: Mapping[str, Callable[[], Vector]] = {},
    ) -> None:
        super().__init__(heap, columns)
        self._objects, self._others = objects, others

    @property
    def rows(self) -> int:
        return len(next(iter(self._objects.values())))

    def vector(self, column: str) -> Vector:
        if column in self._others:
            return self._others[column]()
        return self.along(column, self._objects[column], [FACTS[0]])

    def nodes(self, column: str) -> Array | None:
        return self._objects.get(column)


class ClassTable(Table):
    """`classes` have one name. The first gives the columns."""

    has_garbage = True

    def __init__(self, heap: Heap, classes: Sequence[JavaClass], exact: bool) -> None:
        super().__init__(heap, class_columns(classes[0]))
        self._classes, self._exact = classes, exact
        self._fields = field_columns(classes[0])

    @cached_property
    def _nodes(self) -> Array:
        nodes = Selection(self.heap.index(), self._classes, self._exact, {}).of_class()
        if not len(nodes) and not self._exact and any(found.may_be_interface for found in self._classes):
            name = self._classes[0].name
            self.remarks.append(f"If {name} is an interface, its objects are missed: the dump records no interfaces.")
        return nodes

    @property
    def rows(self) -> int:
        return len(self._nodes)

    def vector(self, column: str) -> Vector:
        return self.read([column])

    def nodes(self, column: str) -> Array:
        return self._nodes

    def column_named(self, name: str) -> str | None:
        if name in FACTS or name in self._fields:
            return name
        spelt_so = (column for column, field in self._fields.items() if field.name == name)
        if found := next(spelt_so, None) or super().column_named(name):
            return found
        return "size" if name.lower() == "size" and has_members(self._classes[0]) else None

    def is_reference(self, path: Sequence[Step]) -> bool:
        return path[-1] not in FACTS

    def texts(self) -> dict[str, list[Step]]:
        found: dict[str, list[Step]] = {"_class": ["_class"]}
        if has_text(self._classes[0]) and not self._classes[0].is_array:
            found["_text"] = ["_text"]
        for column, field in self._fields.items():
            types = self.heap.vm.classes.named(field.type_name) if field.is_reference else []
            is_unknown = field.is_reference and not field.declared_in.is_declared
            if is_unknown or any(has_text(each) and not each.is_array and not is_string(each) for each in types):
                found[f"{column}_text"] = [column, "_text"]
        return found

    def read(self, path: Sequence[Step]) -> Vector:
        if field := self._fields.get(str(path[0])):
            return self.along(path_text(path), self._nodes, [field.name, *path[1:]], field.declared_in)
        return self.along(path_text(path), self._nodes, path[1:] if path[0] == FACTS[0] and path[1:] else path)
