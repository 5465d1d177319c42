"""Where a caller may be when no unwind table says."""

from collections.abc import Iterator

from ddrshell.arch.cpu import Registers
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.signals import SignalContext, apparent_contexts
from ddrshell.target.unwinding.lookup import UnwindTables
from ddrshell.target.unwinding.rules import FRAME, caller_by

MAX_SCAN = 1 << 17
MAX_FRAME, SMALL_FUNCTION = 1 << 12, 1 << 9
# A stack is full of stale return addresses, so one that a scan finds must lead this far on.
CONFIRMING_FRAMES = 4


class Guesses:
    def __init__(self, vm: Vm, tables: UnwindTables) -> None:
        self._vm, self._memory, self._tables = vm, vm.memory, tables
        self._arch = vm.target.arch

    def caller(self, registers: Registers, limit: int | None, at_entry: bool) -> Registers | None:
        """A caller whose frame is below `limit`. `at_entry`: the function may not have pushed anything yet."""
        sp = registers.sp
        stack = self._stack(sp, limit)
        words = self._memory.words(stack.start, len(stack) // WORD)
        if at_entry and (caller := self._at_entry(registers, words)):
            return caller
        if linked := self._linked(registers.fp, stack):
            return linked
        return next(self._scan(registers, stack, words), None)

    def caller_above(self, place: int, limit: int | None) -> Registers | None:
        """The caller of the function whose frame has this address in it. Only code that can be read is believed."""
        stack = self._stack(place, limit)
        words = self._memory.words(stack.start, min(len(stack), MAX_FRAME) // WORD)
        return next(
            (found for found in self._scan(self._arch.registers({}), stack, words) if self.returns_there(found.pc)),
            None,
        )

    def context(self, sp: int, limit: int | None) -> SignalContext | None:
        return next(apparent_contexts(self._vm.target, self._stack(sp, limit)), None)

    def returns_there(self, pc: int) -> bool | None:
        """Whether a call ends at this address; None if it is in a library's code that cannot be read."""
        module = self._vm.target.modules.at(pc)
        try:
            if module is None:
                return self._vm.code.at(pc) is not None and self._vm.target.follows_call(pc)
            if not module.loads(pc - 1, "x"):
                return False
            return self._vm.target.follows_call(pc)
        except Damaged:
            return None if module else False

    def _at_entry(self, registers: Registers, words: tuple[int, ...]) -> Registers | None:
        """A link register that leads into the same module may be left from a call that this function made."""
        if link := self._arch.link:
            pc, modules = self._arch.code_address(registers.get(link, 0)), self._vm.target.modules
            is_other = modules.at(pc) is not modules.at(registers.pc) or self._calls_near(pc, registers.pc)
            return registers.at(pc, registers.sp) if is_other and self.returns_there(pc) is not False else None
        return registers.at(words[0], registers.sp + WORD) if words and self.returns_there(words[0]) else None

    def _calls_near(self, returns_to: int, pc: int) -> bool:
        """Whether the call before a return address goes to just below the pc."""
        call, size = returns_to - self._arch.longest_call, self._arch.longest_call
        target = (
            self._arch.decode(self._memory.read(call, size), call).target if self._memory.readable(call, size) else None
        )
        return target is not None and 0 <= pc - target < SMALL_FUNCTION and not target <= call <= pc

    def _stack(self, sp: int, limit: int | None) -> range:
        try:
            end = self._memory.extent_at(sp).end
        except Damaged:
            return range(0)
        return range(sp + -sp % WORD, min(end, sp + MAX_SCAN, limit if limit and limit >= sp else end))

    def _linked(self, fp: int, stack: range) -> Registers | None:
        """The caller, if this is a frame pointer."""
        if fp % WORD or fp not in stack or fp + 2 * WORD - 1 not in stack:
            return None
        try:
            caller = self._arch.linked_frame(self._memory.words, fp)
            if caller is None or not self.is_caller(caller):
                return None
            return caller if self._arch.sp_follows_from_link else self._with_sp(caller)
        except Damaged:
            return None

    def _with_sp(self, caller: Registers) -> Registers:
        """Its table tells how far its frame pointer, and its sp, lie from the top of its frame."""
        found, numbers = self._tables.at(caller.pc - 1), {name: n for n, name in self._arch.dwarf_registers.items()}
        frame, link = (None if isinstance(found, str) else found.rules.get(n) for n in (FRAME, numbers[self._arch.fp]))
        if frame and link and frame.base == numbers[self._arch.sp] and (link.how, link.base) == ("at", FRAME):
            return caller.at(caller.pc, max(caller.fp - link.offset - frame.offset, caller.sp))
        return caller

    def _scan(self, registers: Registers, stack: range, words: tuple[int, ...]) -> Iterator[Registers]:
        for index, word in enumerate(map(self._arch.code_address, words)):
            sp = stack.start + index * WORD + self._arch.return_slot
            if sp > registers.sp and (verdict := self.returns_there(word)) is not False:
                # The lost function may have pushed the frame pointer first, or have left it alone.
                untouched = [registers.fp] if verdict else []
                for fp in (*words[index - 1 : index], *untouched):
                    if self._leads_on(caller := self._arch.frame(word, sp, fp)):
                        # Where the code cannot be read, the word may as well be a pointer to a function.
                        yield from [caller] if verdict else filter(None, [self._linked(fp, stack)])

    def _leads_on(self, first: Registers) -> bool:
        registers: Registers | None = first
        try:
            for step in range(CONFIRMING_FRAMES):
                if registers is None or self._vm.code.at(registers.pc):
                    return step > 0
                sp, found = registers.sp, self._tables.at(registers.pc - 1)
                if isinstance(found, str):
                    if (registers := self._linked(registers.fp, self._stack(sp, None))) is None:
                        return False
                elif found.is_signal:
                    return step > 0
                elif (registers := caller_by(found.rules, self._memory, registers)) and not self.is_caller(registers):
                    return False
        except Damaged:
            return False
        return True

    def is_caller(self, registers: Registers) -> bool:
        """The kernel makes a handler return to code that follows no call."""
        if self.returns_there(registers.pc) is not False or self._tables.returns_from_signal(registers.pc):
            return True
        found = self._tables.at(registers.pc - 1)
        return not isinstance(found, str) and found.is_signal
