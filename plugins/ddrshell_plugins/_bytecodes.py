"""A method's bytecodes as records."""

from collections.abc import Iterable, Iterator
from typing import Any

from ddrshell.api import Fields, JavaMethod, Record, quoted, record
from ddrshell.internal import primitive
from ddrshell.model.bytecodes import Bytecode, Constant

COLUMNS = " LINE    BCI"


class BytecodeFields(Fields, kind="bytecode"):
    method: str
    bci: int
    line: int | None
    opcode: str
    operands: list[Any]
    constant: dict[str, Any] | None
    cases: list[Any]


def bytecode_records(name: str, method: JavaMethod, bytecodes: Iterable[Bytecode]) -> Iterator[Record]:
    shown = None
    for bytecode in bytecodes:
        line, constant = method.line_at(bytecode.bci), bytecode.constant
        start = f"{'' if line in (shown, None) else line:>5}  {bytecode.bci:>5}  {bytecode.name:<16} "
        first, *rest = _operand_lines(bytecode)
        shown = line
        yield record(
            BytecodeFields(
                method=name,
                bci=bytecode.bci,
                line=line,
                opcode=bytecode.name,
                operands=list(bytecode.operands),
                constant={"kind": constant.kind, "value": constant_value(constant)} if constant else None,
                cases=[{"key": key, "target": target} for key, target in bytecode.cases],
            ),
            [(start + first).rstrip(), *(" " * len(start) + text for text in rest)],
        )


def constant_value(constant: Constant) -> object:
    return primitive(constant.value) if isinstance(constant.value, float) else constant.value


def _operand_lines(bytecode: Bytecode) -> list[str]:
    if bytecode.name.endswith("switch"):
        return [*(f"{key}: {target}" for key, target in bytecode.cases), f"default: {bytecode.operands[0]}"]
    parts = [str(operand) for operand in bytecode.operands]
    if constant := bytecode.constant:
        text = quoted(str(constant.value)) if constant.kind == "String" else str(constant_value(constant))
        parts.insert(0, f"{constant.kind} {text}" if bytecode.name.startswith("ldc") else text)
    return [", ".join(parts)]
