from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.expressions.values import CodeAddress
from ddrshell.api import Record, Service, Session, note

from ._positions import compiled_positions, position_records


def run(
    session: Session, pc: Annotated[CodeAddress, "an address in bytecodes or in compiled code"]
) -> Iterator[Record]:
    """Find the method, bytecode index and line that a pc stands for.

    In compiled code it gives the inlined calls too, innermost first. Classes that share a ROM class each give their
    method.

    Example:
        !threads | !jitstack | !findmethodfrompc | head 5
    """
    code = session.require(Service.CODE).at(pc)
    if code and code.method:
        yield from position_records(session, compiled_positions(session, pc, code.method), is_nested=True)
    elif code:
        yield note(f"{pc:#x} is in the VM's own {code.kind} code, {code.name}, which is no one method's.")
    elif positions := session.vm.class_files.positions_at(pc):
        yield from position_records(session, positions, is_nested=False)
    else:
        yield note(f"No loaded method has code at {pc:#x}{session.problems.among('methods')}; try !whatis {pc:#x}")
