"""One table of C types, whichever VM described them, and a view of a structure in memory."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import chain
from ddrshell.target.memory import Memory

MAX_INHERITANCE = 32
MAX_SIZE = 1 << 24
QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|class|union|enum)\b")
# Code shifts, divides and counts by these constants, so a damaged table must not give just any number.
SHIFT = re.compile(r"(?i)^(?!J9VMCONSTANTPOOL).*shift$|^_ff_|TAG_SIZE$|OffsetBits$|PER_DESCRIPTION$|RECURSION_OFFSET$")
COUNT = re.compile(r"ALIGNMENT$|POOL_SIZE$|^field_slots$|PER_U32$|^_BLOCKSIZE$|^block_size_in_oops$")


class Field(NamedTuple):
    name: str
    type: str  # as the VM spells it
    offset: int  # the address, for a static field
    owner: str
    static: bool = False
    first_bit: int = 0
    bits: int = 0  # 0 unless it is a bit field


class CType(NamedTuple):
    name: str
    parent: str | None
    size: int
    fields: dict[str, Field]
    constants: dict[str, int]


class Scalar(NamedTuple):
    size: int
    signed: bool = False


class Constants(dict[str, int]):
    """The constants of one scope. Asking for one that is missing or impossible is an error that a user can read."""

    def __init__(self, source: str, scope: str, values: dict[str, int]) -> None:
        super().__init__(values)
        self._source, self._scope = source, scope
        self._checked: dict[str, int] = {}

    def __getitem__(self, name: str) -> int:
        if name not in self._checked:
            value = self.get(name)
            if value is None:
                raise MissingLayout(f"{self._source} has no constant {self._scope}::{name}")
            if (SHIFT.search(name) and not 0 <= value <= 64) or (COUNT.search(name) and not 0 < value <= 1 << 16):
                raise Damaged(f"{self._source} says that {self._scope}::{name} is {value:,}, which it cannot be")
            self._checked[name] = value
        return self._checked[name]


class Types(ABC):
    """A table of C types. Where a method takes several names, they are one thing's in different releases."""

    source: str  # "the DDR blob" or "vmStructs", for messages

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._fields: dict[str, dict[str, Field]] = {}
        self.scalar, self.reader, self.constants = cache(self._scalar), cache(self._reader), cache(self._constants)

    @abstractmethod
    def names(self) -> Iterable[str]: ...

    @abstractmethod
    def find(self, name: str) -> CType | None: ...

    @abstractmethod
    def _scalar(self, spelling: str) -> Scalar | None:
        """Return how to read a number or pointer of this type; None for a structure or an array."""

    @abstractmethod
    def target(self, spelling: str) -> str:
        """Return the name of the type that a field of this type points to or embeds."""

    def __getitem__(self, name: str) -> CType:
        if ctype := self.find(name):
            return ctype
        raise MissingLayout(f"{self.source} has no type {name}")

    def lineage(self, name: str) -> Iterator[CType]:
        """Yield the type, then its ancestors."""
        ctype = self.find(name)
        for _ in range(MAX_INHERITANCE):
            if ctype is None:
                return
            yield ctype
            ctype = self.find(ctype.parent) if ctype.parent else None

    def fields(self, name: str) -> dict[str, Field]:
        """Return a type's fields, the inherited ones first. There are none for an unknown type."""
        if name not in self._fields:
            ancestors = reversed(list(self.lineage(name)))
            self._fields[name] = {field.name: field for ctype in ancestors for field in ctype.fields.values()}
        return self._fields[name]

    def has(self, name: str, field: str | None = None) -> bool:
        return self.find(name) is not None if field is None else field in self.fields(name)

    def field(self, name: str, *fields: str) -> Field:
        known = self._fields.get(name) or self.fields(name)
        for field in fields:
            if field in known:
                return known[field]
        raise MissingLayout(f"{self.source} has no field {name}.{' or '.join(fields)}")

    def low_offset(self, name: str, field: str, size: int) -> int:
        """Return the offset of the lowest bytes of a field whose width differs between releases."""
        member, order = self.field(name, field), self.memory.order
        if not order.low_part(size):
            return member.offset
        scalar = self.scalar(member.type)
        return member.offset + order.low_part(size, scalar.size if scalar else self.size(member.type))

    def _reader(self, name: str, fields: str | tuple[str, ...]) -> Callable[[int], int]:
        """Return a function that reads this number or pointer, given the structure's address."""
        field = self.field(name, fields) if isinstance(fields, str) else self.field(name, *fields)
        scalar, (_, _, offset, _, static, first_bit, bits) = self.scalar(field.type), field
        if scalar is None:
            raise MissingLayout(f"{name}.{field.name} is a {field.type}, not a number or a pointer")
        if bits and self.memory.order.name == "big":  # There the first bit field has the highest bits.
            first_bit = 8 * scalar.size - first_bit - bits
        sized = getattr(self.memory, f"{'i' if scalar.signed else 'u'}{8 * scalar.size}", None)
        load: Callable[[int], int] = sized or partial(self.memory.integer, size=scalar.size, signed=scalar.signed)

        def read(address: int) -> int:
            if not (address or static):
                raise Damaged(f"the pointer to a {name} is null, so its {field.name} cannot be read", 0)
            value = load(offset if static else address + offset)
            return (value >> first_bit) & ((1 << bits) - 1) if bits else value

        return read

    def offset(self, name: str, *fields: str) -> int:
        """Return a field's offset, or a static field's address."""
        return self.field(name, *fields).offset

    def size(self, name: str) -> int:
        """Return the size of a type that has instances."""
        size = self[name].size
        if not 0 < size <= MAX_SIZE:
            raise Damaged(f"{self.source} says that a {name} has {size:,} bytes")
        return size

    def _constants(self, name: str) -> dict[str, int]:
        """Return the constants of a type or scope. There are none for an unknown one."""
        ctype = self.find(name)
        return Constants(self.source, name, ctype.constants if ctype else {})

    def enumerators(self, scope: str, prefix: str) -> dict[int, str]:
        """Return, by value, the rest of the name of each constant of a scope that starts with a prefix."""
        constants = self.constants(scope).items()
        return {value: name.removeprefix(prefix) for name, value in constants if name.startswith(prefix)}

    def constant(self, scope: str, *names: str) -> int:
        known = self.constants(scope)
        for name in names:
            if name in known:
                return known[name]
        raise MissingLayout(f"{self.source} has no constant {scope}::{' or '.join(names)}")

    def view(self, name: str, address: int = 0) -> "Struct":
        """Return the structure at an address. Static fields need no address."""
        return Struct(self, name, address)


