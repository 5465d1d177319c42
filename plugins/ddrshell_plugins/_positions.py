"""A method and a bytecode index in it, as a record."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Fields, JavaMethod, Pointer, Record, Session, record
from ddrshell.model.code import Position


class PositionFields(Fields, kind="position"):
    address: Pointer  # of the method
    method: str
    signature: str
    bci: int | None
    line: int | None
    inlined: bool


def method_link(session: Session, method: JavaMethod) -> Pointer:
    return Pointer(method.address, f"!{session.vm.method_type.lower()}")


def compiled_positions(session: Session, pc: int, method: JavaMethod) -> Sequence[Position]:
    """Return the calls that are active at a pc, innermost first. A call's return address counts as that call."""
    code = session.vm.code
    is_first = (body := code.at(pc)) is not None and body.start == pc
    before = () if is_first else code.positions(range(pc - 1, pc))
    return before or code.positions(range(pc, pc + 1)) or [Position(method, None)]


def position_records(session: Session, positions: Sequence[Position], is_nested: bool) -> Iterator[Record]:
    """Yield a record for each position. If they are nested, each but the last was inlined into the next."""
    for number, (method, bci) in enumerate(positions, 1):
        fields = PositionFields(
            address=method_link(session, method),
            method=method.full_name,
            signature=method.signature,
            bci=bci,
            line=positions[number - 1].line,
            inlined=is_nested and number < len(positions),
        )
        parts = [
            "no bytecode index is recorded here" if bci is None else f"bci {bci}",
            fields.line is not None and f"line {fields.line}",
            fields.inlined and "inlined",
        ]
        place = ", ".join(part for part in parts if part)
        yield record(fields, [f"{method.full_name}{method.signature}", f"  {place}  {fields.address}"])
