"""Walks a thread's stack from one Java frame to its outermost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation, ContinuationEntry
from ddrshell.backends.hotspot.stacks.chunks import StackChunk, frozen_frames
from ddrshell.backends.hotspot.stacks.cpus.frames import LINKAGE, CpuFrames, Cursor
from ddrshell.backends.hotspot.stacks.interpreter import Interpreter
from ddrshell.layout.types import Types
from ddrshell.model.threads import MAX_FRAMES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

CONTINUATION = "jdk.internal.vm.Continuation"
MAX_ARGUMENT_BYTES = 258 * WORD

Step = Activation | ContinuationEntry

# Where a ContinuationEntry may have its Continuation. Check: the class of that object, and the entry's return address.
# runtime/continuationEntry.hpp, JDK 20 to 25.
ENTRY_CONTINUATION = (WORD, 2 * WORD)


@dataclass(eq=False, repr=False)
class JavaUnwinder:
    types: Types
    problems: Problems
    _classes: HotSpotClasses
    objects: Lazy[HotSpotObjects]
    cpu: CpuFrames
    code: CodeCache

    def __post_init__(self) -> None:
        self.memory = self.types.memory
        self.interpreter = Interpreter(self.types, self.problems, self._classes, self.cpu)
        self._blobs: dict[int, Blob] = {}
        self._plain_calls: dict[int, tuple[NMethod, Sequence[ScopeDesc]]] = {}  # by return address; threads share them

    def anchored(self, anchor: int) -> Cursor | None:
        """Return the last Java frame that a JavaFrameAnchor records, if it does."""
        view = self.types.view("JavaFrameAnchor", anchor)
        sp = view["_last_Java_sp"]
        return self.cpu.anchored(view, sp) if sp else None

    def walk(self, start: Cursor | None) -> Iterator[Step]:
        """Yield the Java frames from a call in generated code outwards. Native frames between them are skipped."""
        cursor, floor = start, 0
        for _ in range(MAX_FRAMES):
            if cursor is None:
                return
            pc, sp, fp = cursor[:3]
            call = self._plain_calls.get(pc)
            interpreted = not call and pc in self.code.interpreter
            position = fp if interpreted else sp
            may_touch = self.cpu.has_back_chain and not interpreted  # Its sp is then its callee's frame pointer.
            if position + may_touch <= floor and pc != self.code.call_stub_return:
                raise Damaged(f"the frame at {position:#x} does not lie above its callee at {floor:#x}", position)
            if call:
                caller = self.cpu.caller_of(cursor, call[0].frame_size)
                yield Activation(self.cpu, cursor, None, *call)
                cursor, floor = caller, sp
            elif interpreted:
                state = self.interpreter.read(fp, sp)
                yield Activation(self.cpu, cursor, interpreted=state)
                cursor, floor = state.caller, fp
            elif pc == self.code.call_stub_return:
                cursor, floor = self._before_call_stub(fp), max(floor, fp)
            else:
                steps, cursor = self._generated(cursor)
                yield from steps
                floor = sp
        raise Damaged(f"the stack has more than {MAX_FRAMES:,} frames", floor)

    def blob_at(self, pc: int) -> Blob:
        if pc not in self._blobs:
            blob = self.code.blob_at(pc)
            if blob is None:
                raise Damaged(f"the return address {pc:#x} is not in the VM's generated code", pc)
            self._blobs[pc] = blob
        return self._blobs[pc]

    def compiled(self, blob: Blob, cursor: Cursor, chunk: StackChunk | None = None) -> Activation | None:
        """Return the frame of a compiled method that is in a call; None for a stub."""
        if not isinstance(blob, NMethod):
            return None
        if blob.is_native:
            return Activation(self.cpu, cursor, None, blob, (ScopeDesc(blob.method, None),), chunk)
        scopes = blob.scopes_at(cursor.pc)
        if not scopes and cursor.pc in blob.deopt_handlers:
            cursor = cursor._replace(pc=blob.original_pc(cursor.sp))
            scopes = blob.scopes_at(cursor.pc)
        if not scopes:
            raise Damaged(f"the compiled {blob.method.full_name} makes no call at {cursor.pc:#x}", cursor.pc)
        return Activation(self.cpu, cursor, None, blob, scopes, chunk)

    def caller_of(self, blob: Blob, cursor: Cursor) -> Cursor:
        """Return the caller of a complete frame of fixed size."""
        caller = self.cpu.caller_of(cursor, blob.frame_size)
        return caller if isinstance(blob, NMethod) else caller._replace(stub=(blob, cursor.pc, cursor.sp))

    def _generated(self, cursor: Cursor) -> tuple[Iterator[Step] | tuple[Step, ...], Cursor | None]:
        """Return the frames for a call in generated code, and where to go on from them."""
        blob = self.blob_at(cursor.pc)
        if isinstance(blob, NMethod):
            if blob.is_native and blob.method.name == "enterSpecial" and blob.method.owner.name == CONTINUATION:
                return self._continuation(cursor.sp, blob)
        elif blob.is_upcall:
            offset = self.memory.i32(blob.address + upcall_anchor_field(self.types))
            return (), self.anchored(cursor.sp + offset)
        elif blob.frame_size <= 0 and self._enter_special is not None:
            # Only a return barrier returns into code with no frame. It stands for the frames still frozen.
            return self._continuation(cursor.sp, self._enter_special)
        if blob.frame_size <= 0:
            raise Damaged(f"the frame at {cursor.sp:#x} is in {blob.name}, which has no frame size", cursor.sp)
        activation = self.compiled(blob, cursor)
        if activation and activation.code and activation.cursor is cursor:  # It was not deoptimised.
            self._plain_calls[cursor.pc] = activation.code, activation.scopes
        return (activation,) if activation else (), self.caller_of(blob, cursor)

    def _before_call_stub(self, fp: int) -> Cursor | None:
        types, wrapper = self.types, self.cpu.call_wrapper(fp)
        if wrapper <= fp:
            raise Damaged(f"the entry frame at {fp:#x} has its call wrapper at {wrapper:#x}, below it", fp)
        return self.anchored(wrapper + types.offset("JavaCallWrapper", "_anchor"))

    @cached_property
    def _enter_special(self) -> Blob | None:
        """Return the code whose frame is a ContinuationEntry; None if no continuation has run."""
        for java_class in self._classes.named(CONTINUATION):
            for method in java_class.methods:
                if method.name == "enterSpecial" and (code := self.types.view("Method", method.address)["_code"]):
                    return NMethod(self._classes, self.types.view("nmethod", code))
        return None

    def _continuation(self, sp: int, enter: Blob) -> tuple[Iterator[Step], Cursor]:
        entry, continuation = self._entry_above(sp, enter)

        def steps() -> Iterator[Step]:
            yield from frozen_frames(self, continuation)
            yield ContinuationEntry(continuation)

        return steps(), self.caller_of(enter, Cursor(0, entry, 0))

    def _entry_above(self, sp: int, enter: Blob) -> tuple[int, int]:
        """Return a ContinuationEntry and its object. It lies right above the outermost frame's stack arguments."""
        for entry in range(sp + -sp % LINKAGE, sp + MAX_ARGUMENT_BYTES, LINKAGE):
            if self.code.blob_at(self.caller_of(enter, Cursor(0, entry, 0)).pc) is None:
                continue
            for offset in ENTRY_CONTINUATION:
                with suppress(Damaged):
                    continuation = self.objects().collector.resolve_in_frame(self.memory.u64(entry + offset))
                    if self.objects().class_of(continuation).extends(CONTINUATION):
                        return entry, continuation
        raise Damaged(f"the frame at {sp:#x} is neither Java code nor the entry of a continuation", sp)


def upcall_anchor_field(types: Types) -> int:
    """Return where an upcall stub keeps the offset of the anchor in its frame. Check: the walk goes on from there."""
    if types.has("UpcallStub", "_frame_data_offset"):
        return types.offset("UpcallStub", "_frame_data_offset")
    return types.size("RuntimeBlob") + 2 * WORD
