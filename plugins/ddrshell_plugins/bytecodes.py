from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaMethod, Record, Session, ShellError, heading
from ddrshell.model.classes import ABSTRACT, NATIVE

from ._bytecodes import COLUMNS, bytecode_records


def run(
    session: Session,
    method: Annotated[JavaMethod, "CLASS.NAME, with a signature if it is overloaded, or an address"],
) -> Iterator[Record]:
    """Show a method's bytecodes, with their constants and source lines.

    They are shown as the class file has them: what the VM rewrote for speed is undone.

    Example:
        !bytecodes java.lang.Thread.run
        !bytecodes java.lang.String.indexOf(I)
    """
    if method.modifiers & (NATIVE | ABSTRACT):
        what = "native" if method.modifiers & NATIVE else "abstract"
        raise ShellError(f"{method.full_name} is {what}, so it has no bytecodes")
    yield heading(f"{method.full_name}{method.signature}  {method.source_file or ''}".rstrip(), COLUMNS)
    with session.problems.guard(f"the bytecodes of {method.full_name}"):
        yield from bytecode_records(method.full_name, method, session.vm.code.bytecodes(method))
