"""The unwind rules for each pc, whichever library it is in."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.process import Target
from ddrshell.target.unwinding.ehframe import fde_at
from ddrshell.target.unwinding.rules import Rules, caller_by, rules_at


class Unwinding(NamedTuple):
    rules: Rules
    is_signal: bool  # A signal handler returns here.


class UnwindTables:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._by_pc: dict[int, Unwinding | str] = {}

    def at(self, pc: int) -> Unwinding | str:
        """Return how to find the caller, or why that is not known. Raise Damaged for a broken table."""
        if pc not in self._by_pc:
            self._by_pc[pc] = self._find(pc)
        return self._by_pc[pc]

    def returns_from_signal(self, pc: int) -> bool:
        """Return whether a signal handler returns there. On most CPUs that code has no unwind table."""
        code, memory = self._target.arch.signal_return, self._target.memory
        return bool(code) and memory.readable(pc, len(code)) and memory.read(pc, len(code)) == code

    def callers(self, registers: Registers) -> Iterator[Registers]:
        """Yield the registers of each caller, innermost first, as far as the tables prove them."""
        instruction = registers.pc
        with suppress(Damaged):
            while not isinstance(entry := self.at(instruction), str) and not entry.is_signal:
                caller = caller_by(entry.rules, self._target.memory, registers)
                may_be_leaf = instruction == registers.pc and bool(registers.arch.link)  # It may share its caller's sp.
                if caller is None or caller.sp <= registers.sp - may_be_leaf:
                    return
                yield caller
                registers, instruction = caller, caller.pc - 1

    def _find(self, pc: int) -> Unwinding | str:
        module = self._target.module_at(pc)
        if module is None:
            return "this code is in no library, so it has no unwind table"
        try:
            fde = fde_at(self._target.memory, module, pc)
        except Fault:
            return f"the dump lacks the unwind tables of {module.name}"
        if fde is None:
            return f"{module.name} has no unwind information for this function"
        return Unwinding(rules_at(fde, pc), fde.is_signal)
