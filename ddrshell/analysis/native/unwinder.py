"""A thread's native frames, with its Java frames in their places among them."""

from collections import deque
from dataclasses import dataclass, field

from ddrshell.analysis.native.caller_guesses import CallerGuesser
from ddrshell.analysis.native.code_names import CodeName, CodeNames
from ddrshell.arch.cpu import Registers
from ddrshell.model.code import JavaRun
from ddrshell.model.threads import MAX_FRAMES, Frame, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.signals import SignalContext, context_at
from ddrshell.target.unwinding.lookup import UnwindTables
from ddrshell.target.unwinding.rules import caller_by

MAX_GUESSES = 256
MAX_SIGNALS = 1000
CONTEXT_MARGIN = 512  # A signal's context that starts below a guessed caller may end this far above it.
ENTRY_SIZE = 64  # Of the code where a program starts, which has no caller and in old C libraries no unwind table.


@dataclass
class NativeFrame:
    """A function, a stub, a Java frame (`java`), or the frame in which the kernel ran a handler (`signal`)."""

    pc: int | None
    registers: Registers  # all where it was stopped; in a caller those that callees saved; none for most Java frames
    name: CodeName | None = None
    java: Frame | None = None
    signal: SignalContext | None = None
    guessed: bool = False  # It, or a callee that led to it, was found by frame pointer or by scanning.
    gap: str | None = None  # why frames may be missing before it
    dump_line: int | None = None  # where a text lists it


@dataclass
class NativeStack:
    frames: list[NativeFrame] = field(default_factory=list)  # innermost first
    gap: str | None = None  # why frames may be missing after the last


class Unwinder:
    """Unwinds native stacks. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.names = CodeNames(vm)
        self.tables = UnwindTables(vm.target)
        self.guesser = CallerGuesser(vm, self.tables)

    def threads(self) -> list[JavaThread | int]:
        """Return Java's platform threads, and then the kernel ids of the other threads."""
        java = self.vm.known_threads()
        taken = {native.id for thread in java if (native := self.vm.native_thread(thread.native_id))}
        return [*java, *(number for number in self.vm.native_threads if number not in taken)]

    def thread_of(self, kernel_id: int) -> JavaThread | int:
        """Return the Java thread that has this kernel id in the core, or the id if there is none."""
        owners = ((thread, self.vm.native_thread(thread.native_id)) for thread in self.vm.known_threads())
        return next((thread for thread, native in owners if native and native.id == kernel_id), kernel_id)

    def stack(self, thread: JavaThread | int) -> NativeStack:
        """Return the native stack of a platform thread, or of the thread with a kernel id."""
        walk = _Walk(self)
        thread = self.thread_of(thread) if isinstance(thread, int) else thread
        if isinstance(thread, int):
            return walk.run(self.vm.native_threads[thread].registers)
        walk.runs.extend(self.vm.code.runs(thread))
        with self.vm.problems.guard(f"the signal context of {thread.name}"):
            if address := self.vm.code.saved_context(thread):
                walk.saved = context_at(self.vm.target, address)
        native = self.vm.native_thread(thread.native_id)
        return walk.run(native.registers if native else None)


