"""Walks the frames that lie on one Java stack, through the interpreter's and the JIT's transitions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ddrshell.backends.openj9.code.jit_metadata import Body
from ddrshell.backends.openj9.stacks.layout import FrameHeader, StackLayout
from ddrshell.backends.openj9.stacks.x86_64 import DATA_RESOLVE_REGISTERS, REGISTERS, RESOLVE_PUSHES, unsaved_registers
from ddrshell.backends.openj9.structures import java_stack_of
from ddrshell.layout.types import Struct
from ddrshell.model.threads import MAX_FRAMES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

Kind = Literal[
    "bytecode", "method", "JNI method", "call-out", "call-in", "resolve", "method type", "special", "compiled"
]
METHOD_FRAMES: dict[str, Kind] = {
    "METHOD": "method",
    "NATIVE_METHOD": "method",
    "JNI_NATIVE_METHOD": "JNI method",
    "JIT_JNI_CALLOUT": "call-out",
}

# UNTAG2 in oti/stackwalk.h, OpenJ9 0.46 to 0.59.
POINTER_TAGS = 3  # The low bits of a saved frame pointer hold flags.


class EntryStorage(NamedTuple):
    """What the VM keeps for each entry from C into Java."""

    i2j: int  # the J9I2JState of the interpreter's latest call to compiled code
    registers: int  # where compiled code's registers are saved while the VM runs
    older: int

    @classmethod
    def of(cls, storage: Struct) -> "EntryStorage":
        if not storage:
            return cls(0, 0, 0)
        return cls(storage.address_of("i2jState"), storage["jitGlobalStorageBase"], storage["oldEntryLocalStorage"])


class Interruption(NamedTuple):
    """Where a thread was in compiled code, by its registers."""

    registers: Mapping[str, int]
    pc: int
    sp: int
    frame_built: bool
    after_call: bool = False  # The pc is a return address, which the compiler has described.


class StackStart(NamedTuple):
    owner: Struct  # a J9VMThread or a J9VMContinuation, which name these fields alike
    entry: EntryStorage
    extent: range
    interruption: Interruption | None = None
    skips_compiled: bool = False  # The innermost compiled frames cannot be placed, so it starts at their caller.
    # For a start in the midst of the stack, these two stand in for the owner's.
    j2i: int | None = None
    decompilation: int | None = None

    @classmethod
    def of_thread(cls, vm_thread: Struct) -> "StackStart":
        return cls(vm_thread, EntryStorage.of(vm_thread.follow("entryLocalStorage")), java_stack_of(vm_thread))

    @classmethod
    def of_continuation(cls, saved: Struct) -> "StackStart":
        entry = EntryStorage(saved.address_of("i2jState"), saved.address_of("jitGPRs"), saved["oldEntryLocalStorage"])
        return cls(saved, entry, java_stack_of(saved))


@dataclass(slots=True)
class PhysicalFrame:
    """From `sp` up: pushed words, the header from `header` to `bp`, then arguments and locals up to `arg0`."""

    kind: Kind
    sp: int
    header: int
    bp: int
    arg0: int
    pc: int
    flags: int = 0
    method: int = 0
    visible: bool = True
    # The rest is for compiled frames.
    body: Body | None = None
    instruction: int = 0  # an address inside the instruction that is being run
    registers: Mapping[int, int] = field(default_factory=dict)  # register number to where its value is saved
    built: bool = True  # False in the prologue and at the final return
    at_gc_point: bool = True
    decompilation: int = 0
    unmapped: range = range(0)  # arguments of a call that is being resolved, which no map describes


def walk(layout: StackLayout, start: StackStart) -> Iterator[PhysicalFrame]:
    """Yield a stack's frames, innermost first. Raise Damaged at the first frame that cannot be placed."""
    previous = start.extent.start - 1
    for count, frame in enumerate(_StackWalker(layout, start).frames()):
        if not previous < frame.bp < start.extent.stop or frame.arg0 >= start.extent.stop:
            raise Damaged(f"a {frame.kind} frame at {frame.bp:#x} is out of order or outside the stack", frame.bp)
        if not start.extent.start <= frame.sp <= frame.header:
            raise Damaged(f"the {frame.kind} frame at {frame.bp:#x} has the stack pointer {frame.sp:#x}", frame.bp)
        bounded(count, MAX_FRAMES, "the number of frames", frame.bp)
        previous = frame.bp
        yield frame


