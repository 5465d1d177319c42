"""The syntax tree of an expression. Each node has the text that it was read from."""

from typing import NamedTuple, TypeAlias


class Literal(NamedTuple):
    text: str
    value: bool | int | float | str | None


class DottedName(NamedTuple):
    """Dotted names: a class and then its fields, or in a condition, fields. Only the dump tells where a class ends."""

    text: str
    parts: tuple[str, ...]
    chosen: int | None = None  # the address after `@`


class MemberAccess(NamedTuple):
    text: str
    owner: "Node"
    name: str


class Index(NamedTuple):
    text: str
    owner: "Node"
    subscript: "Node"


class Unary(NamedTuple):
    text: str
    operator: str
    operand: "Node"


class Binary(NamedTuple):
    text: str
    operator: str
    left: "Node"
    right: "Node"


class Call(NamedTuple):
    """A C structure at an address, or `compressed`."""

    text: str
    name: str
    argument: "Node"


class Scoped(NamedTuple):
    """A static field or a constant of a C type."""

    text: str
    owner: str
    name: str


class Local(NamedTuple):
    text: str
    thread: str
    depth: "Node | None"  # None for the innermost frame that has the variable
    name: str


Node: TypeAlias = Literal | DottedName | MemberAccess | Index | Unary | Binary | Call | Scoped | Local
