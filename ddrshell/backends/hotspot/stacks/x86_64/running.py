"""The stack of a thread that was running Java code, and so recorded no last Java frame.

Each way of reading its registers is a proposal. One is accepted only if the strict walk from it
passes through nothing but described call sites, all the way to the thread's first frame.
"""

from collections.abc import Iterator
from itertools import islice

from ddrshell.arch.cpu import Registers
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.nmethod import NMethod, Scope
from ddrshell.backends.hotspot.stacks.activation import Activation, Cursor
from ddrshell.backends.hotspot.stacks.chunks import LINKAGE
from ddrshell.backends.hotspot.stacks.unwinder import Step, Unwinder
from ddrshell.backends.hotspot.stacks.x86_64.next_safepoint import scopes_ahead
from ddrshell.backends.hotspot.stacks.x86_64.return_search import returns
from ddrshell.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signals import apparent_contexts

MAX_HELPER_FRAMES = 24
MAX_PROPOSALS = 40
MAX_STACK_SCAN = 1 << 20

Proposal = tuple[list[Step], Cursor]


def interrupted_contexts(target: Target, sp: int, stack: range) -> list[Registers]:
    """The registers that signal handlers running on this stack have interrupted, the outermost first."""
    if sp not in stack:
        return []
    contexts = apparent_contexts(target, range(sp - sp % WORD, min(stack.stop, sp + MAX_STACK_SCAN)))
    return [found.registers for found in contexts if found.address < found.registers.sp < stack.stop][::-1]


class RunningStack:
    def __init__(self, unwinder: Unwinder, stack: range) -> None:
        self.unwinder = unwinder
        self.memory = unwinder.vm.memory
        self.stack = stack
        self._visited: set[tuple[int, int]] = set()

    def walk(self, registers: Registers) -> list[Step] | None:
        """None if no reading of the registers holds."""
        for steps, cursor in islice(self._proposals(registers, 0), MAX_PROPOSALS):
            try:
                return [*steps, *self.unwinder.walk(cursor)]
            except Damaged:
                continue
        return None

    def _proposals(self, registers: Registers, depth: int) -> Iterator[Proposal]:
        """`depth` counts the stubs and native functions that have been left."""
        pc, sp = registers.pc, registers.sp
        if sp not in self.stack or depth > MAX_HELPER_FRAMES or (pc, sp) in self._visited:
            return
        self._visited.add((pc, sp))
        code = self.unwinder.code
        try:
            blob = code.blob_at(pc)
            if pc in code.interpreter:
                yield from self._in_interpreter(registers, running=depth == 0)
            elif isinstance(blob, NMethod) and blob.frame_size >= LINKAGE:
                yield from self._in_compiled(blob, registers, running=depth == 0)
            else:
                if depth and blob is not None and (pc == code.call_stub_return or blob.frame_size > 0):
                    yield [], _cursor(registers)
                for caller in self._callers(registers, blob):
                    if self._is_return_address(caller.pc):
                        yield from self._proposals(caller, depth + 1)
        except Damaged:
            return

    def _callers(self, registers: Registers, blob: Blob | None) -> Iterator[Registers]:
        sp, fp = registers.sp, registers.fp
        if not self.memory.readable(registers.pc):  # A call to nowhere, or to code that the core lacks.
            yield registers.at(self.memory.u64(sp), sp + WORD)
        # Where a stub jumps on to a method, the call is as good as made.
        for within in (range(blob.address, blob.end), None) if blob else (None,):
            for caller in returns(self.memory, registers, within):
                yield caller
                if blob and "r13" in caller:  # An adapter keeps its caller's sp there.
                    yield caller.at(caller.pc, caller["r13"])
        if sp <= fp < self.stack.stop - LINKAGE:
            yield registers.arch.linked_frame(fp, self.memory.words(fp, 2))

    def _is_return_address(self, pc: int) -> bool:
        return self.unwinder.code.blob_at(pc) is not None or (
            self.memory.readable(pc - WORD, WORD) and self.unwinder.vm.target.follows_call(pc)
        )

    def _in_compiled(self, code: NMethod, registers: Registers, running: bool) -> Iterator[Proposal]:
        cursor = _cursor(registers)
        if not running and (code.scopes_at(cursor.pc) or cursor.pc in code.deopt_handlers):
            yield [], cursor._replace(restored=registers)
            return
        if not running and not self.unwinder.vm.target.follows_call(cursor.pc):
            return
        callers = [
            _cursor(found) for found in islice(returns(self.memory, registers, range(code.address, code.end)), 4)
        ]
        if cursor.pc >= code.frame_complete:
            callers.append(self.unwinder.caller_of(code, cursor))  # A loop that never ends has no return.
        for caller in callers:
            sp = caller.sp - code.frame_size
            if cursor.pc < code.frame_complete or code.is_native or cursor.sp > sp:
                at_entry = cursor.pc < code.frame_complete and not code.is_native
                scopes = [Scope(code.method, 0 if at_entry else None)]
            else:
                scopes = [*scopes_ahead(code, cursor.pc)]
            top = Activation(cursor._replace(sp=sp), None, code, scopes, exact=False, registers=registers)
            yield [top], caller

    def _in_interpreter(self, registers: Registers, running: bool) -> Iterator[Proposal]:
        interpreter, cursor = self.unwinder.interpreter, _cursor(registers)
        sp, fp = cursor.sp, cursor.fp
        if fp in self.stack and fp - sp >= interpreter.fixed_size:
            try:
                state = interpreter.read(fp, sp, registers.get("r13", 0))
                # r14 holds the locals of the method that runs, which is not yet or no longer the frame at rbp.
                if not running or state.locals == registers.get("r14") or self._keeps_frame(cursor.pc):
                    yield [Activation(cursor, interpreted=state, registers=registers)], state.caller
            except Damaged:
                pass
        if not running:
            return
        if 0 <= fp - sp < interpreter.fixed_size:
            link, pc = self.memory.words(fp, 2)
            yield [], Cursor(pc, registers["r13"] if fp == sp else self.memory.u64(fp - WORD), link)
        # Outside its frame, a method keeps its return address and its caller's sp in registers or on top of the stack.
        pushed = self.memory.words(sp, 2)
        above_saved_fp = pushed[1:] if pushed[0] == fp else ()
        for pc in (pushed[0], registers["rax"], registers["r13"], *above_saved_fp):
            for caller_sp in (registers["r13"], registers["rbx"], sp):
                if caller_sp in self.stack:
                    yield [], Cursor(pc, caller_sp, fp)

    def _keeps_frame(self, pc: int) -> bool:
        """Whether rbp is the current frame throughout this part of the interpreter."""
        codelet = self.unwinder.code.codelet_at(pc)
        if codelet is None:
            return False
        return "return" not in codelet.description if codelet.is_bytecode else "return entry" in codelet.description


def _cursor(registers: Registers) -> Cursor:
    return Cursor(registers.pc, registers.sp, registers.fp)