class Struct:
    """`view["field"]` reads a number or a pointer; `view.follow("field")` gives the structure behind it."""

    __slots__ = ("address", "type", "types")

    def __init__(self, types: Types, name: str, address: int) -> None:
        self.types, self.type, self.address = types, name, address

    def __repr__(self) -> str:
        return f"<{self.type} at {self.address:#x}>"

    def __bool__(self) -> bool:
        return self.address != 0

    def has(self, field: str) -> bool:
        return self.types.has(self.type, field)

    def address_of(self, *fields: str) -> int:
        field = self.types.field(self.type, *fields)
        return field.offset if field.static else self.address + field.offset

    def __getitem__(self, names: str | tuple[str, ...]) -> int:
        return self.types.reader(self.type, names)(self.address)

    def low(self, field: str, size: int) -> int:
        """Return the lowest bytes of a field whose width differs between releases."""
        return self.types.memory.integer(self.address + self.types.low_offset(self.type, field, size), size)

    def follow(self, *names: str, as_type: str | None = None) -> "Struct":
        """Return the structure that a pointer field points to (false if null), or that the field embeds."""
        field = self.types.field(self.type, *names)
        pointer = "*" in field.type.rpartition(">")[2] and "[" not in field.type
        address = self[field.name] if pointer else self.address_of(field.name)
        return Struct(self.types, as_type or self.types.target(field.type), address)

    def cast(self, name: str) -> "Struct":
        return Struct(self.types, name, self.address)

    def linked(self, link: str, **bounds: Any) -> Iterator["Struct"]:
        """Yield this structure, unless it is null, and those that follow it in a list. `bounds` are `chain`'s."""
        view = partial(Struct, self.types, self.type)
        return map(view, chain(self.address, lambda node: view(node)[link], **bounds))

    def array(self, count: int) -> Iterator["Struct"]:
        """Yield the elements of the array that starts with this structure."""
        size = self.types.size(self.type)
        return (Struct(self.types, self.type, self.address + index * size) for index in range(count))

    def text(self, *names: str) -> str | None:
        """Return the C string behind a `char *` field; None if the pointer is null."""
        pointer = self[names]
        return self.types.memory.c_string(pointer) if pointer else None