class _StackWalker:
    """Holds the interpreter's registers, or the JIT's, as they were in the frame that comes next."""

    def __init__(self, layout: StackLayout, start: StackStart) -> None:
        self.layout, self.start, self.word = layout, start, layout.memory.u64
        owner = start.owner
        self.pc, self.sp, self.arg0, self.literals = owner["pc"], owner["sp"], owner["arg0EA"], owner["literals"]
        self.j2i = owner["j2iFrame"] if start.j2i is None else start.j2i
        self.decompilation = owner["decompilationStack"] if start.decompilation is None else start.decompilation
        self.entry, self.i2j = start.entry, start.entry.i2j
        self.return_slot = 0  # where `pc` was read from, in compiled code
        self.registers: dict[int, int] = {}

    def frames(self) -> Iterator[PhysicalFrame]:
        layout = self.layout
        if self.start.interruption:
            yield self._interrupted_frame(self.start.interruption)
            yield from self._compiled_frames()
        elif self.start.skips_compiled:
            self._return_to_interpreter()
        while layout.frame_types.get(self.pc) != "END_OF_STACK":
            frame = self._interpreter_frame()
            yield frame
            if frame.flags & layout.called_by_jit and not layout.reads_compiled:
                self._pass_over_compiled(frame)
            elif frame.flags & layout.called_by_jit:
                yield from self._enter_compiled(frame)
                yield from self._compiled_frames()
            else:
                self.sp, self.arg0 = frame.arg0 + WORD, self.word(frame.bp) & ~POINTER_TAGS
                self.pc = self.word(frame.bp + layout.saved_pc)
                self.literals = self.word(frame.bp + layout.saved_literals)
        if self.sp != self.start.extent.stop:
            raise Damaged(f"the frames stop at {self.sp:#x}, short of the end at {self.start.extent.stop:#x}", self.sp)

    def _interpreter_frame(self) -> PhysicalFrame:
        layout = self.layout
        frame_type = layout.frame_types.get(self.pc)
        if frame_type is None:
            return self._call_in_frame() if self.pc in layout.call_in_pcs else self._bytecode_frame()
        if frame_type in METHOD_FRAMES:
            frame = self._special_frame(METHOD_FRAMES[frame_type], layout.method)
            frame.method = self.word(frame.bp + layout.method.offset("method"))
            return frame
        if frame_type == "JIT_RESOLVE":
            return self._special_frame("resolve", layout.resolve)
        if frame_type == "METHODTYPE":
            return self._special_frame("method type", FrameHeader(layout.types, "J9SFMethodTypeFrame"))
        return self._special_frame("special", layout.special)

    def _special_frame(self, kind: Kind, header: FrameHeader) -> PhysicalFrame:
        """Return a frame of the VM's own, in which `literals` counts the bytes pushed since the header."""
        return self._frame(kind, header, self.sp + self.literals + header.below_base)

    def _frame(self, kind: Kind, header: FrameHeader, bp: int) -> PhysicalFrame:
        flags = 0 if header is self.layout.bytecode else self.word(bp + header.offset("specialFrameFlags"))
        visible = not self.word(bp) & self.layout.invisible
        arg0 = bp if kind in ("resolve", "call-out") else self.arg0  # Compiled code does not keep arg0EA.
        return PhysicalFrame(kind, self.sp, bp - header.below_base, bp, arg0, self.pc, flags, visible=visible)

    def _call_in_frame(self) -> PhysicalFrame:
        frame = self._frame("call-in", self.layout.call_in, self.arg0)
        self.entry = EntryStorage.of(self.layout.types.view("J9VMEntryLocalStorage", self.entry.older))
        self.i2j = self.entry.i2j
        return frame

    def _bytecode_frame(self) -> PhysicalFrame:
        layout = self.layout
        if not self.literals:  # Only the frame that takes a call from compiled code can be without a method.
            if self.arg0 != self.j2i:
                raise Damaged(f"the frame above {self.sp:#x} has the pc {self.pc:#x} and no method", self.sp)
            return self._frame("special", layout.j2i, self.arg0)
        try:
            method = layout.method_at(self.literals)
        except Damaged as damage:
            raise Damaged(f"the frame above {self.sp:#x} names no method: {damage}", self.sp) from damage
        bp = self.arg0 - WORD * (method.local_slots + method.has_object_slot)
        frame = self._frame("bytecode", layout.j2i if bp == self.j2i else layout.bytecode, bp)
        frame.method = self.literals
        return frame

    def _enter_compiled(self, frame: PhysicalFrame) -> Iterator[PhysicalFrame]:
        """Move from a frame of the VM's to the compiled code that called it."""
        layout, bp = self.layout, frame.bp
        self.sp = self.word(bp) & ~POINTER_TAGS
        if frame.flags & layout.jit_flag("RESOLVE_FRAME"):
            yield from self._leave_resolve_frame(frame)
        elif frame.flags & layout.jit_flag("JNI_CALL_OUT_FRAME"):
            self._return_through(bp + layout.saved_literals)
            self.sp, self.registers = bp + WORD, {}
        elif frame.flags & layout.jit_flag("CALL_IN_FRAME"):
            self._return_through(bp + layout.j2i.offset("returnAddress"))
            self._leave_j2i(bp)
            self.registers = {number: bp + offset for number, offset in layout.j2i_registers.items()}
        else:  # a native method that the VM implements itself
            self._return_through(bp + layout.saved_literals)
            self.registers = self._preserved(self._save_area(self.entry.registers))

    def _leave_j2i(self, bp: int) -> None:
        self.i2j = bp + self.layout.j2i.offset("i2jState")
        self.j2i = self.word(bp + self.layout.j2i.offset("previousJ2iFrame"))

    def _pass_over_compiled(self, frame: PhysicalFrame) -> None:
        """Skip to where the interpreter called compiled code, which it notes in the same way on every CPU."""
        layout = self.layout
        message = f"compiled frames from {layout.target.arch.name} cannot be read, so those above {frame.bp:#x}"
        layout.problems.report(f"{message} are missing, with their locks and references", frame.bp)
        is_other = frame.flags & (layout.jit_flag("RESOLVE_FRAME") | layout.jit_flag("JNI_CALL_OUT_FRAME"))
        if not is_other and frame.flags & layout.jit_flag("CALL_IN_FRAME"):
            self._leave_j2i(frame.bp)
        self._return_to_interpreter()

    def _leave_resolve_frame(self, frame: PhysicalFrame) -> Iterator[PhysicalFrame]:
        layout = self.layout
        kind = layout.resolve_kinds.get(frame.flags & layout.jit_flag("FRAME_SUB_TYPE_MASK"), "")
        self._return_through(frame.bp + layout.resolve.offset("returnAddress"))
        self.registers = self._save_area(self.entry.registers)
        pushes = self.sp
        self.sp += WORD * RESOLVE_PUSHES.get(kind, 0)
        if kind == "DATA_RESOLVE":
            self.registers = self._save_area(pushes + WORD * DATA_RESOLVE_REGISTERS)
        elif kind in RESOLVE_PUSHES:
            frame.unmapped = range(pushes, self._end_of_outgoing_arguments(), WORD)
        elif kind == "EXCEPTION_CATCH_RESOLVE":  # The address is the handler's start, not the end of a call.
            yield self._compiled_frame(self._required_body(), after_call=False)
        elif kind in ("STACK_OVERFLOW_RESOLVE_FRAME", "FAILED_METHOD_MONITOR_ENTER_RESOLVE"):
            unentered = self._compiled_frame(self._required_body(), built=kind != "STACK_OVERFLOW_RESOLVE_FRAME")
            unentered.visible = False
            yield unentered

    def _end_of_outgoing_arguments(self) -> int:
        if self.pc in self.layout.code.interpreter_returns:
            end = self._interpreter_state()["returnSP"] & ~POINTER_TAGS
        else:
            body = self._required_body()
            end = self.sp + body.frame_size + body.save_area
        return min(end, self.start.extent.stop)

    def _interrupted_frame(self, interruption: Interruption) -> PhysicalFrame:
        self.pc, self.sp = interruption.pc, interruption.sp
        body = self._required_body()
        frame = self._compiled_frame(body, after_call=interruption.after_call, built=interruption.frame_built)
        if interruption.after_call:
            return frame
        frame.at_gc_point = False
        for number in unsaved_registers(self.layout.memory, body, interruption.pc):
            self.registers.pop(number, None)
        return frame

    def _compiled_frames(self) -> Iterator[PhysicalFrame]:
        """Yield compiled frames up to the interpreter frame that called them, whose registers are then restored."""
        while self.pc not in self.layout.code.interpreter_returns:
            yield self._compiled_frame(self._required_body())
        self._return_to_interpreter()

    def _return_to_interpreter(self) -> None:
        state = self._interpreter_state()
        self.pc, self.literals, self.arg0 = state["pc"], state["literals"], state["a0"]
        self.sp = state["returnSP"] & ~POINTER_TAGS

    def _compiled_frame(self, body: Body, *, after_call: bool = True, built: bool = True) -> PhysicalFrame:
        """Return the frame, and move to its caller."""
        bp = self.sp + (body.frame_size if built else 0)
        frame = PhysicalFrame("compiled", self.sp, bp, bp, bp + WORD * body.argument_slots, self.pc, body=body)
        frame.method, frame.registers, frame.built = body.method, self.registers, built
        frame.instruction = self.pc - 1 if after_call else self.pc
        if record := self._decompilation_here():
            frame.decompilation, self.decompilation = record.address, record["next"]
        self.registers = self._preserved(self.registers)
        if built:
            self.registers.update((number, bp + offset) for number, offset in body.saved_registers.items())
        self.sp = bp + WORD
        self._return_through(bp)
        return frame

    def _return_through(self, slot: int) -> None:
        """Take the pc from a slot, or from the decompiler's record if the frame is to return to the decompiler."""
        self.return_slot = slot
        record = self._decompilation_here()
        self.pc = record["pc"] if record else self.word(slot)

    def _decompilation_here(self) -> Struct | None:
        if not self.decompilation:
            return None
        record = self.layout.types.view("J9JITDecompilationInfo", self.decompilation)
        return record if record["pcAddress"] == self.return_slot else None

    def _required_body(self) -> Body:
        if body := self.layout.code.body_at(self.pc):
            return body
        slot = self.return_slot
        raise Damaged(f"the return address {self.pc:#x} at {slot:#x} is in no compiled method", slot)

    def _interpreter_state(self) -> Struct:
        if not self.i2j:
            raise Damaged(f"no interpreter frame is recorded above the compiled frames at {self.sp:#x}", self.sp)
        return self.layout.types.view("J9I2JState", self.i2j)

    def _preserved(self, registers: Mapping[int, int]) -> dict[int, int]:
        """Return the registers that survive a call, which are the ones that a J2I frame saves."""
        return {number: registers[number] for number in self.layout.j2i_registers if number in registers}

    @staticmethod
    def _save_area(base: int) -> dict[int, int]:
        return {number: base + WORD * number for number in range(len(REGISTERS))} if base else {}
