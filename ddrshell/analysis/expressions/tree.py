"""The syntax tree of an expression. Each node has the text that it was read from."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Literal:
    text: str
    value: bool | int | float | str | None


@dataclass(frozen=True)
class Names:
    """Dotted names: a class and then its fields, or in a condition, fields. Only the dump tells where a class ends."""

    text: str
    parts: tuple[str, ...]
    chosen: int | None = None  # the address after `@`


@dataclass(frozen=True)
class Member:
    text: str
    owner: "Node"
    name: str


@dataclass(frozen=True)
class Index:
    text: str
    owner: "Node"
    index: "Node"


@dataclass(frozen=True)
class Unary:
    text: str
    operator: str
    operand: "Node"


@dataclass(frozen=True)
class Binary:
    text: str
    operator: str
    left: "Node"
    right: "Node"


@dataclass(frozen=True)
class Call:
    """A C structure at an address, or `compressed`."""

    text: str
    name: str
    argument: "Node"


@dataclass(frozen=True)
class Scoped:
    """A static field or a constant of a C type."""

    text: str
    owner: str
    name: str


@dataclass(frozen=True)
class Local:
    text: str
    thread: str
    depth: "Node | None"  # None for the innermost frame that has the variable
    name: str


Node: TypeAlias = Literal | Names | Member | Index | Unary | Binary | Call | Scoped | Local
