"""Finds the caller of code that was stopped at any instruction, by following the code to its return.

Only the stack pointer and plain moves are tracked. That is enough to pass through a half-built frame,
an epilogue, an adapter or a stub, none of which the VM describes.
"""

from collections.abc import Iterator
from typing import Any

from ddrshell.arch.cpu import Registers
from ddrshell.arch.x86_64 import ARCH
from ddrshell.backends.hotspot.stacks.x86_64.frame_layout import REGISTERS
from ddrshell.errors import Damaged
from ddrshell.target.memory import WORD, Memory

MAX_INSTRUCTIONS = 3000
MASK = (1 << 64) - 1
CALLER_SAVED = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")
DEAD_ENDS = ("hlt", "int3", "ud2")
ARITHMETIC = {"add": int.__add__, "sub": int.__sub__, "and": int.__and__}
# The whole register that each narrower name is part of.
WHOLE = {
    **{f"{name}{suffix}": name for name in REGISTERS[8:] for suffix in "dwb"},
    **{part: name for name in REGISTERS[:8] for part in (f"e{name[1:]}", name[1:], f"{name[1:].rstrip('x')}l")},
}


def returns(memory: Memory, registers: Registers, within: range | None = None) -> Iterator[Registers]:
    """The registers after each return that the code can reach, then after each jump that may be a tail call.

    A jump out of `within` counts as a tail call.
    """
    paths, seen, tail_calls = [_Path(memory, dict(registers), {})], set[int](), []
    while paths and len(seen) < MAX_INSTRUCTIONS:
        path = paths.pop()
        pc = path.registers["rip"]
        if pc in seen:
            continue
        seen.add(pc)
        instruction = path.fetch()
        if instruction is None or instruction.mnemonic in DEAD_ENDS:
            continue
        name = instruction.mnemonic.split()[-1]
        if name == "ret":
            yield from path.returned()
        elif name.startswith("j"):
            target = path.value(instruction, instruction.operands[0])
            taken = _Path(memory, dict(path.registers), dict(path.stored))
            if target is None or (within is not None and target not in within):
                tail_calls.append(taken)
            else:
                taken.registers["rip"] = target
                paths.append(taken)
            if name != "jmp":
                paths.append(path)
        else:
            path.execute(instruction)
            paths.append(path)
    for path in tail_calls:
        yield from path.returned()


class _Path:
    def __init__(self, memory: Memory, registers: dict[str, int], stored: dict[int, int | None]) -> None:
        self.memory, self.registers, self.stored = memory, registers, stored

    def fetch(self) -> Any:
        pc = self.registers["rip"]
        try:
            instruction = next(ARCH.disassembler.disasm(self.memory.read(pc, ARCH.longest_instruction), pc, 1), None)
        except Damaged:
            return None
        self.registers["rip"] += instruction.size if instruction else 0
        return instruction

    def returned(self) -> Iterator[Registers]:
        self._set("rip", self._pop())
        if "rip" in self.registers:
            yield ARCH.registers(self.registers)

    def execute(self, instruction: Any) -> None:
        name, operands = instruction.mnemonic, instruction.operands
        if name in ("push", "pushfq"):
            value = self.value(instruction, operands[0]) if operands else None
            if "rsp" in self.registers:
                self.registers["rsp"] -= WORD
                self.stored[self.registers["rsp"]] = value
        elif name == "popfq":
            self._pop()
        elif name == "pop":
            self._assign(instruction, self._pop())
        elif name == "leave":
            self._set("rsp", self.registers.get("rbp"))
            self._set("rbp", self._pop())
        elif name == "call":
            for register in CALLER_SAVED:
                self._set(register, None)
        elif name in ("mov", "movabs"):
            self._assign(instruction, self.value(instruction, operands[1]))
        elif name == "lea":
            self._assign(instruction, self._address(instruction, operands[1]))
        elif name in ARITHMETIC:
            left, right = (self.value(instruction, operand) for operand in operands[-2:])
            self._assign(instruction, None if left is None or right is None else ARITHMETIC[name](left, right))
        else:
            for register in instruction.regs_access()[1]:
                self._set(instruction.reg_name(register), None)

    def value(self, instruction: Any, operand: Any) -> int | None:
        import capstone

        if operand.type == capstone.CS_OP_IMM:
            return int(operand.imm)
        if operand.type == capstone.CS_OP_REG:
            return self.registers.get(instruction.reg_name(operand.reg))
        return self._load(self._address(instruction, operand)) if operand.size == WORD else None

    def _assign(self, instruction: Any, value: int | None) -> None:
        import capstone

        target = instruction.operands[0]
        if target.type == capstone.CS_OP_REG:
            self._set(instruction.reg_name(target.reg), value)
        elif (address := self._address(instruction, target)) is not None:
            self.stored[address] = value if target.size == WORD else None

    def _address(self, instruction: Any, operand: Any) -> int | None:
        place = operand.mem
        base = self.registers.get(instruction.reg_name(place.base)) if place.base else None
        return None if base is None or place.index or place.segment else int(base + place.disp)

    def _load(self, address: int | None) -> int | None:
        if address in self.stored:
            return self.stored[address]
        return self.memory.u64(address) if address is not None and self.memory.readable(address, WORD) else None

    def _pop(self) -> int | None:
        sp = self.registers.get("rsp")
        self._set("rsp", None if sp is None else sp + WORD)
        return self._load(sp)

    def _set(self, register: str, value: int | None) -> None:
        if value is None or register in WHOLE:
            self.registers.pop(WHOLE.get(register, register), None)
        else:
            self.registers[register] = value & MASK
