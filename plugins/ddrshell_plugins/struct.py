from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.expressions.c_variables import structure_at
from ddrshell.analysis.expressions.values import NativeValue
from ddrshell.api import Record, Session, ShellError, record
from ddrshell.api.c_structures import CValueFields, StructureReport


def run(
    session: Session,
    address: Annotated[NativeValue | None, "an address, or a path through C fields; none for static fields"] = None,
    *,
    as_: Annotated[str | None, "TYPE", "the C type, in any letter case; a path has its own"] = None,
    expand: Annotated[bool, "also show the fields of embedded structures"] = False,
) -> Iterator[Record]:
    """Show a C structure of the VM; '!TYPE ADDRESS' is short for it.

    Every type in the DDR blob or vmStructs is a command: !j9vmthread, !J9JavaVM, !javathread, !instanceklass. In
    such a name, write :: as __ and Array<Klass*> as array_klass. A command of the same name wins over a type.

    A pointer is shown as a command if the dump holds what it points to. Nothing checks that the address holds a
    structure of this type.

    Example:
        !struct --as J9VMThread 0xfe500
        !struct J9VMThread(0xfe500)->javaVM->mainThread
        !struct Universe::_collectedHeap
    """
    if as_:
        whole = structure_at(session.vm, as_, address.as_address() if address else 0)
    elif address and address.variable:
        whole = address.variable.target()
    else:
        raise ShellError("!struct needs a type: add --as TYPE, or give a path such as TYPE(ADDRESS)->field")
    name, report = whole.shape.name, StructureReport(session)
    if address is None:
        if not any(field.static for field in whole.fields().values()):
            raise ShellError(f"{name} has no static fields, so it needs an address; '!type {name}' shows its layout")
    elif not whole.address:
        raise ShellError(f"{address.text} is null, so there is no {name} to show")
    else:
        session.memory.read(whole.address, 1)
    if whole.shape.kind == "struct":
        yield from report.records(whole, expand)
    elif whole.shape.kind == "opaque":
        raise ShellError(f"{session.vm.types.source} gives no fields for {name}; try !hexdump {whole.address:#x}")
    else:
        reading = report.read(whole)
        yield record(CValueFields(**reading.fields()), f"{name} at {whole.address:#x}: {reading}")