class _Walk:
    """The state of one thread's unwinding."""

    def __init__(self, unwinder: Unwinder) -> None:
        self.runs: deque[JavaRun] = deque()
        self.saved: SignalContext | None = None  # by the VM, and not passed yet
        self._unwinder, self._vm = unwinder, unwinder.vm
        self._stack, self._unknown = NativeStack(), unwinder.vm.target.arch.registers({})
        self._stopped = True  # The next frame is at an instruction, and not at a return address.
        self._guessed = False
        self._guesses = self._signals = 0

    def run(self, registers: Registers | None) -> NativeStack:
        if registers is None:
            self._stack.gap = "the core does not have this thread's registers"
        while registers := registers or self._resume():
            if len(self._stack.frames) > MAX_FRAMES or self._signals > MAX_SIGNALS:
                self._vm.problems.report("the native stack never ends", registers.sp)
                break
            registers = self._step(registers)
        return self._stack

    def _add(self, frame: NativeFrame) -> None:
        frame.gap, self._stack.gap = self._stack.gap, None
        self._stack.frames.append(frame)

    def _frame(self, registers: Registers) -> NativeFrame:
        name = self._unwinder.names.at(registers.pc, is_return=not self._stopped)
        return NativeFrame(registers.pc, registers, name, guessed=self._guessed)

    def _step(self, registers: Registers) -> Registers | None:
        """Add the frame that these registers are in, and return its caller's."""
        frame = self._frame(registers)
        if frame.name and not frame.name.module and self.runs:
            first = self.runs[0].frames[0]
            precedes_run = frame.name.kind == "interpreter" and first.kind in ("compiled", "inlined")
            if frame.name.kind == "stub" or precedes_run:
                self._add(frame)
                return self._add_java_run(None)
            return self._add_java_run(frame)
        try:
            context = registers.sp + registers.arch.context_offset
            if self._unwinder.tables.returns_from_signal(registers.pc):
                return self._cross_signal_frame(context_at(self._vm.target, context), frame)
            entry = self._unwinder.tables.at(registers.pc - (not self._stopped))
            if isinstance(entry, str):
                return self._guess(frame, entry)
            rules, is_signal = entry
            if is_signal:
                return self._cross_signal_frame(context_at(self._vm.target, context), frame)
            caller = caller_by(rules, self._vm.memory, registers)
            if caller and caller.sp <= registers.sp - self._stopped:
                raise Damaged(f"its caller's frame at {caller.sp:#x} does not lie above it", registers.sp)
            if caller and self._guessed and not self._unwinder.guesser.is_caller(caller):
                return self._guess(frame, "the guessed frames lead nowhere")
        except Damaged as damage:
            if not self._guessed:
                self._vm.problems.report(f"the native frame at {registers.pc:#x}: {damage}", damage.address)
            return self._guess(frame, f"{frame.name or 'the frame'} cannot be unwound")
        # Java frames that have a stack of their own come before the function that entered them.
        while caller and self.runs and not self.runs[0].entry and registers.sp <= self.runs[0].place < caller.sp:
            self._add_java_run(None)
        self._add(frame)
        self._stopped = False
        return caller if caller and caller.pc else None

    def _guess(self, frame: NativeFrame, reason: str) -> Registers | None:
        """Add a frame that no table can unwind, and return a guess at its caller's registers."""
        self._add(frame)
        if frame.pc is not None and 0 < frame.pc - self._vm.target.auxiliary.get("ENTRY", 0) <= ENTRY_SIZE:
            return None
        arch, memory = frame.registers.arch, self._vm.memory
        if arch.fp == arch.sp and memory.readable(frame.registers.sp, WORD) and not memory.u64(frame.registers.sp):
            return None  # the end of a back chain
        guesser, limit = self._unwinder.guesser, self.saved.address if self.saved else self._next_java_frame()
        self._guesses += 1
        caller = guesser.caller(frame.registers, limit, self._stopped) if self._guesses <= MAX_GUESSES else None
        context = None
        if not self.saved:
            context = guesser.context(frame.registers.sp, caller.sp + CONTEXT_MARGIN if caller else limit)
        self._stack.gap = None if caller else reason
        self._stopped, self._guessed = False, True
        if context and (caller is None or context.address <= caller.sp):
            return self._cross_signal_frame(context, NativeFrame(None, self._unknown, guessed=True))
        return caller

    def _next_java_frame(self) -> int | None:
        return self.runs[0].place if self.runs else None

    def _cross_signal_frame(self, context: SignalContext, frame: NativeFrame) -> Registers:
        frame.signal = context
        self._add(frame)
        if self.saved and self.saved.address == context.address:
            self.saved, self._guessed, frame.guessed = None, False, False
        self._stopped = True
        self._signals += 1
        return context.registers

    def _resume(self) -> Registers | None:
        """Return the registers with which the VM's own records let the walk go on, after it lost its way."""
        if self.saved:
            return self._cross_signal_frame(self.saved, NativeFrame(None, self._unknown))
        while self.runs:
            gap = self._stack.gap
            if registers := self._add_java_run(None):
                return registers
            self._stack.gap = gap
        return None

    def _add_java_run(self, reached: NativeFrame | None) -> Registers | None:
        """Add the next run of Java frames and the stub that called it, and return that stub's caller."""
        run = self.runs.popleft()
        for number, java in enumerate(run.frames):
            if reached and number == 0:
                self._add(NativeFrame(reached.pc, reached.registers, reached.name, java))
            else:
                self._add(NativeFrame(java.pc, self._unknown, java=java))
        if run.entry is None:
            # A run on a stack of its own has its place inside the native frame that entered it.
            self._stopped, self._guessed = False, True
            caller = self._unwinder.guesser.caller_above(run.place, self._next_java_frame())
            reason = "the functions that entered this Java code cannot be unwound"
            self._stack.gap = reason if caller or reached else None
            return caller
        self._stopped = self._guessed = False
        self._add(self._frame(run.entry))
        return run.caller
