from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaClass, Pointer, Record, Service, Session, class_link, heading, note, record
from ddrshell.model.class_files import VtableEntry

from ._positions import method_link


class VtableFields(Fields, kind="vtable_entry"):
    index: int
    slot: Pointer
    address: Pointer | None  # of the method
    method: str | None
    signature: str | None
    pc: Pointer | None  # where compiled code calls
    compiled: bool | None


def run(
    session: Session, class_: Annotated[JavaClass, "a name, a class's address, or an object of the class"]
) -> Iterator[Record]:
    """List a class's virtual methods, and where a call to each goes.

    A call from compiled code goes to the method's compiled code, or else to glue that enters the interpreter.

    Example:
        !vtable java.lang.Integer
    """
    session.require(Service.CODE)
    entries = list(session.vm.class_files.vtable(class_))
    yield heading(f"virtual table of {class_.name}  {class_link(class_)}")
    yield from (_record(session, entry) for entry in entries)
    if not entries:
        yield note(f"It has no entry{session.problems.among('entries')}.")


def _record(session: Session, entry: VtableEntry) -> Record:
    method, pc = entry.method, entry.entry
    fields = VtableFields(
        index=entry.number,
        slot=Pointer(entry.slot),
        address=method_link(session, method) if method else None,
        method=method.full_name if method else None,
        signature=method.signature if method else None,
        pc=None if pc is None else Pointer(pc),
        compiled=None,
    )
    if method is None:
        return record(fields, f"{entry.number:>5}  no method: a call throws an error, or the class is not linked")
    call = ""
    if pc is not None:
        with session.problems.guard(f"the code of {method.full_name}"):
            fields.compiled = session.vm.code.metadata_at(pc) is not None
            call = f"{'compiled' if fields.compiled else 'interpreted'}, at {pc:#x}  "
    return record(fields, [f"{entry.number:>5}  {method.full_name}{method.signature}", f"{'':9}{call}{fields.address}"])
