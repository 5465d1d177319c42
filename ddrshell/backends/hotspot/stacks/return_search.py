"""Finds the caller of code that was stopped at any instruction, by following the code to its return.

Only the stack pointer and plain moves are tracked. That is enough to pass through a half-built frame,
an epilogue, an adapter or a stub, none of which the VM describes.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ddrshell.arch.cpu import Arch, Instruction, Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames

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


def stepped(cpu: "CpuFrames", path: CodePath) -> Flow:
    """Run one instruction of a path, and return where it leads."""
    try:
        return cpu.step(path)
    except Damaged:
        return Flow("unknown")


def returns(
    cpu: "CpuFrames", registers: Registers, within: range | None = None, with_tail_calls: bool = True
) -> Iterator[Registers]:
    """Yield the registers after each return that the code can reach, then after each jump that may be a tail call.

    A jump out of `within` counts as a tail call.
    """
    paths, seen, tail_calls = [CodePath(cpu.arch, cpu.memory, dict(registers), {})], set[int](), []
    while paths and len(seen) < MAX_INSTRUCTIONS:
        path = paths.pop()
        pc = path.registers[cpu.arch.pc]
        if pc in seen:
            continue
        seen.add(pc)
        kind, target = stepped(cpu, path)
        if kind == "return":
            yield from returned(cpu, path)
        elif kind in ("jump", "branch"):
            taken = path.copy()
            if target is None or (within is not None and target not in within):
                tail_calls.append(taken)
            else:
                taken.set(cpu.arch.pc, target)
                paths.append(taken)
        if kind in ("next", "call", "branch"):
            paths.append(path)
    if with_tail_calls:
        for path in tail_calls:
            yield from returned(cpu, path)


def returned(cpu: "CpuFrames", path: CodePath) -> Iterator[Registers]:
    """Yield the registers after a return from where the path is, if they are known."""
    pc = cpu.leave(path)
    if pc is not None and cpu.arch.sp in path.registers:
        yield cpu.arch.registers(path.registers | {cpu.arch.pc: cpu.arch.code_address(pc)})
