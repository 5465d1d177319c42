"""The elements of one of the VM's containers, as records."""

from collections.abc import Iterable, Iterator

from ddrshell.analysis.expressions.c_variables import name_of, structure_at
from ddrshell.api import Fields, Pointer, Record, Session, counted, note, omitted, record, summary
from ddrshell.api.c_structures import type_command

ROWS = 100
OBJECT = "J9Object"
TYPE_HELP = "the C type of each; with a * after it, each holds a pointer to one"


class ElementFields(Fields, kind="table_entry"):
    index: int
    at: Pointer
    address: Pointer | None  # the same, or where it points
    name: str | None


def element_records(session: Session, elements: Iterable[int], spelling: str | None, lifted: bool) -> Iterator[Record]:
    is_pointer = spelling is not None and spelling.endswith("*")
    c_type = session.vm.shapes.require(spelling.removesuffix("*").rstrip()) if spelling else None
    limit, count = session.scope.row_limit(ROWS, lifted), 0
    for count, element in enumerate(elements, 1):
        if limit is None or count <= limit:
            with session.problems.guard(f"the element at {element:#x}"):
                address = session.memory.u64(element) if is_pointer else element
                link, name = _described(session, c_type, address, is_pointer) if address else (None, None)
                fields = ElementFields(index=count - 1, at=Pointer(element), address=link, name=name)
                yield record(fields, "  ".join(filter(None, [f"{fields.index:>5}", name, str(link or "null")])))
    yield from omitted(count, limit)
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {counted(count, 'element')}.")


def _described(session: Session, c_type: str | None, address: int, is_pointer: bool) -> tuple[Pointer, str | None]:
    if c_type is None:
        return Pointer(address, "!j9x"), None
    if is_pointer and address % 2:  # A loader's table of classes has its packages too, with the lowest bit set.
        return Pointer(address, "!whatis"), f"tagged, so no {c_type}"
    if c_type == OBJECT:
        return Pointer(address, "!elementinfo"), summary(session.wrap(address))
    return Pointer(address, type_command(session, c_type)), name_of(
        session.vm, structure_at(session.vm, c_type, address)
    )
