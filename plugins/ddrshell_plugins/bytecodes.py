from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import Fields, JavaMethod, Record, Session, ShellError, heading, quoted, record
from ddrshell.internal import primitive
from ddrshell.model.bytecodes import Bytecode, Constant
from ddrshell.model.classes import ABSTRACT, NATIVE


class BytecodeFields(Fields, kind="bytecode"):
    method: str
    bci: int
    line: int | None
    opcode: str
    operands: list[Any]
    constant: dict[str, Any] | None
    cases: list[Any]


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
    yield heading(f"{method.full_name}{method.signature}  {method.source_file or ''}".rstrip(), " LINE    BCI")
    shown = None
    with session.problems.guard(f"the bytecodes of {method.full_name}"):
        for bytecode in session.vm.code.bytecodes(method):
            line, constant = method.line_at(bytecode.bci), bytecode.constant
            start = f"{'' if line in (shown, None) else line:>5}  {bytecode.bci:>5}  {bytecode.name:<16} "
            first, *rest = _operand_lines(bytecode)
            shown = line
            yield record(
                BytecodeFields(
                    method=method.full_name,
                    bci=bytecode.bci,
                    line=line,
                    opcode=bytecode.name,
                    operands=list(bytecode.operands),
                    constant={"kind": constant.kind, "value": _value(constant)} if constant else None,
                    cases=[{"key": key, "target": target} for key, target in bytecode.cases],
                ),
                [(start + first).rstrip(), *(" " * len(start) + text for text in rest)],
            )


def _value(constant: Constant) -> object:
    return primitive(constant.value) if isinstance(constant.value, float) else constant.value


def _operand_lines(bytecode: Bytecode) -> list[str]:
    if bytecode.name.endswith("switch"):
        return [*(f"{key}: {target}" for key, target in bytecode.cases), f"default: {bytecode.operands[0]}"]
    parts = [str(operand) for operand in bytecode.operands]
    if constant := bytecode.constant:
        text = quoted(str(constant.value)) if constant.kind == "String" else str(_value(constant))
        parts.insert(0, f"{constant.kind} {text}" if bytecode.name.startswith("ldc") else text)
    return [", ".join(parts)]
