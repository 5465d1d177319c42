from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Session, ShellError, counted, heading, matcher, record, row
from ddrshell.layout.types import Types
from ddrshell.layout.variables import Variable
from ddrshell.plumbing.errors import suggestion


class TypeFields(Fields, kind="type"):
    name: str
    size: int
    parent: str | None


class TypeFieldFields(Fields, kind="type_field"):
    name: str
    type: str
    declared_in: str
    offset: int | None
    address: Pointer | None
    bits: list[int] | None


class ConstantFields(Fields, kind="constant"):
    name: str
    declared_in: str | None
    value: int


def run(
    session: Session,
    c_type: Annotated[str | None, "a type's name, or a pattern with * to list types"] = None,
    *,
    constants: Annotated[bool, "look for constants of this name or pattern, in every type"] = False,
) -> Iterator[Record]:
    """Show the layout and the constants of a C type, or list types.

    The types are those that the VM describes in its DDR blob or its vmStructs.

    Example:
        !type *thread
        !type --constants *thread*blocked
    """
    shapes, types, matches = session.vm.shapes, session.vm.types, matcher(c_type)
    if constants:
        named = [(scope, name) for scope in ["", *types.names()] for name in types.constants(scope) if matches(name)]
        if not named:
            raise ShellError(f"{types.source} has no constant like {c_type}")
        yield from (_constant(types, scope, name, f"{scope}::" if scope else "") for scope, name in named)
    elif name := shapes.find(c_type or ""):
        yield from _layout(types, Variable(shapes, shapes.structure(name), 0))
    else:
        names = sorted(filter(matches, shapes.by_word.values()), key=str.lower)
        if not names:
            raise ShellError(f"{types.source} has no type {c_type}{suggestion(c_type or '', shapes.by_word.values())}")
        for ctype in map(types.__getitem__, names):
            counts = {"size": ctype.size, "fields": len(types.fields(ctype.name)), "constants": len(ctype.constants)}
            cells = {"type": ctype.name, **counts, "extends": ctype.parent}
            yield row(TypeFields(name=ctype.name, size=ctype.size, parent=ctype.parent), cells)


def _layout(types: Types, whole: Variable) -> Iterator[Record]:
    ctype, *ancestors = types.lineage(whole.shape.name)
    title = " : ".join(known.name for known in [ctype, *ancestors]) + f", {counted(ctype.size, 'byte')}"
    yield record(TypeFields(name=ctype.name, size=ctype.size, parent=ctype.parent), title)
    for position, field in enumerate(member.field for member in whole.members() if member.field):
        if not position:
            yield heading()
        offset = f"static {field.offset:#x}" if field.static else hex(field.offset)
        bit = f" bit {field.first_bit}" if field.bits else ""
        cells = {"offset": offset + bit, "type": field.type, "name": field.name}
        yield row(
            TypeFieldFields(
                name=field.name,
                type=field.type,
                declared_in=field.owner,
                offset=None if field.static else field.offset,
                address=Pointer(field.offset) if field.static else None,
                bits=[field.first_bit, field.bits] if field.bits else None,
            ),
            cells | ({"declared in": field.owner} if ancestors else {}),
        )
    if ctype.constants:
        yield heading()
    yield from (_constant(types, ctype.name, name) for name in ctype.constants)


def _constant(types: Types, scope: str, name: str, prefix: str = "") -> Record:
    value = types.constant(scope, name)
    cells = {"constant": prefix + name, "hex": hex(value), "decimal": str(value)}
    return row(ConstantFields(name=name, declared_in=scope or None, value=value), cells)
