"""The stack of a thread that was running Java code, and so recorded no last Java frame.

Each way of reading its registers is a proposal. One is accepted only if the strict walk from it
passes through nothing but described call sites, all the way to the thread's first frame.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ddrshell.arch.cpu import Registers
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.code_paths import MAX_INSTRUCTIONS, CodePath
from ddrshell.backends.hotspot.stacks.cpus.frames import LINKAGE, CpuFrames, Cursor
from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder, Step
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signals import apparent_contexts
from ddrshell.target.unwinding.lookup import UnwindTables

MAX_HELPER_FRAMES = 24
MAX_PROPOSALS = 40
MAX_STACK_SCAN = 1 << 20

Proposal = tuple[list[Step], Cursor]


def interrupted_contexts(target: Target, sp: int, stack: range) -> list[Registers]:
    """Return the registers that signal handlers running on this stack have interrupted, the outermost first."""
    if sp not in stack:
        return []
    contexts = apparent_contexts(target, range(sp - sp % WORD, min(stack.stop, sp + MAX_STACK_SCAN)))
    return [context.registers for context in contexts if context.address < context.registers.sp < stack.stop][::-1]


class RunningStack:
    def __init__(self, target: Target, unwinder: JavaUnwinder, stack: range) -> None:
        self.target, self.unwinder, self.stack = target, unwinder, stack
        self.memory, self.cpu = unwinder.memory, unwinder.cpu
        self._visited: set[tuple[int, int]] = set()

    def walk(self, registers: Registers) -> list[Step] | None:
        """Return the whole stack, or None if no reading of the registers holds."""
        for steps, cursor in islice(self._proposals(registers, 0), MAX_PROPOSALS):
            with suppress(Damaged):
                return [*steps, *self.unwinder.walk(cursor)]
        return None

    def _proposals(self, registers: Registers, depth: int) -> Iterator[Proposal]:
        """Yield innermost frames, each with where to go on. `depth` counts the stubs and native functions left."""
        pc, sp = registers.pc, registers.sp
        if sp not in self.stack or depth > MAX_HELPER_FRAMES or (pc, sp) in self._visited:
            return
        self._visited.add((pc, sp))
        code = self.unwinder.code
        with suppress(Damaged):
            blob = code.blob_at(pc)
            if pc in code.interpreter:
                yield from self._interpreter_proposals(registers, running=depth == 0)
            elif isinstance(blob, NMethod) and blob.frame_size >= LINKAGE and not blob.is_trampoline(pc):
                yield from self._compiled_proposals(blob, registers, running=depth == 0)
            else:
                if depth and blob is not None and (pc == code.call_stub_return or blob.frame_size > 0):
                    yield [], self.cpu.cursor(registers)
                for caller in self._callers(registers, blob):
                    if self._is_return_address(caller.pc):
                        yield from self._proposals(caller, depth + 1)

    def _callers(self, registers: Registers, blob: Blob | None) -> Iterator[Registers]:
        cpu, sp, fp = self.cpu, registers.sp, registers.fp
        if not self.memory.readable(registers.pc):  # A call to nowhere, or to code that the core lacks.
            yield from cpu.returned(CodePath(cpu.arch, self.memory, dict(registers), {}))
        # Where a stub jumps on to a method, the call is as good as made.
        limits = [range(blob.address, blob.end), None] if blob else [None]
        for within in limits:
            for caller in cpu.returns(registers, within):
                yield caller
                if blob and cpu.sender_sp_register in caller and not cpu.has_back_chain:  # as in an adapter
                    yield caller.at(caller.pc, caller[cpu.sender_sp_register])
        if sp <= fp < self.stack.stop - LINKAGE and (linked := cpu.arch.linked_frame(self.memory.words, fp)):
            yield linked
        if blob is None:
            yield from islice(UnwindTables(self.target).callers(registers), 1)

    def _is_return_address(self, pc: int) -> bool:
        return self.unwinder.code.blob_at(pc) is not None or (
            self.memory.readable(pc - WORD, WORD) and self.target.follows_call(pc)
        )

    def _compiled_proposals(self, code: NMethod, registers: Registers, running: bool) -> Iterator[Proposal]:
        cursor = self.cpu.cursor(registers)
        if not running and (code.scopes_at(cursor.pc) or cursor.pc in code.deopt_handlers):
            yield [], cursor._replace(restored=registers)
            return
        if not running and not self.target.follows_call(cursor.pc):
            return
        is_built = cursor.pc >= code.frame_complete
        # A jump out of a whole frame leaves a link register as the method's last call set it.
        ways = self.cpu.returns(registers, range(code.address, code.end), not (is_built and self.cpu.arch.link))
        callers = list(map(self.cpu.cursor, islice(ways, 4)))
        if is_built:
            callers.append(self.unwinder.caller_of(code, cursor))  # A loop that never ends has no return.
        for caller in callers:
            sp = caller.sp - code.frame_size
            if cursor.pc < code.frame_complete or code.is_native or cursor.sp > sp:
                at_entry = cursor.pc < code.frame_complete and not code.is_native
                scopes = [ScopeDesc(code.method, 0 if at_entry else None)]
            else:
                scopes = [*_scopes_ahead(self.cpu, code, cursor.pc)]
            own = cursor._replace(sp=sp, fp=caller.sp if self.cpu.has_back_chain else cursor.fp)
            top = Activation(self.cpu, own, None, code, scopes, exact=False, registers=registers)
            yield [top], caller

    def _interpreter_proposals(self, registers: Registers, running: bool) -> Iterator[Proposal]:
        interpreter, cursor = self.unwinder.interpreter, self.cpu.cursor(registers)
        sp, fp, operands = cursor.sp, cursor.fp, registers.get(self.cpu.operands_register, 0) * running
        if fp in self.stack and fp - sp >= interpreter.fixed_size:
            with suppress(Damaged):
                state = interpreter.read(fp, sp, registers.get(self.cpu.bcp_register, 0), operands)
                # A register holds the locals of the method that runs, which may not yet or no longer be this frame's.
                is_current = not running or state.locals == registers.get(self.cpu.locals_register)
                if is_current or self._keeps_frame(cursor.pc):
                    yield [Activation(self.cpu, cursor, interpreted=state, registers=registers)], state.caller
        if running:
            callers = self.cpu.outside_interpreted_frame(registers, interpreter.fixed_size)
            yield from (([], caller) for caller in callers if caller.sp in self.stack)

    def _keeps_frame(self, pc: int) -> bool:
        """Return whether the frame pointer is the current frame's throughout this part of the interpreter."""
        codelet = self.unwinder.code.codelet_at(pc)
        if codelet is None:
            return False
        return "return" not in codelet.description if codelet.is_bytecode else "return entry" in codelet.description


