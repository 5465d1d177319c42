"""What the unwinder asks of a CPU, and the two ways in which frames are linked.

Source: sender() in frame_x86.cpp, frame_aarch64.cpp, frame_ppc.cpp and frame_s390.cpp, JDK 8 to 25.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ddrshell.arch.cpu import Arch, Registers
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.stacks.code_paths import MAX_INSTRUCTIONS, CodePath, Flow
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

LINKAGE = 2 * WORD  # a saved frame pointer and a return address


class Cursor(NamedTuple):
    """Where to go on unwinding."""

    pc: int
    sp: int  # as the frame's own code left it, before a callee or an adapter extended it
    fp: int
    fp_slot: int = 0  # where the callee saved the frame pointer, in which compiled code may keep a value
    stub: tuple[Blob, int, int] | None = None  # the callee, its pc and its sp, if it may have saved more registers
    restored: Mapping[str, int] | None = None  # the registers that a callee which was running will return with


class InterpreterLayout(NamedTuple):
    """Words from the frame pointer. Check: the method is one, and the bytecode pointer lies in its code."""

    sender_sp: int
    last_sp: int
    method: int
    locals: int
    bcp: int
    monitors: int  # It points to the newest monitor, or to the last fixed word.
    last_fixed: int
    return_address: int = 1


class CpuFrames(ABC):
    registers: Sequence[str]  # in the VM's order, where each has two numbers
    saved_fp: int | None = None  # the VM's number for the register that every compiled frame saves
    has_back_chain = False
    # The words of the VM's own description of a frame, some counted from its end. Check: the walk goes on from there.
    frame_pc_sp_fp: tuple[int, int, int]
    wrapper_word: int  # from the call stub's frame pointer. Check: the wrapper lies above it, and names its thread.

    interpreter: InterpreterLayout
    bcp_register: str
    locals_register: str
    operands_register: str
    sender_sp_register: str  # at a method's entry, and in an adapter

    def __init__(self, types: VmStructs, arch: Arch) -> None:
        self.types, self.memory, self.arch = types, types.memory, arch

    @abstractmethod
    def anchored(self, anchor: Struct, sp: int) -> Cursor: ...

    @abstractmethod
    def cursor(self, registers: Registers) -> Cursor: ...

    @abstractmethod
    def caller_of(self, cursor: Cursor, frame_size: int) -> Cursor:
        """Return the caller of a complete frame of generated code."""

    def call_wrapper(self, fp: int) -> int:
        """Return the JavaCallWrapper of the call stub's frame."""
        return self.memory.u64(fp + self.wrapper_word * WORD)

    @abstractmethod
    def native_caller(self, fp: int) -> Registers | None:
        """Return the registers of the function that called the stub with this frame."""

    @abstractmethod
    def is_poll(self, address: int) -> bool:
        """Return whether the instruction tests for a safepoint. Check: the compiler described that very pc."""

    @abstractmethod
    def step(self, path: CodePath) -> Flow:
        """Emulate the path's next instruction, except for any branch that it takes."""

    def leave(self, path: CodePath) -> int | None:
        """Emulate a return instruction on the path, and return the address that it leads to."""
        return path.registers.get(self.arch.link or "")

    def outside_interpreted_frame(self, registers: Registers, fixed_size: int) -> Iterator[Cursor]:
        """Yield where the caller may be, while the interpreter builds or removes a frame."""
        cursor = self.cursor(registers)
        link = self.arch.code_address(registers[self.arch.link or ""])
        for sp in (registers.get(self.sender_sp_register, 0), cursor.sp):
            yield Cursor(link, sp, cursor.fp)

    def stepped(self, path: CodePath) -> Flow:
        """Run one instruction of a path, and return where it leads."""
        try:
            return self.step(path)
        except Damaged:
            return Flow("unknown")

    def returned(self, path: CodePath) -> Iterator[Registers]:
        """Yield the registers after a return from where the path is, if they are known."""
        pc = self.leave(path)
        if pc is not None and self.arch.sp in path.registers:
            yield self.arch.registers(path.registers | {self.arch.pc: self.arch.code_address(pc)})

    def returns(self, registers: Registers, within: range | None, with_tail_calls: bool = True) -> Iterator[Registers]:
        """Yield the registers after each return that the code can reach, then after each jump that may be a tail call.

        A jump out of `within` counts as a tail call.
        """
        paths, seen, tail_calls = [CodePath(self.arch, self.memory, dict(registers), {})], set[int](), []
        while paths and len(seen) < MAX_INSTRUCTIONS:
            path = paths.pop()
            pc = path.registers[self.arch.pc]
            if pc in seen:
                continue
            seen.add(pc)
            kind, target = self.stepped(path)
            if kind == "return":
                yield from self.returned(path)
            elif kind in ("jump", "branch"):
                taken = path.copy()
                if target is None or (within is not None and target not in within):
                    tail_calls.append(taken)
                else:
                    taken.set(self.arch.pc, target)
                    paths.append(taken)
            if kind in ("next", "call", "branch"):
                paths.append(path)
        if with_tail_calls:
            for path in tail_calls:
                yield from self.returned(path)

    def flow_at(self, pc: int) -> tuple[Flow, int]:
        """Return where an instruction leads when no register is known, and the pc of the one after it."""
        path = CodePath(self.arch, self.memory, {self.arch.pc: pc}, {})
        return self.stepped(path), path.registers[self.arch.pc]


