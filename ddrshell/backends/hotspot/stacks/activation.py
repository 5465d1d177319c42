"""A frame as it lies in memory, on a thread's stack or frozen on the heap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ddrshell.backends.hotspot.code.blobs import SLOT, FrameLocation
from ddrshell.backends.hotspot.code.debug_info import LOW_HALF
from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.chunks import StackChunk
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames, Cursor
from ddrshell.backends.hotspot.stacks.interpreter import InterpreterState
from ddrshell.model.classes import JavaMethod
from ddrshell.model.threads import Frame, FrameKind


@dataclass(eq=False, slots=True)
class Activation:
    """One physical frame. It is interpreted, or else compiled with a scope for each inlined call."""

    cpu: CpuFrames
    cursor: Cursor
    interpreted: InterpreterState | None = None
    code: NMethod | None = None
    scopes: Sequence[ScopeDesc] = ()
    chunk: StackChunk | None = None
    exact: bool = True  # False between safepoints, where the compiler's description does not hold
    registers: Mapping[str, int] | None = None  # of the frame that was running
    thread: int = 0  # the JavaThread whose stack it is on

    def address_of(self, place: FrameLocation, is_half: bool = False) -> int | None:
        """Return where a value lies, or None for an unsaved register. One is saved whole, even for half a word."""
        if not place.in_register:
            return self.cursor.sp + place.number
        saved = self._saved_register_address(place)
        return saved + self.cpu.arch.order.low_part(SLOT) if saved and is_half else saved

    def _saved_register_address(self, place: FrameLocation) -> int | None:
        cursor = self.cursor
        if cursor.fp_slot and place.number == self.cpu.saved_fp:
            return cursor.fp_slot
        if cursor.stub is None:
            return None
        blob, pc, sp = cursor.stub
        offset = (blob.oop_map_at(pc) or blob.first_oop_map()).saved_registers.get(place.number)
        return None if offset is None else sp + offset

    def reference_at(self, objects: HotSpotObjects, address: int, narrow: bool = False) -> int:
        """Return the object that a slot of this frame refers to; 0 for null."""
        narrow = narrow or (self.chunk is not None and self.chunk.compressed)
        return self.decoded(objects, objects.memory.u32(address) if narrow else objects.memory.u64(address), narrow)

    def decoded(self, objects: HotSpotObjects, word: int, narrow: bool = False) -> int:
        """Return the object that a word in this frame or its registers refers to; 0 for null."""
        if narrow:
            return objects.from_narrow(word & LOW_HALF)
        chunk_end = self.chunk.end if self.chunk else 0
        return word and objects.collector.resolve_in_frame(word, self.thread, self.cursor.sp, chunk_end)

    def live_register(self, place: FrameLocation) -> int | None:
        """Return a register that is in no slot: one of the running frame, or one that its callee has yet to restore."""
        registers = self.registers or self.cursor.restored
        if registers is None:
            return self.cursor.fp if place.number == self.cpu.saved_fp else None
        number, names = place.number // 2, self.cpu.registers
        return registers.get(names[number]) if number < len(names) else None


class ContinuationEntry(NamedTuple):
    """The frames before this belong to the continuation, and those after it to whoever runs it."""

    continuation: int


class HotSpotFrame(Frame):
    def __init__(
        self, method: JavaMethod, kind: FrameKind, bci: int | None, activation: Activation, scope: ScopeDesc | None
    ) -> None:
        self.method, self.kind, self.bci, self.activation, self.scope = method, kind, bci, activation, scope
        self.pc, self.sp = activation.cursor[:2]

    @property
    def approximate(self) -> bool:
        """Return whether the line and the inlined calls are inferred, as the frame is at no safepoint."""
        return not self.activation.exact
