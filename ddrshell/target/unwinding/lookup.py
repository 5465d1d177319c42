"""The unwind rules for each pc, whichever library it is in."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.process import Target
from ddrshell.target.unwinding.ehframe import description_at
from ddrshell.target.unwinding.rules import Rules, caller_by, rules_at


class Unwinding(NamedTuple):
    rules: Rules
    is_signal: bool  # A signal handler returns here.


class UnwindTables:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._found: dict[int, Unwinding | str] = {}

    def at(self, pc: int) -> Unwinding | str:
        """How to find the caller, or why that is not known. Raises Damaged for a broken table."""
        if pc not in self._found:
            self._found[pc] = self._find(pc)
        return self._found[pc]

    def returns_from_signal(self, pc: int) -> bool:
        """Whether a signal handler returns there. On most CPUs the kernel's own code for that has no table."""
        code, memory = self._target.arch.signal_return, self._target.memory
        return bool(code) and memory.readable(pc, len(code)) and memory.read(pc, len(code)) == code

    def callers(self, registers: Registers) -> Iterator[Registers]:
        """The registers in each caller, innermost first, as far as the tables prove them."""
        instruction = registers.pc
        with suppress(Damaged):
            while not isinstance(found := self.at(instruction), str) and not found.is_signal:
                caller = caller_by(found.rules, self._target.memory, registers)
                if caller is None or caller.sp <= registers.sp - (
                    instruction == registers.pc and bool(registers.arch.link)
                ):
                    return
                yield caller
                registers, instruction = caller, caller.pc - 1

    def _find(self, pc: int) -> Unwinding | str:
        module = self._target.module_at(pc)
        if module is None:
            return "this code is in no library, so it has no unwind table"
        try:
            description = description_at(self._target.memory, module, pc)
        except Fault:
            return f"the dump lacks the unwind tables of {module.name}"
        if description is None:
            return f"{module.name} has no unwind information for this function"
        return Unwinding(rules_at(description, pc), description.is_signal)
