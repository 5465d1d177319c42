"""Machine instructions as records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ddrshell.analysis.native.instructions import Disassembly
from ddrshell.api import Fields, Pointer, Record, Service, Session, record
from ddrshell.api.records import HEADING
from ddrshell.arch.cpu import Instruction
from ddrshell.model.code import Position

INSTRUCTION_WIDTH = 40


class InstructionFields(Fields, kind="instruction"):
    address: Pointer
    bytes: str
    mnemonic: str
    operands: str
    target: Pointer | None
    comment: str | None
    method: str | None
    line: int | None
    marked: bool


def instruction_records(
    session: Session, instructions: Iterable[Instruction], pc: int | None = None
) -> Iterator[Record]:
    """Yield a record for each instruction, with a comment line before each change of Java line."""
    disassembly = session.service(Disassembly)
    language, shown = disassembly.arch.lexer, ""
    for instruction in instructions:
        address, target = instruction.address, instruction.target
        positions: Sequence[Position] = ()
        if code := session.vm.get(Service.CODE):
            with session.problems.guard(f"the Java line at {address:#x}"):
                positions = code.positions(range(address, instruction.end))
        place = " in ".join(map(_place, positions))
        if place and place != shown:
            shown = place
            yield Record(HEADING, {}, [f"   ; {place}"], language=language)
        comment = disassembly.comment(instruction)
        text = f"{instruction!s:<{INSTRUCTION_WIDTH}}  ; {comment}" if comment else str(instruction)
        fields = InstructionFields(
            address=Pointer(address),
            bytes=instruction.data.hex(),
            mnemonic=instruction.mnemonic,
            operands=instruction.operands,
            target=Pointer(target) if comment and target else None,
            comment=comment,
            method=positions[0].method.full_name if positions else None,
            line=positions[0].line if positions else None,
            marked=address == pc,
        )
        yield replace(record(fields, f"{'=>' if address == pc else '  '} {address:#x}  {text}"), language=language)


def _place(position: Position) -> str:
    method, line = position.method, position.line
    return method.full_name + ("" if line is None else f"({method.source_file or 'Unknown Source'}:{line})")
