"""Where a caller may be when no unwind table says."""

from collections.abc import Iterator

from ddrshell.dump import elf
from ddrshell.errors import Damaged
from ddrshell.jvm.code import Registers
from ddrshell.jvm.hotspot.stacks.returns import follows_call
from ddrshell.jvm.vm import Vm
from ddrshell.native.names import Names
from ddrshell.native.signals import WORD, SignalContext, apparent_contexts

MAX_SCAN = 1 << 18


class Guesses:
    def __init__(self, vm: Vm, names: Names) -> None:
        self._vm, self._memory, self._names = vm, vm.memory, names

    def caller(self, registers: Registers, limit: int | None, at_entry: bool) -> Registers | None:
        """A caller whose frame is below `limit`. `at_entry`: the function may not have pushed anything yet."""
        stack = self._stack(registers["rsp"], limit)
        for caller in self._by_convention(registers, stack, at_entry):
            if self._returns_there(caller["rip"]) is not False:
                return caller
        for index, word in enumerate(self._memory.words(stack.start, len(stack) // WORD)):
            if self._returns_there(word):
                kept = {"rbp": registers["rbp"]} if "rbp" in registers else {}
                return {**kept, "rip": word, "rsp": stack.start + (index + 1) * WORD}
        return None

    def context(self, sp: int, limit: int | None) -> SignalContext | None:
        return next(apparent_contexts(self._memory, self._stack(sp, limit)), None)

    def _stack(self, sp: int, limit: int | None) -> range:
        try:
            end = self._memory.extent_at(sp).end
        except Damaged:
            return range(0)
        return range(sp + -sp % WORD, min(end, sp + MAX_SCAN, limit if limit and limit >= sp else end))

    def _by_convention(self, registers: Registers, stack: range, at_entry: bool) -> Iterator[Registers]:
        sp, fp = registers["rsp"], registers.get("rbp", 0)
        if at_entry and sp in stack and sp + WORD - 1 in stack:
            yield {**registers, "rip": self._memory.u64(sp), "rsp": sp + WORD}
        if fp in stack and fp + 2 * WORD - 1 in stack:
            link, pc = self._memory.words(fp, 2)
            yield {"rip": pc, "rsp": fp + 2 * WORD, "rbp": link}

    def _returns_there(self, pc: int) -> bool | None:
        """Whether a call ends at this address; None if it is in a library's code that cannot be read."""
        module = self._vm.core.modules.at(pc)
        try:
            if module is None:
                return self._vm.code.at(pc) is not None and follows_call(self._memory, pc)
            code = (header for header in module.headers if header.type == elf.PT_LOAD and header.flags & elf.EXECUTABLE)
            if not any(0 < pc - module.bias - header.address <= header.memory_size for header in code):
                return False
            return follows_call(self._memory, pc)
        except Damaged:
            return None if module else False
