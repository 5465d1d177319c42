from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaField,
    JavaMethod,
    Pointer,
    Record,
    Service,
    Session,
    caveat,
    class_link,
    counted,
    labelled,
    object_link,
    record,
)
from ddrshell.internal import loader_name
from ddrshell.model.classes import ABSTRACT
from ddrshell.model.signatures import parameter_signatures, type_name

from ._modifiers import COMMON, OF_FIELDS, OF_METHODS, modifier_words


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
    is_interface, is_declared = class_.is_interface, class_.has(Service.DECLARATIONS)
    size = None if is_interface else class_.instance_size
    modifiers = modifier_words(class_.modifiers & ~ABSTRACT if is_interface else class_.modifiers, COMMON)
    kind = "interface" if is_interface else "class"
    if class_.is_array:
        kind = "array class"
    loader = object_link(class_.loader) if class_.loader else None
    mirror = object_link(class_.mirror) if class_.mirror else None
    namesakes = [other for other in session.vm.classes.named(class_.name) if other is not class_]
    facts = [
        *(("extends", _linked(parent)) for parent in class_.lineage[1:] if not is_interface),
        *(("extends" if is_interface else "implements", _linked(interface)) for interface in class_.interfaces),
        ("elements", class_.component and _linked(class_.component)),
        ("loader", f"{loader_name(session.loader_of(class_))}  {loader or ''}".rstrip()),
        ("statics", mirror),
        ("source", class_.source_file),
        ("instance size", size and counted(size, "byte")),
        *(("same name", f"{loader_name(session.loader_of(other))}  {class_link(other)}") for other in namesakes),
    ]
    methods = class_.methods if is_declared else ()
    has_fields = class_.has(Service.FIELDS)
    fields = sorted(class_.instance_fields, key=lambda field: field.offset) if has_fields else []
    statics = [field for field in class_.declared_fields if field.is_static] if has_fields else []
    lines = [" ".join([*modifiers, kind, _linked(class_)]), *labelled(facts)]
    for title, members in (
        (
            "instance fields, by offset" if is_declared else "instance fields",
            [_placed_text(field, class_) for field in fields],
        ),
        ("static fields", [_field_text(field, class_) for field in statics]),
        ("methods", [_method_text(method) for method in methods]),
    ):
        if members:
            lines += [f"  {title}", *(f"    {member}" for member in members)]
    yield record(
        ClassInfoFields(
            class_=class_,
            address=Pointer(class_.address),
            superclass=class_.superclass,
            interfaces=list(class_.interfaces),
            modifiers=modifiers,
            loader=loader,
            mirror=mirror,
            source_file=class_.source_file,
            instance_size=size,
            fields=[_field_data(field) for field in [*fields, *statics]],
            methods=[{"name": m.name, "signature": m.signature, "address": Pointer(m.address)} for m in methods],
            namesakes=[Pointer(other.address) for other in namesakes],
        ),
        lines,
    )
    if not has_fields:
        yield caveat("The dump records no fields, interfaces, modifiers or methods.")
    elif not is_declared:
        yield caveat("The dump records no interfaces, modifiers, methods or offsets, and no type of a reference field.")


def _linked(class_: JavaClass) -> str:
    return f"{class_.name}  {class_link(class_)}"


def _field_text(field: JavaField, shown: JavaClass) -> str:
    inherited = f"(from {field.declared_in.name})" if field.declared_in is not shown else ""
    origin = "(added by the VM)" if field.hidden else inherited
    return " ".join([*modifier_words(field.modifiers, OF_FIELDS), field.type_name, field.name, origin]).rstrip()


def _placed_text(field: JavaField, shown: JavaClass) -> str:
    return (f"{field.offset:>4}  " if shown.has(Service.DECLARATIONS) else "") + _field_text(field, shown)


def _field_data(field: JavaField) -> dict[str, object]:
    offset = field.offset if field.declared_in.has(Service.DECLARATIONS) and not field.is_static else None
    place = {"static": field.is_static, "offset": offset, "hidden": field.hidden}
    return {"name": field.name, "declared_in": field.declared_in, "type": field.type_name, **place}


def _method_text(method: JavaMethod) -> str:
    parameters = ", ".join(type_name(part).rpartition(".")[2] for part in parameter_signatures(method.signature))
    result = type_name(method.signature.rpartition(")")[2]).rpartition(".")[2]
    return " ".join([*modifier_words(method.modifiers, OF_METHODS), result, f"{method.name}({parameters})"])
