"""What the spelling of a C type means, and which type a user means by a word."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from ddrshell.layout import conventions
from ddrshell.layout.types import QUALIFIERS, Field, Types
from ddrshell.plumbing.errors import ShellError, suggestion
from ddrshell.target.memory import WORD

MAX_SPELLING = 200  # which bounds how deep pointers and arrays nest
Kind = Literal[
    "integer", "bool", "float", "pointer", "relative", "struct", "array", "opaque",
    "object", "compressed", "handle", "class",
]  # fmt: skip


class CShape(NamedTuple):
    kind: Kind
    name: str
    size: int = 0  # 0 if it is not known
    signed: bool = False
    inner: "CShape | None" = None  # what a pointer points to, or an array's element


def command_word(name: str) -> str:
    """Return a type's name as one lower-case word, such as heapblock__header or array_klass."""
    return re.sub(r"[<, ]+", "_", re.sub(r"[*>]", "", name.replace("::", "__"))).lower()


def bare(spelling: str) -> str:
    return re.sub(r"\s+(?=\*)", "", " ".join(QUALIFIERS.sub("", spelling).split()))


class Shapes:
    def __init__(self, types: Types, reference_size: int) -> None:
        self.types = types
        self._reference_size = reference_size

    @cached_property
    def by_word(self) -> dict[str, str]:
        """Return the types' names by command word, without the pointers and `unsigned int` that vmStructs lists."""
        names = (name for name in self.types.names() if "*" not in name.rpartition(">")[2] and " " not in name)
        return {command_word(name): name for name in names}

    def find(self, word: str) -> str | None:
        if word.endswith("*"):
            return None
        return word if word and self.types.has(word) else self.by_word.get(command_word(word))

    def require(self, word: str) -> str:
        name = self.find(word)
        if name is None:
            raise ShellError(f"{self.types.source} has no type {word}{suggestion(word, self.by_word.values())}")
        return name

    def structure(self, name: str) -> CShape:
        return CShape("struct", name, self.types[name].size)

    def of_field(self, field: Field) -> CShape:
        if f"{field.owner}.{field.name}" in conventions.HEADER_CLASSES:
            return CShape("class", bare(field.type), WORD)
        if field.name == "_data" and (template := re.fullmatch(r"Array<(.*)>", field.owner)):
            return self.of(f"{template[1]}[]")
        return self.of(field.type)

    def of(self, spelling: str) -> CShape:
        name = re.sub(r"(?<!:):\d+$", "", bare(spelling))
        if len(name) > MAX_SPELLING:
            return CShape("opaque", name)
        if array := re.fullmatch(r"(.*)\[\d*\]", name):
            return CShape("array", name, inner=self.of(array[1]))
        narrow_size = 4 if name in ("narrowOop", "narrowKlass") else self._reference_size
        if held := conventions.OBJECTS.get(name):
            return CShape(held, name, narrow_size if held == "compressed" else WORD)  # type: ignore[arg-type]
        if name in conventions.HEADER_CLASSES:
            return CShape("class", name, narrow_size)
        if name in conventions.REFERENCE_SIZED:
            return CShape("integer", name, self._reference_size)
        if name.endswith("*") or name == "address":
            return CShape("pointer", name, WORD, inner=self.of(name[:-1] if name.endswith("*") else "void"))
        if relative := re.fullmatch(r"J9(W?)SRP(?:\((.*)\))?", name):
            return CShape("relative", name, WORD if relative[1] else 4, True, self.of(relative[2] or "void"))
        if scalar := self.types.scalar(spelling) or self.types.scalar(name):
            if name.removeprefix("j") in ("float", "double"):
                return CShape("float", name, *scalar)
            return CShape("bool" if name == "bool" else "integer", name, *scalar)
        known = self.types.find(conventions.SAME_LAYOUT.get(name) or self.types.target(name)) if name else None
        if known and self.types.fields(known.name):
            return self.structure(known.name)
        return CShape("opaque", name, known.size if known else 0)

    def constants_for(self, field: Field) -> tuple[dict[str, int], int]:
        """Return the names for a field's values, and which bits are flags; none are in an enum."""
        types = self.types
        names = conventions.NAMED.get(f"{field.owner}.{field.name}") or conventions.NAMED.get(bare(field.type))
        if names is None:
            return types.constants(types.target(field.type)) if "enum " in field.type else {}, 0
        return {
            name: value
            for name, value in types.constants(names.scope).items()
            if re.fullmatch(names.pattern, name) and not re.match(conventions.NOT_A_VALUE, name)
        }, names.bits

    def names_for(self, field: Field, number: int, size: int) -> list[str]:
        """Return an enum's name, or the flags that are set. Two names for one value are joined by a slash."""
        constants, flag_bits = self.constants_for(field)
        mask = (1 << (8 * size)) - 1

        def named(value: int) -> str:
            return "/".join(name for name, known in constants.items() if (known & mask) == value)

        if not (flag_bits and constants):
            return list(filter(None, [named(number & mask)]))
        by_bit = {bit: named(bit) for bit in (1 << shift for shift in range(8 * size)) if number & flag_bits & bit}
        unnamed = sum(bit for bit, name in by_bit.items() if not name)
        names = list(filter(None, by_bit.values()))
        return [*names, hex(unnamed)] if names and unnamed else names
