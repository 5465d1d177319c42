"""Runs a function's call frame instructions, to find its caller's registers."""

from contextlib import suppress
from typing import Literal, NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory
from ddrshell.target.unwinding.dwarf import MASK, Reader, UnknownRegister, evaluate, register
from ddrshell.target.unwinding.ehframe import Description

FRAME = -1  # In place of a register's number: the canonical frame address, which is the caller's sp.
MAX_REMEMBERED, MAX_REGISTERS = 100, 256

ADVANCE, OFFSET, RESTORE = 0x40, 0x80, 0xC0  # These have an operand in their low six bits.
NOP, SET_LOCATION, ADVANCE_1, ADVANCE_2, ADVANCE_4, OFFSET_EXTENDED, RESTORE_EXTENDED, UNDEFINED = range(8)
SAME_VALUE, IN_REGISTER, REMEMBER, RECALL, FRAME_IS, FRAME_REGISTER, FRAME_OFFSET, FRAME_EXPRESSION = range(8, 16)
AT_EXPRESSION, OFFSET_SIGNED, FRAME_IS_SIGNED, FRAME_OFFSET_SIGNED, VALUE, VALUE_SIGNED, VALUE_EXPRESSION = range(
    16, 23
)
TOGGLE_SIGNING, ARGUMENTS_SIZE = 0x2D, 0x2E  # Any return address has its signature taken off, so the first is idle.


class Rule(NamedTuple):
    how: Literal["at", "is", "undefined"]
    base: int | Reader = FRAME  # a register's number or an expression
    offset: int = 0


Rules = dict[int, Rule]


def rules_at(description: Description, pc: int) -> Rules:
    initial = _run(description, description.initial, {}, pc)
    return _run(description, description.instructions, initial, pc)


def caller_by(rules: Rules, memory: Memory, registers: Registers) -> Registers | None:
    """None for the outermost frame, which says that it has no return address."""
    arch = registers.arch
    return_address = rules.get(arch.return_column, Rule("is", arch.return_column) if arch.link else None)
    if FRAME not in rules or return_address is None:
        raise Damaged("its unwind information does not say where its caller is", registers.pc)
    if return_address.how == "undefined":
        return None

    def apply(rule: Rule, *frame: int) -> int:
        if isinstance(rule.base, Reader):
            value = evaluate(rule.base, memory, registers, *frame)
        else:
            value = ((frame[0] if rule.base == FRAME else register(registers, rule.base)) + rule.offset) & MASK
        return memory.u64(value) if rule.how == "at" else value

    frame = apply(rules[FRAME])
    caller = {name: registers[name] for name in arch.preserved_registers if name in registers}
    for number, rule in rules.items():
        if number != arch.return_column and (name := arch.dwarf_registers.get(number)):
            caller.pop(name, None)
            if rule.how != "undefined":
                with suppress(UnknownRegister):
                    caller[name] = apply(rule, frame)
    pc = arch.code_address(apply(return_address, frame))
    return arch.registers(caller).at(pc, caller.get(arch.sp, frame - arch.frame_bias))


def _run(description: Description, program: Reader, initial: Rules, pc: int) -> Rules:
    code, rules, location = Reader(program.data, program.address, program.order), dict(initial), description.code.start
    remembered: list[Rules] = []
    while code and location <= pc:
        byte = code.fixed(1)
        operation, small = (byte & RESTORE, byte & 0x3F) if byte & RESTORE else (byte, 0)
        if operation in (ADVANCE, ADVANCE_1, ADVANCE_2, ADVANCE_4):
            distance = small if operation == ADVANCE else code.fixed(1 << (operation - ADVANCE_1))
            location += distance * description.code_factor
        elif operation == SET_LOCATION:
            location = code.pointer(description.encoding)
        elif operation == OFFSET:
            rules[small] = Rule("at", FRAME, code.leb() * description.data_factor)
        elif operation in (RESTORE, RESTORE_EXTENDED):
            number = small if operation == RESTORE else code.leb()
            rules.pop(number, None)  # With no rule, a register is as the ABI leaves it.
            rules |= {number: initial[number]} if number in initial else {}
        elif operation == REMEMBER and len(remembered) < MAX_REMEMBERED:
            remembered.append(dict(rules))
        elif operation == RECALL and remembered:
            rules = remembered.pop()
        elif operation == ARGUMENTS_SIZE:
            code.leb()
        elif operation not in (NOP, TOGGLE_SIGNING):
            number, rule = _rule(operation, code, rules.get(FRAME), description.data_factor)
            if number < MAX_REGISTERS:
                rules[number] = rule
    return rules


def _rule(operation: int, code: Reader, frame: Rule | None, factor: int) -> tuple[int, Rule]:
    if operation in (OFFSET_EXTENDED, OFFSET_SIGNED, VALUE, VALUE_SIGNED):
        number, offset = code.leb(), code.leb(signed=operation in (OFFSET_SIGNED, VALUE_SIGNED)) * factor
        return number, Rule("is" if operation in (VALUE, VALUE_SIGNED) else "at", FRAME, offset)
    if operation in (AT_EXPRESSION, VALUE_EXPRESSION):
        return code.leb(), Rule("at" if operation == AT_EXPRESSION else "is", code.part(code.leb()))
    if operation == UNDEFINED:
        return code.leb(), Rule("undefined")
    if operation in (SAME_VALUE, IN_REGISTER):
        number = code.leb()
        return number, Rule("is", number if operation == SAME_VALUE else code.leb())
    if operation in (FRAME_IS, FRAME_IS_SIGNED):
        return FRAME, Rule("is", code.leb(), code.leb() if operation == FRAME_IS else code.leb(signed=True) * factor)
    if operation == FRAME_EXPRESSION:
        return FRAME, Rule("is", code.part(code.leb()))
    if frame and operation == FRAME_REGISTER:
        return FRAME, frame._replace(base=code.leb())
    if frame and operation in (FRAME_OFFSET, FRAME_OFFSET_SIGNED):
        return FRAME, frame._replace(offset=code.leb() if operation == FRAME_OFFSET else code.leb(signed=True) * factor)
    raise Damaged(f"the unwind instruction {operation:#x} at {code.address:#x} makes no sense there", code.address)