def _scopes_ahead(cpu: CpuFrames, code: NMethod, pc: int) -> Sequence[ScopeDesc]:
    """Return the inlined calls that every way forward shares, innermost first, at the lines of the nearest.

    The next description in memory may belong to another branch, so the code is followed to those that it can reach.
    """
    reached = list(_descriptions(cpu, code, pc))
    nearest = next((scopes for scopes in reached if scopes), None)
    if nearest is None:
        return [ScopeDesc(code.method, None)]
    depth = 1
    while all(_shares_call(scopes, nearest, depth) for scopes in reached):
        depth += 1
    return nearest[-depth:]


def _shares_call(one: Sequence[ScopeDesc], other: Sequence[ScopeDesc], depth: int) -> bool:
    """Return whether the methods at this depth, counted from the outermost, are in the same inlined call."""
    if depth >= min(len(one), len(other)):
        return False
    return one[-depth].bci == other[-depth].bci and one[-depth - 1].method == other[-depth - 1].method


def _descriptions(cpu: CpuFrames, code: NMethod, start: int) -> Iterator[Sequence[ScopeDesc]]:
    """Yield the first scopes on each path, the nearest first. A path that leaves the method or is lost has none."""
    pending, seen = deque([start]), set[int]()
    while pending:
        pc = pending.popleft()
        if pc in seen:
            continue
        seen.add(pc)
        if not code.code_start <= pc < code.end or len(seen) > MAX_INSTRUCTIONS:
            yield ()
            continue
        (kind, target), end = cpu.flow_at(pc)
        if kind in ("jump", "branch"):
            pending.extend([target or 0, end] if kind == "branch" else [target or 0])
        elif kind in ("return", "unknown"):
            yield ()
        # A poll is described at its start and a call at its end, where an unrelated branch may begin.
        elif (kind == "call" or cpu.is_poll(pc)) and (scopes := code.scopes_at(end if kind == "call" else pc)):
            yield scopes
        elif kind != "trap":
            pending.append(end)
