"""What a table is: rows that are known by their number, and columns that are decoded when they are named."""

from collections.abc import Callable, Mapping, Sequence

from ddrshell.analysis.heap.field_paths import Step, has_members
from ddrshell.analysis.heap.instances import Selection
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strings import is_string
from ddrshell.analysis.sql.names import BUILT_INS, VALUES, class_columns, field_columns, path_text
from ddrshell.analysis.sql.object_columns import ObjectColumn
from ddrshell.analysis.sql.texts import has_text
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import ShellError


class SqlTable:
    """A table of `rows` rows, whose `columns` are those that `*` gives.

    `nodes` returns the objects that a column refers to, or None if it has other values. `vectors` decode the columns,
    and one that is not among them has its objects' addresses.
    """

    has_garbage = False
    lacks_fields: str | None = None  # why a class's table has no column for its fields

    def __init__(
        self,
        heap: HeapStages,
        columns: Sequence[str],
        rows: int,
        nodes: Callable[[str], Array | None],
        vectors: Mapping[str, Callable[[], Vector]] = {},
    ) -> None:
        self.heap, self.columns, self.rows = heap, columns, rows
        self._nodes_of, self._vectors = nodes, vectors
        self.remarks: list[str] = []

    def column_named(self, name: str) -> str | None:
        known = [*self.columns, *((*BUILT_INS, *VALUES) if "_address" in self.columns else ())]
        return name if name in known else next((each for each in known if each.lower() == name.lower()), None)

    def derives(self, name: str) -> bool:
        """Return whether a column is only worked out from the object, so that another table's of that name wins."""
        return name.lower() in (*VALUES, "size") and name.lower() not in map(str.lower, self.columns)

    def is_reference(self, path: Sequence[Step]) -> bool:
        """Return whether an address in this column stands for an object, and was not asked for as an address."""
        return path[-1] not in BUILT_INS and (len(path) > 1 or path[0] in ("key", "value"))

    def texts(self) -> dict[str, list[Step]]:
        """Return the columns of text that an export adds, since no path can be followed in its files."""
        return {f"{name}_text": [name, "_text"] for name in ("key", "value") if name in self.columns}

    def read(self, path: Sequence[Step]) -> Vector:
        """Decode a column, or a path that starts at one."""
        column, rest = str(path[0]), path[1:]
        if column in (*BUILT_INS[1:], *VALUES):
            column, rest = "_address", path
        if not rest and column in self._vectors:
            return self._vectors[column]()
        if (nodes := self._nodes_of(column)) is None:
            raise ShellError(f"the column {column} holds no objects, so no path can start at it")
        return self.along(path_text(path), nodes, rest or ["_address"])

    def along(self, name: str, nodes: Array, path: Sequence[Step], asked: JavaClass | None = None) -> Vector:
        """Return the column that a path gives from these objects. `name` is for messages."""
        while "_dominator" in path[bool(asked) : -1]:
            taken = path.index("_dominator", bool(asked)) + 1
            nodes = ObjectColumn(self.heap, name, nodes, path[:taken], asked).dominators(self.remarks)
            path, asked = path[taken:], None
        return ObjectColumn(self.heap, name, nodes, path, asked).vector(self.remarks)


class ClassTable(SqlTable):
    """The objects of `classes`, which have one name. The first gives the columns."""

    has_garbage = True

    def __init__(self, heap: HeapStages, classes: Sequence[JavaClass], exact: bool) -> None:
        self._nodes = Selection(heap.index(), classes, exact, {}).of_class()
        self._classes, self._fields = classes, field_columns(classes[0])
        self.lacks_fields = heap.vm.missing(Service.FIELDS)
        super().__init__(heap, class_columns(classes[0]), len(self._nodes), lambda _: self._nodes)
        if not self.rows and not exact and any(java_class.may_be_interface for java_class in classes):
            name = classes[0].name
            self.remarks.append(f"If {name} is an interface, its objects are missed: the dump records no interfaces.")

    def column_named(self, name: str) -> str | None:
        if name in BUILT_INS or name in self._fields:
            return name
        spelt_so = (column for column, field in self._fields.items() if field.name == name)
        if column := next(spelt_so, None) or super().column_named(name):
            return column
        return "size" if name.lower() == "size" and has_members(self._classes[0]) else None

    def is_reference(self, path: Sequence[Step]) -> bool:
        return path[-1] not in BUILT_INS

    def texts(self) -> dict[str, list[Step]]:
        texts: dict[str, list[Step]] = {"_class": ["_class"]}
        if has_text(self._classes[0]) and not self._classes[0].is_array:
            texts["_text"] = ["_text"]
        for column, field in self._fields.items():
            types = self.heap.vm.classes.named(field.type_name) if field.is_reference else []
            is_unknown = field.is_reference and not self.heap.vm.has(Service.DECLARATIONS)
            if is_unknown or any(has_text(each) and not each.is_array and not is_string(each) for each in types):
                texts[f"{column}_text"] = [column, "_text"]
        return texts

    def read(self, path: Sequence[Step]) -> Vector:
        if field := self._fields.get(str(path[0])):
            return self.along(path_text(path), self._nodes, [field.name, *path[1:]], field.declared_in)
        return self.along(path_text(path), self._nodes, path[1:] if path[0] == "_address" and path[1:] else path)
