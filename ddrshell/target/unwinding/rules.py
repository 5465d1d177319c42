"""Runs a function's call frame instructions, to find its caller's registers."""

from contextlib import suppress
from typing import Literal, NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory
from ddrshell.target.unwinding.dwarf import MASK, Reader, UnknownRegister, evaluate, register
from ddrshell.target.unwinding.ehframe import FDE

CFA = -1  # It stands for the canonical frame address (the caller's sp) where a register's number is expected.
MAX_REMEMBERED_STATES = 100
MAX_REGISTERS = 256

# The call frame instructions (DWARF 5, section 7.24). The first three have an operand in their low six bits.
DW_CFA_advance_loc, DW_CFA_offset, DW_CFA_restore = 0x40, 0x80, 0xC0
DW_CFA_nop, DW_CFA_set_loc, DW_CFA_advance_loc1, DW_CFA_advance_loc2, DW_CFA_advance_loc4 = range(5)
DW_CFA_offset_extended, DW_CFA_restore_extended, DW_CFA_undefined, DW_CFA_same_value, DW_CFA_register = range(5, 10)
DW_CFA_remember_state, DW_CFA_restore_state, DW_CFA_def_cfa, DW_CFA_def_cfa_register = range(10, 14)
DW_CFA_def_cfa_offset, DW_CFA_def_cfa_expression, DW_CFA_expression, DW_CFA_offset_extended_sf = range(14, 18)
DW_CFA_def_cfa_sf, DW_CFA_def_cfa_offset_sf, DW_CFA_val_offset, DW_CFA_val_offset_sf = range(18, 22)
DW_CFA_val_expression, DW_CFA_GNU_args_size = 0x16, 0x2E
DW_CFA_AARCH64_negate_ra_state = 0x2D  # It is ignored, as every return address has its signature taken off.


class RegisterRule(NamedTuple):
    how: Literal["at", "is", "undefined"]  # The value is saved at base + offset, is that sum, or is lost.
    base: int | Reader = CFA  # a register's number or an expression
    offset: int = 0


Rules = dict[int, RegisterRule]


def rules_at(fde: FDE, pc: int) -> Rules:
    initial = _run(fde, fde.initial_instructions, {}, pc)
    return _run(fde, fde.instructions, initial, pc)


def caller_by(rules: Rules, memory: Memory, registers: Registers) -> Registers | None:
    """Return the caller's registers, or None for the outermost frame, whose return address is undefined."""
    arch = registers.arch
    return_address = rules.get(arch.return_column, RegisterRule("is", arch.return_column) if arch.link else None)
    if CFA not in rules or return_address is None:
        raise Damaged("its unwind information does not say where its caller is", registers.pc)
    if return_address.how == "undefined":
        return None

    def apply(rule: RegisterRule, *cfa: int) -> int:
        if isinstance(rule.base, Reader):
            value = evaluate(rule.base, memory, registers, *cfa)
        else:
            value = ((cfa[0] if rule.base == CFA else register(registers, rule.base)) + rule.offset) & MASK
        return memory.u64(value) if rule.how == "at" else value

    cfa = apply(rules[CFA])
    caller = {name: registers[name] for name in arch.preserved_registers if name in registers}
    for number, rule in rules.items():
        if number != arch.return_column and (name := arch.dwarf_registers.get(number)):
            caller.pop(name, None)
            if rule.how != "undefined":
                with suppress(UnknownRegister):
                    caller[name] = apply(rule, cfa)
    pc = arch.code_address(apply(return_address, cfa))
    return arch.registers(caller).at(pc, caller.get(arch.sp, cfa - arch.frame_bias))


def _run(fde: FDE, program: Reader, initial: Rules, pc: int) -> Rules:
    """Return the rules that hold at `pc`, by running call frame instructions up to it."""
    code, rules, location = program.rewound(), dict(initial), fde.code.start
    remembered: list[Rules] = []
    while code and location <= pc:
        byte = code.fixed(1)
        opcode, operand = (byte & 0xC0, byte & 0x3F) if byte & 0xC0 else (byte, 0)
        if opcode == DW_CFA_advance_loc:
            location += operand * fde.code_alignment
        elif opcode in (DW_CFA_advance_loc1, DW_CFA_advance_loc2, DW_CFA_advance_loc4):
            location += code.fixed(1 << (opcode - DW_CFA_advance_loc1)) * fde.code_alignment
        elif opcode == DW_CFA_set_loc:
            location = code.pointer(fde.encoding)
        elif opcode == DW_CFA_offset:
            rules[operand] = RegisterRule("at", CFA, code.leb() * fde.data_alignment)
        elif opcode in (DW_CFA_restore, DW_CFA_restore_extended):
            number = operand if opcode == DW_CFA_restore else code.leb()
            rules.pop(number, None)  # With no rule, a register is as the ABI leaves it.
            if number in initial:
                rules[number] = initial[number]
        elif opcode == DW_CFA_remember_state and len(remembered) < MAX_REMEMBERED_STATES:
            remembered.append(dict(rules))
        elif opcode == DW_CFA_restore_state and remembered:
            rules = remembered.pop()
        elif opcode == DW_CFA_GNU_args_size:
            code.leb()
        elif opcode not in (DW_CFA_nop, DW_CFA_AARCH64_negate_ra_state):
            number, rule = _read_rule(opcode, code, rules.get(CFA), fde.data_alignment)
            if number < MAX_REGISTERS:
                rules[number] = rule
    return rules


def _read_rule(opcode: int, code: Reader, cfa: RegisterRule | None, factor: int) -> tuple[int, RegisterRule]:
    """Read an instruction's operands, and return the register that it names and the rule that it sets."""
    if opcode in (DW_CFA_offset_extended, DW_CFA_offset_extended_sf):
        return code.leb(), RegisterRule("at", CFA, code.leb(signed=opcode == DW_CFA_offset_extended_sf) * factor)
    if opcode in (DW_CFA_val_offset, DW_CFA_val_offset_sf):
        return code.leb(), RegisterRule("is", CFA, code.leb(signed=opcode == DW_CFA_val_offset_sf) * factor)
    if opcode in (DW_CFA_expression, DW_CFA_val_expression):
        return code.leb(), RegisterRule("at" if opcode == DW_CFA_expression else "is", code.part(code.leb()))
    if opcode == DW_CFA_undefined:
        return code.leb(), RegisterRule("undefined")
    if opcode in (DW_CFA_same_value, DW_CFA_register):
        number = code.leb()
        return number, RegisterRule("is", number if opcode == DW_CFA_same_value else code.leb())
    if opcode == DW_CFA_def_cfa_expression:
        return CFA, RegisterRule("is", code.part(code.leb()))
    if opcode in (DW_CFA_def_cfa, DW_CFA_def_cfa_sf):
        base = code.leb()
        return CFA, RegisterRule("is", base, code.leb() if opcode == DW_CFA_def_cfa else code.leb(signed=True) * factor)
    if cfa and opcode == DW_CFA_def_cfa_register:
        return CFA, cfa._replace(base=code.leb())
    if cfa and opcode in (DW_CFA_def_cfa_offset, DW_CFA_def_cfa_offset_sf):
        offset = code.leb() if opcode == DW_CFA_def_cfa_offset else code.leb(signed=True) * factor
        return CFA, cfa._replace(offset=offset)
    raise Damaged(f"the unwind instruction {opcode:#x} at {code.address:#x} makes no sense there", code.address)
