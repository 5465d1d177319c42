"""The unwind rules for each pc, whichever library it is in."""

from typing import NamedTuple

from ddrshell.dump.memory import Memory
from ddrshell.errors import Fault
from ddrshell.native.ehframe import description_at
from ddrshell.native.names import Names
from ddrshell.native.rules import Rules, rules_at


class Unwinding(NamedTuple):
    rules: Rules
    is_signal: bool  # A signal handler returns here.


class UnwindTables:
    def __init__(self, memory: Memory, names: Names) -> None:
        self._memory, self._names = memory, names
        self._found: dict[int, Unwinding | str] = {}

    def at(self, pc: int) -> Unwinding | str:
        """How to find the caller, or why that is not known. Raises Damaged for a broken table."""
        if pc not in self._found:
            self._found[pc] = self._find(pc)
        return self._found[pc]

    def _find(self, pc: int) -> Unwinding | str:
        module = self._names.module_at(pc)
        if module is None:
            return "this code is in no library, so it has no unwind table"
        try:
            description = description_at(self._memory, module, pc)
        except Fault:
            return f"the dump lacks the unwind tables of {module.name}"
        if description is None:
            return f"{module.name} has no unwind information for this function"
        return Unwinding(rules_at(description, pc), description.is_signal)
