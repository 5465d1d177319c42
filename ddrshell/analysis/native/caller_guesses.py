"""Guesses a native frame's caller where no unwind table describes it: by frame pointer, or by scanning the stack."""

from collections.abc import Iterator

from ddrshell.analysis.native.code_names import generated_code_at
from ddrshell.arch.cpu import Registers
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.signals import SignalContext, apparent_contexts
from ddrshell.target.unwinding.lookup import UnwindTables
from ddrshell.target.unwinding.rules import CFA, caller_by

MAX_SCAN = 1 << 17
MAX_FRAME = 1 << 12
SMALL_FUNCTION = 1 << 9  # bytes: a call to this far below a pc is taken to be a call of its function
# A stack is full of stale return addresses, so one that a scan finds must lead this far on.
CONFIRMING_FRAMES = 4


class CallerGuesser:
    def __init__(self, vm: Vm, tables: UnwindTables) -> None:
        self._vm, self._memory, self._tables = vm, vm.memory, tables
        self._arch = vm.target.arch

    def caller(self, registers: Registers, limit: int | None, at_entry: bool) -> Registers | None:
        """Return a caller whose frame is below `limit`. With `at_entry`, the function may have pushed nothing yet."""
        sp = registers.sp
        stack = self._stack(sp, limit)
        words = self._memory.words(stack.start, len(stack) // WORD)
        if at_entry and (caller := self._at_entry(registers, words)):
            return caller
        if linked := self._by_frame_pointer(registers.fp, stack):
            return linked
        return next(self._scan(registers, stack, words), None)

    def caller_above(self, place: int, limit: int | None) -> Registers | None:
        """Return the caller of the function whose frame holds an address. Its code must be readable."""
        stack = self._stack(place, limit)
        words = self._memory.words(stack.start, min(len(stack), MAX_FRAME) // WORD)
        callers = self._scan(self._arch.registers({}), stack, words)
        return next((caller for caller in callers if self.follows_call(caller.pc)), None)

    def context(self, sp: int, limit: int | None) -> SignalContext | None:
        return next(apparent_contexts(self._vm.target, self._stack(sp, limit)), None)

    def follows_call(self, pc: int) -> bool | None:
        """Return whether a call ends at this address, or None if it is in library code that cannot be read."""
        module = self._vm.target.modules.at(pc)
        try:
            if module is None:
                return generated_code_at(self._vm, pc) is not None and self._vm.target.follows_call(pc)
            return module.loads(pc - 1, "x") and self._vm.target.follows_call(pc)
        except Damaged:
            return None if module else False

    def _at_entry(self, registers: Registers, words: tuple[int, ...]) -> Registers | None:
        """Return the caller, on the assumption that the function has only just been entered."""
        if link := self._arch.link:
            pc, modules = self._arch.code_address(registers.get(link, 0)), self._vm.target.modules
            # A link register that leads into the same module may be left from a call that this function made.
            is_other = modules.at(pc) is not modules.at(registers.pc) or self._calls_near(pc, registers.pc)
            return registers.at(pc, registers.sp) if is_other and self.follows_call(pc) is not False else None
        return registers.at(words[0], registers.sp + WORD) if words and self.follows_call(words[0]) else None

    def _calls_near(self, returns_to: int, pc: int) -> bool:
        """Return whether the call before a return address goes to just below the pc."""
        call, size = returns_to - self._arch.longest_call, self._arch.longest_call
        if not self._memory.readable(call, size):
            return False
        target = self._arch.decode(self._memory.read(call, size), call).target
        return target is not None and 0 <= pc - target < SMALL_FUNCTION and not target <= call <= pc

    def _stack(self, sp: int, limit: int | None) -> range:
        try:
            end = self._memory.extent_at(sp).end
        except Damaged:
            return range(0)
        return range(sp + -sp % WORD, min(end, sp + MAX_SCAN, limit if limit and limit >= sp else end))

    def _by_frame_pointer(self, fp: int, stack: range) -> Registers | None:
        """Return the caller, if `fp` really is a frame pointer."""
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
        """Return the caller with its sp set by its unwind table, which relates both its fp and its sp to the CFA."""
        entry, numbers = self._tables.at(caller.pc - 1), {name: n for n, name in self._arch.dwarf_registers.items()}
        rules = {} if isinstance(entry, str) else entry.rules
        cfa, fp = rules.get(CFA), rules.get(numbers[self._arch.fp])
        if cfa and fp and cfa.base == numbers[self._arch.sp] and (fp.how, fp.base) == ("at", CFA):
            return caller.at(caller.pc, max(caller.fp - fp.offset - cfa.offset, caller.sp))
        return caller

    def _scan(self, registers: Registers, stack: range, words: tuple[int, ...]) -> Iterator[Registers]:
        """Yield the callers that the return addresses among the words of a stack lead to."""
        for index, word in enumerate(map(self._arch.code_address, words)):
            sp = stack.start + index * WORD + self._arch.return_slot
            if sp > registers.sp and (is_return := self.follows_call(word)) is not False:
                # The lost function may have pushed the frame pointer first, or have left it alone.
                untouched = [registers.fp] if is_return else []
                for fp in (*words[index - 1 : index], *untouched):
                    if self._is_confirmed(caller := self._arch.frame(word, sp, fp)):
                        # Where the code cannot be read, the word may as well be a pointer to a function.
                        yield from [caller] if is_return else filter(None, [self._by_frame_pointer(fp, stack)])

    def _is_confirmed(self, first: Registers) -> bool:
        """Return whether a guessed caller has plausible callers of its own."""
        registers: Registers | None = first
        try:
            for step in range(CONFIRMING_FRAMES):
                if registers is None or generated_code_at(self._vm, registers.pc):
                    return step > 0
                sp, entry = registers.sp, self._tables.at(registers.pc - 1)
                if isinstance(entry, str):
                    if (registers := self._by_frame_pointer(registers.fp, self._stack(sp, None))) is None:
                        return False
                elif entry.is_signal:
                    return step > 0
                elif (registers := caller_by(entry.rules, self._memory, registers)) and not self.is_caller(registers):
                    return False
        except Damaged:
            return False
        return True

    def is_caller(self, registers: Registers) -> bool:
        """Return whether the pc can be a return address: it follows a call, or a signal handler returns there."""
        if self.follows_call(registers.pc) is not False or self._tables.returns_from_signal(registers.pc):
            return True
        entry = self._tables.at(registers.pc - 1)
        return not isinstance(entry, str) and entry.is_signal
