from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.expressions.c_variables import structure_at
from ddrshell.analysis.expressions.values import CodeAddress
from ddrshell.api import Fields, Pointer, Record, Service, Session, counted, heading, labelled, note, record
from ddrshell.api.c_structures import StructureReport, type_command

from ._positions import compiled_positions, position_records


class CompiledMethodFields(Fields, kind="compiled_method"):
    address: Pointer  # of the J9JITExceptionTable or the nmethod
    method: str
    signature: str
    compiler: str | None
    start: Pointer
    end: Pointer
    offset: int
    frame_size: int


def run(
    session: Session,
    pc: Annotated[CodeAddress, "an address in compiled code"],
    *,
    brief: Annotated[bool, "without the fields of the VM's structure"] = False,
) -> Iterator[Record]:
    """Show what the VM records of the compiled method that has a pc.

    That is its J9JITExceptionTable, or on HotSpot its nmethod, after the calls that are active at the pc.

    Example:
        !threads | !jitstack | !jitmetadatafrompc --brief | head 5
    """
    session.require(Service.CODE)
    code, metadata = session.vm.code.at(pc), session.vm.code.metadata_at(pc)
    if not (code and code.method and metadata):
        yield note(f"{pc:#x} is in no compiled method; try !whatis {pc:#x}")
        return
    table, frame_size = metadata
    fields = CompiledMethodFields(
        address=Pointer(table.address, type_command(session, table.type)),
        method=code.method.full_name,
        signature=code.method.signature,
        compiler=code.compiler,
        start=Pointer(code.start),
        end=Pointer(code.end),
        offset=pc - code.start,
        frame_size=frame_size,
    )
    facts = [
        ("compiler", code.compiler),
        ("code", f"{code.start:#x} to {code.end:#x}"),
        ("pc", f"start + {fields.offset:#x}  {Pointer(pc, '!disassemble')}"),
        ("frame", counted(frame_size, "byte")),
        ("metadata", fields.address),
    ]
    yield record(fields, [f"compiled {fields.method}{fields.signature}", *labelled(facts)])
    with session.problems.guard(f"the calls at {pc:#x}"):
        positions = compiled_positions(session, pc, code.method)
        yield heading()
        yield from position_records(session, positions, is_nested=True)
    if not brief:
        yield heading()
        yield from StructureReport(session).records(structure_at(session.vm, table.type, table.address))
