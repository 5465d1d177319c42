"""One way through generated code, on which only the stack pointer and plain moves are tracked.

That is enough to pass through a half-built frame, an epilogue, an adapter or a stub, none of which the VM describes.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ddrshell.arch.cpu import Arch, Instruction
from ddrshell.target.memory import WORD, Memory

MAX_INSTRUCTIONS = 3000
MASK = (1 << 64) - 1


class Flow(NamedTuple):
    """Where an instruction leads. A jump is always taken, and a branch may be."""

    kind: Literal["next", "call", "return", "jump", "branch", "trap", "unknown"]
    target: int | None = None


NEXT = Flow("next")


class CodePath:
    """The registers and the stores that are known on one way through the code."""

    def __init__(self, arch: Arch, memory: Memory, registers: dict[str, int], stored: dict[int, int | None]) -> None:
        self.arch, self.memory, self.registers, self.stored = arch, memory, registers, stored

    def copy(self) -> "CodePath":
        return CodePath(self.arch, self.memory, dict(self.registers), dict(self.stored))

    def fetch(self) -> Instruction:
        pc = self.registers[self.arch.pc]
        instruction = self.arch.decode(self.memory.read(pc, self.arch.longest_instruction), pc)
        self.registers[self.arch.pc] = instruction.end
        return instruction

    def plus(self, register: str, offset: int | None) -> int | None:
        base = self.registers.get(register)
        return None if base is None or offset is None else (base + offset) & MASK

    def load(self, address: int | None) -> int | None:
        if address in self.stored:
            return self.stored[address]
        return self.memory.u64(address) if address is not None and self.memory.readable(address, WORD) else None

    def store(self, address: int | None, value: int | None) -> None:
        if address is not None:
            self.stored[address] = value

    def set(self, register: str, value: int | None) -> None:
        if value is None:
            self.registers.pop(register, None)
        else:
            self.registers[register] = value & MASK

    def called(self, changed: Iterable[str]) -> Flow:
        for register in changed:
            self.set(register, None)
        return Flow("call")
