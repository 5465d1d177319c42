"""HotSpot on x86-64. Source: cpu/x86/frame_x86.hpp and register_x86.hpp, JDK 8 to 25."""

from collections.abc import Iterator
from typing import Any

from ddrshell.arch.cpu import Arch, Registers
from ddrshell.arch.x86_64 import ARCH
from ddrshell.backends.hotspot.stacks.code_paths import NEXT, CodePath, Flow
from ddrshell.backends.hotspot.stacks.cpus.frames import Cursor, InterpreterLayout, LinkedFrames
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.target.memory import WORD

REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{number}" for number in range(8, 16)))
CALLER_SAVED = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")
TRAPS = ("hlt", "int3", "ud2")
ARITHMETIC = {"add": int.__add__, "sub": int.__sub__, "and": int.__and__}
# The whole register that each narrower name is part of.
WHOLE = {
    **{f"{name}{suffix}": name for name in REGISTERS[8:] for suffix in "dwb"},
    **{part: name for name in REGISTERS[:8] for part in (f"e{name[1:]}", name[1:], f"{name[1:].rstrip('x')}l")},
}


class X86Frames(LinkedFrames):
    registers, saved_fp, frame_pc_sp_fp = REGISTERS, 2 * REGISTERS.index("rbp"), (1, -1, -2)
    bcp_register, locals_register, operands_register, sender_sp_register = "r13", "r14", "rsp", "r13"

    def __init__(self, types: VmStructs, arch: Arch) -> None:
        super().__init__(types, arch)
        has_mirror = types.release > 8  # It follows the method.
        self.interpreter = InterpreterLayout(-1, -2, -3, *(word - has_mirror for word in (-6, -7, -8, -8)))

    def call_wrapper(self, fp: int) -> int:
        return self.memory.u64(fp + self.types.constant("frame", "entry_frame_call_wrapper_offset") * WORD)

    def is_poll(self, address: int) -> bool:
        code = self.memory.read(address, 3).removeprefix(b"\x41")
        return code[0] == 0x85 and code[1] < 8  # test eax against memory

    def outside_interpreted_frame(self, registers: Registers, fixed_size: int) -> Iterator[Cursor]:
        sp, fp = registers.sp, registers.fp
        if 0 <= fp - sp < fixed_size:
            link, pc = self.memory.words(fp, 2)
            yield Cursor(pc, registers["r13"] if fp == sp else self.memory.u64(fp - WORD), link)
        # Outside its frame, a method keeps its return address and its caller's sp in registers or on top of the stack.
        pushed = self.memory.words(sp, 2)
        above_saved_fp = pushed[1:] if pushed[0] == fp else ()
        for pc in (pushed[0], registers["rax"], registers["r13"], *above_saved_fp):
            yield from (Cursor(pc, caller_sp, fp) for caller_sp in (registers["r13"], registers["rbx"], sp))

    def leave(self, path: CodePath) -> int | None:
        return _pop(path)

    def step(self, path: CodePath) -> Flow:
        pc = path.registers["rip"]
        instruction = next(ARCH.disassembler.disasm(self.memory.read(pc, ARCH.longest_instruction), pc, 1), None)
        if instruction is None:
            return Flow("unknown")
        path.registers["rip"] += instruction.size
        name = instruction.mnemonic.split()[-1]
        if name in TRAPS or name == "ret":
            return Flow("return" if name == "ret" else "trap")
        if name.startswith("j"):
            return Flow("jump" if name == "jmp" else "branch", _value(path, instruction, instruction.operands[0]))
        if name == "call":
            return path.called(CALLER_SAVED)
        _execute(path, instruction)
        return NEXT


def _execute(path: CodePath, instruction: Any) -> None:
    name, operands = instruction.mnemonic, instruction.operands
    if name in ("push", "pushfq"):
        value = _value(path, instruction, operands[0]) if operands else None
        path.set("rsp", path.plus("rsp", -WORD))
        path.store(path.registers.get("rsp"), value)
    elif name == "popfq":
        _pop(path)
    elif name == "pop":
        _assign(path, instruction, _pop(path))
    elif name == "leave":
        path.set("rsp", path.registers.get("rbp"))
        path.set("rbp", _pop(path))
    elif name in ("mov", "movabs"):
        _assign(path, instruction, _value(path, instruction, operands[1]))
    elif name == "lea":
        _assign(path, instruction, _address(path, instruction, operands[1]))
    elif name in ARITHMETIC:
        left, right = (_value(path, instruction, operand) for operand in operands[-2:])
        _assign(path, instruction, None if left is None or right is None else ARITHMETIC[name](left, right))
    else:
        for register in map(instruction.reg_name, instruction.regs_access()[1]):
            path.set(WHOLE.get(register, register), None)


def _value(path: CodePath, instruction: Any, operand: Any) -> int | None:
    import capstone

    if operand.type == capstone.CS_OP_IMM:
        return int(operand.imm)
    if operand.type == capstone.CS_OP_REG:
        return path.registers.get(instruction.reg_name(operand.reg))
    return path.load(_address(path, instruction, operand)) if operand.size == WORD else None


def _assign(path: CodePath, instruction: Any, value: int | None) -> None:
    import capstone

    target = instruction.operands[0]
    if target.type == capstone.CS_OP_REG:
        register = instruction.reg_name(target.reg)
        path.set(WHOLE.get(register, register), None if register in WHOLE else value)
    else:
        path.store(_address(path, instruction, target), value if target.size == WORD else None)


def _address(path: CodePath, instruction: Any, operand: Any) -> int | None:
    place = operand.mem
    is_plain = place.base and not (place.index or place.segment)
    return path.plus(instruction.reg_name(place.base), place.disp) if is_plain else None


def _pop(path: CodePath) -> int | None:
    sp = path.registers.get("rsp")
    path.set("rsp", path.plus("rsp", WORD))
    return path.load(sp)
