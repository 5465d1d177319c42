"""A C variable in the dump: a shape at an address. The structure printer and expressions both walk these."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ddrshell.layout import conventions
from ddrshell.layout.shapes import CShape, Shapes
from ddrshell.layout.types import Field
from ddrshell.plumbing.errors import Damaged, ShellError, suggestion
from ddrshell.target.memory import END

POINTERS = ("pointer", "relative")
IN_PLACE = ("struct", "array", "opaque")


@dataclass(frozen=True)
class Variable:
    shapes: Shapes
    shape: CShape
    address: int
    field: Field | None = None
    length: int | None = None  # of an array, where it is known

    def stored(self) -> int:
        """Return the number as it is in memory."""
        value = self.shapes.types.memory.integer(self.address, self.shape.size, self.shape.signed)
        if self.field and self.field.bits:
            sign = 1 << (self.field.bits - 1) if self.shape.signed else 0
            return (((value >> self.field.first_bit) & ((1 << self.field.bits) - 1)) ^ sign) - sign
        return value

    def value(self) -> bool | int | float:
        """Return a number; where a pointer leads; or the address of a structure or an array."""
        kind = self.shape.kind
        if kind in IN_PLACE:
            return self.address
        if kind == "float":
            data = self.shapes.types.memory.read(self.address, self.shape.size)
            return float(self.shapes.types.memory.order.layout("f" if len(data) == 4 else "d").unpack(data)[0])
        if kind in POINTERS:
            return self.pointer()
        stored = self.stored()
        return bool(stored) if kind == "bool" and stored in (0, 1) else stored

    def pointer(self) -> int:
        """Return where a pointer leads, without its tag bits."""
        stored = self.stored()
        if self.shape.kind == "relative":
            return (self.address + stored) % END if stored else 0
        owned = self.field and conventions.TAGGED.get(f"{self.field.owner}.{self.field.name}")
        return stored & -(owned or conventions.TAGGED.get(self.shape.name, 1))

    def target(self) -> "Variable":
        """Return what a pointer points to, or an array's first element. Anything else stands for itself."""
        if self.shape.inner is None:
            return self
        return Variable(self.shapes, self.shape.inner, self.address if self.shape.kind == "array" else self.pointer())

    def element(self, index: int) -> "Variable":
        first = self.target()
        if first is self or not first.shape.size:
            raise ShellError(f"a {self.shape.name} has no elements of a known size")
        if self.length is not None and not 0 <= index < self.length:
            raise ShellError(f"index {index} is outside the {self.length} elements at {self.address:#x}")
        if not first.address:
            raise ShellError(f"the {self.shape.name} at {self.address:#x} is null")
        return replace(first, address=(first.address + index * first.shape.size) % END)

    def fields(self) -> dict[str, Field]:
        return self.shapes.types.fields(self.shape.name) if self.shape.kind == "struct" else {}

    def members(self) -> Iterator["Variable"]:
        """Yield each type's fields by offset, the oldest ancestor's first; then the static ones."""
        lineage = list(self.shapes.types.lineage(self.shape.name))[::-1]
        for ctype in lineage:
            own = (field for field in ctype.fields.values() if not field.static)
            yield from map(self._member, sorted(own, key=lambda field: field.offset))
        yield from (self._member(field) for ctype in lineage for field in ctype.fields.values() if field.static)

    def member(self, name: str) -> "Variable":
        fields = self.fields()
        if first := fields.get(f"{name}[0]"):  # vmStructs gives an array as its first element.
            element = self._member(first)
            array = CShape("array", f"{element.shape.name}[]", inner=element.shape)
            return Variable(self.shapes, array, element.address, first, self._metaspace_length(first))
        if name not in fields:
            raise ShellError(f"{self.shape.name} has no field '{name}'{suggestion(name, fields)}")
        return self._member(fields[name])

    def _member(self, field: Field) -> "Variable":
        shape = self.shapes.of_field(field)
        address = field.offset if field.static else self.address + field.offset
        return Variable(self.shapes, shape, address, field, self._length(field, shape))

    def _length(self, field: Field, shape: CShape) -> int | None:
        """Return an array's length. The blob gives none, so it is taken to reach the next field, if there is one."""
        if shape.kind != "array" or shape.inner is None or not shape.inner.size or field.static:
            return None
        if field.owner.startswith("Array<"):
            return self._metaspace_length(field)
        later = [other.offset for other in self.fields().values() if other.offset > field.offset and not other.static]
        return (min(later, default=field.offset) - field.offset) // shape.inner.size or None

    def _metaspace_length(self, field: Field) -> int | None:
        """Return the length of an Array<T>, which is where that of an Array<int> is."""
        types = self.shapes.types
        if not field.owner.startswith("Array<") or not self.address:
            return None
        try:
            return max(types.view("Array<int>", self.address)["_length"], 0)
        except Damaged:
            return None  # Whoever reads an element meets the same fault.
