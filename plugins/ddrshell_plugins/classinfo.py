from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaField,
    JavaMethod,
    Pointer,
    Record,
    Session,
    caveat,
    class_link,
    counted,
    labelled,
    loader_name,
    object_link,
    record,
)
from ddrshell.model.classes import INTERFACE
from ddrshell.model.signatures import parameter_signatures, type_name

COMMON = {0x1: "public", 0x2: "private", 0x4: "protected", 0x400: "abstract", 0x8: "static", 0x10: "final"}
OF_FIELDS = {**COMMON, 0x80: "transient", 0x40: "volatile"}
OF_METHODS = {**COMMON, 0x20: "synchronized", 0x100: "native"}


class ClassInfoFields(Fields, kind="class_info"):
    class_: JavaClass
    address: Pointer
    superclass: JavaClass | None
    interfaces: list[JavaClass]
    modifiers: list[str]
    loader: Pointer | None
    mirror: Pointer | None
    source_file: str | None
    instance_size: int | None
    fields: list[dict[str, object]]
    methods: list[dict[str, object]]
    namesakes: list[Pointer]


def run(
    session: Session, class_: Annotated[JavaClass, "a name, a class's address, or an object of the class"]
) -> Iterator[Record]:
    """Show a class: its ancestry, loader, field layout and methods.

    '!elementinfo CLASS' shows the values of its static fields.

    Example:
        !classinfo java.lang.Thread
    """
    found = class_
    is_interface = bool(found.modifiers & INTERFACE) and not found.is_array
    size = None if is_interface else found.instance_size
    modifiers = _modifiers(found.modifiers & ~0x400 if is_interface else found.modifiers, COMMON)
    kind = "array class" if found.is_array else "interface" if is_interface else "class"
    loader = object_link(found.loader) if found.loader else None
    mirror = object_link(found.mirror) if found.mirror else None
    namesakes = [other for other in session.vm.classes.named(found.name) if other is not found]
    facts = [
        *(("extends", _linked(parent)) for parent in found.lineage[1:] if not is_interface),
        *(("extends" if is_interface else "implements", _linked(interface)) for interface in found.interfaces),
        ("elements", found.component and _linked(found.component)),
        ("loader", f"{loader_name(session.loader_of(found))}  {loader or ''}".rstrip()),
        ("statics", mirror),
        ("source", found.source_file),
        ("instance size", size and counted(size, "byte")),
        *(("same name", f"{loader_name(session.loader_of(other))}  {class_link(other)}") for other in namesakes),
    ]
    methods = found.methods if found.is_declared else ()
    fields = sorted(found.instance_fields, key=lambda field: field.offset)
    statics = [field for field in found.declared_fields if field.is_static]
    lines = [" ".join([*modifiers, kind, _linked(found)]), *labelled(facts)]
    for title, members in (
        (f"instance fields{', by offset' * found.is_declared}", [_placed_text(field, found) for field in fields]),
        ("static fields", [_field_text(field, found) for field in statics]),
        ("methods", [_method_text(method) for method in methods]),
    ):
        lines += [f"  {title}", *(f"    {member}" for member in members)] if members else []
    yield record(
        ClassInfoFields(
            class_=found,
            address=Pointer(found.address),
            superclass=found.superclass,
            interfaces=list(found.interfaces),
            modifiers=modifiers,
            loader=loader,
            mirror=mirror,
            source_file=found.source_file,
            instance_size=size,
            fields=[_field_data(field) for field in [*fields, *statics]],
            methods=[{"name": m.name, "signature": m.signature, "address": Pointer(m.address)} for m in methods],
            namesakes=[Pointer(other.address) for other in namesakes],
        ),
        lines,
    )
    if not found.is_declared:
        yield caveat("The dump records no interfaces, modifiers, methods or offsets, and no type of a reference field.")


def _linked(found: JavaClass) -> str:
    return f"{found.name}  {class_link(found)}"


def _modifiers(bits: int, names: dict[int, str]) -> list[str]:
    return [name for bit, name in names.items() if bits & bit]


def _field_text(field: JavaField, shown: JavaClass) -> str:
    inherited = f"(from {field.declared_in.name})" if field.declared_in is not shown else ""
    origin = "(added by the VM)" if field.hidden else inherited
    return " ".join([*_modifiers(field.modifiers, OF_FIELDS), field.type_name, field.name, origin]).rstrip()


def _placed_text(field: JavaField, shown: JavaClass) -> str:
    return (f"{field.offset:>4}  " if shown.is_declared else "") + _field_text(field, shown)


def _field_data(field: JavaField) -> dict[str, object]:
    offset = field.offset if field.declared_in.is_declared and not field.is_static else None
    place = {"static": field.is_static, "offset": offset, "hidden": field.hidden}
    return {"name": field.name, "declared_in": field.declared_in, "type": field.type_name, **place}


def _method_text(method: JavaMethod) -> str:
    parameters = ", ".join(type_name(part).rpartition(".")[2] for part in parameter_signatures(method.signature))
    result = type_name(method.signature.rpartition(")")[2]).rpartition(".")[2]
    return " ".join([*_modifiers(method.modifiers, OF_METHODS), result, f"{method.name}({parameters})"])