class LinkedFrames(CpuFrames):
    """A frame pointer leads to the caller's, and to the return address after it."""

    def __init__(self, types: VmStructs, arch: Arch) -> None:
        super().__init__(types, arch)
        self._linkage = types.memory.order.layout("QQ")

    def anchored(self, anchor: Struct, sp: int) -> Cursor:
        pc = anchor["_last_Java_pc"] or self.memory.u64(sp - WORD)
        return Cursor(self.arch.code_address(pc), sp, anchor["_last_Java_fp"])

    def cursor(self, registers: Registers) -> Cursor:
        return Cursor(registers.pc, registers.sp, registers.fp)

    def caller_of(self, cursor: Cursor, frame_size: int) -> Cursor:
        sp = cursor.sp + frame_size
        fp, pc = self._linkage.unpack(self.memory.read(sp - LINKAGE, LINKAGE))
        return Cursor(self.arch.code_address(pc), sp, fp, sp - LINKAGE)

    def native_caller(self, fp: int) -> Registers | None:
        return self.arch.linked_frame(self.memory.words, fp)


class ChainedFrames(CpuFrames):
    """A frame starts with its caller's sp, which serves as its frame pointer, and has its own pc near that."""

    has_back_chain = True
    frame_pc_sp_fp = (1, -2, -1)

    def anchored(self, anchor: Struct, sp: int) -> Cursor:
        cursor = self._cursor_at(sp)
        return cursor._replace(pc=anchor["_last_Java_pc"] or cursor.pc)

    def cursor(self, registers: Registers) -> Cursor:
        return Cursor(registers.pc, registers.sp, self.memory.u64(registers.sp))

    def caller_of(self, cursor: Cursor, frame_size: int) -> Cursor:
        if cursor.fp <= cursor.sp:
            raise Damaged(f"the frame at {cursor.sp:#x} has its caller at {cursor.fp:#x}, below it", cursor.sp)
        return self._cursor_at(cursor.fp)

    def _cursor_at(self, sp: int) -> Cursor:
        words = self.memory.words(sp, self.interpreter.return_address + 1)
        return Cursor(words[-1], sp, words[0])

    def _saved_registers(self, address: int, names: Sequence[str]) -> Mapping[str, int]:
        return dict(zip(names, self.memory.words(address, len(names)), strict=True))
