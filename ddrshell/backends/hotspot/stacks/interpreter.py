"""Frames of the template interpreter."""

from typing import NamedTuple

from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames, Cursor
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import NATIVE
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

MAX_RELATIVE_WORDS = 1 << 18
MAX_MONITORS = 1 << 16


class InterpreterState(NamedTuple):
    method: HotSpotMethod
    bci: int | None  # None in a native method
    locals: int  # the address of local 0; the others lie below it
    monitors: range  # the address of each monitor's object, the oldest first
    stack: range  # the address of each operand, the bottom first
    caller: Cursor

    @property
    def local_slots(self) -> range:
        """Return the address of each local. A native method has only its parameters."""
        count = self.method.parameter_slots if self.bci is None else self.method.max_locals
        return range(self.locals, self.locals - count * WORD, -WORD)


class Interpreter:
    def __init__(self, types: VmStructs, problems: Problems, classes: HotSpotClasses, cpu: CpuFrames) -> None:
        self._memory, self._types, self.problems, self._classes = types.memory, types, problems, classes
        self.layout = layout = cpu.interpreter
        self.fixed_size = -layout.last_fixed * WORD
        self._words = types.memory.order.layout(f"{1 - layout.last_fixed}q{(layout.return_address - 1) * WORD}xq")
        self._code_address = cpu.arch.code_address
        self._past_operands = WORD * cpu.has_back_chain  # There the pointer is to the first free slot.

    def read(self, fp: int, sp: int, live_bcp: int = 0, live_operands: int = 0) -> InterpreterState:
        """Read a frame. The last two arguments are registers of a running frame, which are ahead of what it saved."""
        layout, bottom = self.layout, fp - self.fixed_size
        *fixed, link, return_address = self._words.unpack(self._memory.read(bottom, self._words.size))
        method = self._classes.method_at(fixed[layout.method])
        top = _pointer(fp, fixed[layout.monitors])
        monitors = range(0) if top == bottom else self._monitors(fp, bottom, top)
        last_sp = _pointer(fp, fixed[layout.last_sp]) if fixed[layout.last_sp] else sp
        if sp < live_operands <= top:
            last_sp = live_operands
        last_sp += self._past_operands
        return InterpreterState(
            method,
            None if method.modifiers & NATIVE else _bci(method, fp, live_bcp, fixed[layout.bcp]),
            _pointer(fp, fixed[layout.locals]),
            monitors,
            range(top - WORD, max(last_sp, top - MAX_RELATIVE_WORDS * WORD) - 1, -WORD),
            Cursor(self._code_address(return_address), _pointer(fp, fixed[layout.sender_sp]), link, fp),
        )

    def _monitors(self, fp: int, bottom: int, top: int) -> range:
        """Return the address of the object in each of a frame's monitors, which lie between these two."""
        try:
            size, offset = self._types.size("BasicObjectLock"), self._types.offset("BasicObjectLock", "_obj")
        except MissingLayout as missing:
            self.problems.report(f"the locks of interpreted frames: {missing}")
            return range(0)
        if (bottom - top) % size or not 0 <= bottom - top <= MAX_MONITORS * size:
            raise Damaged(f"the monitors of the interpreted frame at {fp:#x} end at {top:#x}", fp)
        return range(bottom - size + offset, top - 1, -size)


def _pointer(fp: int, word: int) -> int:
    """Return an address. Frozen frames, and more live ones with each release, hold words from fp in its place."""
    return fp + word * WORD if -MAX_RELATIVE_WORDS < word < MAX_RELATIVE_WORDS else word


def _bci(method: HotSpotMethod, fp: int, live: int, saved: int) -> int:
    # While 8 collects garbage, its frames hold the index itself.
    for bci in (live - method.bytecode_start, saved - method.bytecode_start, saved):
        if 0 <= bci < method.bytecode_size:
            return bci
    raise Damaged(f"the frame at {fp:#x} is at {saved:#x}, outside the bytecodes of {method.full_name}", fp)
