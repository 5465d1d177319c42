from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from ddrshell.analysis.expressions.c_variables import structure_at
from ddrshell.api import (
    Damaged,
    Fields,
    JavaClass,
    JavaMethod,
    JavaObject,
    Pointer,
    Record,
    Service,
    Session,
    Value,
    caveat,
    class_link,
    heading,
    note,
    object_link,
    quoted,
    record,
)
from ddrshell.api.c_structures import StructureReport
from ddrshell.model.class_files import MadeByVm, PoolEntry, Resolution

from ._bytecodes import constant_value
from ._positions import method_link

SHOWN_TEXT = 200  # characters


class PoolEntryFields(Fields, kind="pool_entry"):
    index: int
    type: str
    value: Any
    at: Pointer
    resolved: bool | None
    address: Pointer | None  # of the class, method or object that it is resolved to
    object: JavaObject | None
    offset: int | None
    slot: Pointer | None
    itable_index: int | None


def run(
    session: Session, class_: Annotated[Value, "a name, a class's address, or an object of the class"]
) -> Iterator[Record]:
    """List a class's constant pool, and what each entry is resolved to.

    OpenJ9 numbers the entries in its own way, and HotSpot as the class file does. A field's offset counts from the
    object's address, as in '!classinfo'. On HotSpot, ConstantPool is also a C type, and the address of one shows it.

    Example:
        !constantpool java.lang.Integer
    """
    session.require(Service.CODE)
    if _is_pool_structure(session, class_):
        yield from StructureReport(session).records(structure_at(session.vm, "ConstantPool", class_.as_address()))
        return
    owner, class_files = class_.as_class(session.vm), session.vm.class_files
    try:
        entries = list(class_files.pool(owner))
    except MadeByVm:
        yield note(f"{owner.name} is {'an array class' if owner.is_array else 'primitive'}, with no constant pool.")
        return
    yield heading(f"constant pool of {owner.name}  {class_link(owner)}")
    yield from (_record(session, entry) for entry in entries)
    if class_files.pool_gap:
        yield caveat(class_files.pool_gap)


def _is_pool_structure(session: Session, value: Value) -> bool:
    types = session.vm.types
    if types.has("ConstantPool", "_pool_holder") and type(value.content) is int:
        with suppress(Damaged):
            pool = types.view("ConstantPool", value.as_address())
            session.vm.classes.at(pool["_pool_holder"])
            return pool.follow("_tags", as_type="Array<int>")["_length"] == pool["_length"]
    return False


def _record(session: Session, entry: PoolEntry) -> Record:
    constant, resolution = entry.constant, entry.resolution
    target, value = resolution.target, constant_value(constant)
    fields = PoolEntryFields(
        index=entry.number,
        type=constant.kind,
        value=value,
        at=Pointer(entry.address),
        resolved=resolution.is_resolved,
        address=_link(session, target),
        object=target if isinstance(target, JavaObject) else None,
        offset=resolution.offset,
        slot=None if resolution.slot is None else Pointer(resolution.slot),
        itable_index=resolution.itable_index,
    )
    text = quoted(str(value), session.scope.text_limit(SHOWN_TEXT)) if constant.kind == "String" else value
    return record(
        fields, f"{entry.number:>5}  {constant.kind:<6}  {text}  {_state(resolution, fields.address)}".rstrip()
    )


def _link(session: Session, target: JavaClass | JavaMethod | JavaObject | None) -> Pointer | None:
    if isinstance(target, JavaClass):
        return class_link(target)
    if isinstance(target, JavaMethod):
        return method_link(session, target)
    return None if target is None else object_link(target.address)


def _state(resolution: Resolution, link: Pointer | None) -> str:
    if resolution.offset is not None:
        return f"offset {resolution.offset}"
    if resolution.slot is not None:
        return f"static at {resolution.slot:#x}"
    if resolution.itable_index is not None:
        return f"itable index {resolution.itable_index}"
    return str(link or {True: "(resolved)", False: "(unresolved)", None: ""}[resolution.is_resolved])
