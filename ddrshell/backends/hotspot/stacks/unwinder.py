"""Walks the Java frames on a thread's stack, and those that a continuation has frozen in stack chunks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation, ContinuationEntry
from ddrshell.backends.hotspot.stacks.chunks import StackChunk
from ddrshell.backends.hotspot.stacks.cpus.frames import LINKAGE, CpuFrames, Cursor
from ddrshell.backends.hotspot.stacks.interpreter import Interpreter
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.javalib.collections import linked
from ddrshell.model.objects import JavaObject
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
    types: VmStructs
    problems: Problems
    _classes: HotSpotClasses
    objects: Lazy[HotSpotObjects]
    cpu: CpuFrames
    code: CodeCache

    def __post_init__(self) -> None:
        self.memory = self.types.memory
        self.interpreter = Interpreter(self.types, self.problems, self._classes, self.cpu)
        self.blob_at = cache(self._blob_at)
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
                cursor, floor = self._java_caller_of_entry_frame(fp), max(floor, fp)
            else:
                steps, cursor = self._generated(cursor)
                yield from steps
                floor = sp
        raise Damaged(f"the stack has more than {MAX_FRAMES:,} frames", floor)

    def _blob_at(self, pc: int) -> Blob:
        if (blob := self.code.blob_at(pc)) is None:
            raise Damaged(f"the return address {pc:#x} is not in the VM's generated code", pc)
        return blob

    def entry_stub_of(self, activation: Activation) -> Cursor | None:
        """Return the caller of a frame on a stack, if that is a stub through which native code calls Java."""
        code, cursor = activation.code, activation.cursor
        if activation.interpreted is not None:
            caller = activation.interpreted.caller
        else:
            assert code is not None
            caller = self.caller_of(code, cursor)
            if not (activation.exact or cursor.pc >= code.frame_complete or self.cpu.has_back_chain):
                caller = caller._replace(fp=cursor.fp)  # It may not have saved the frame pointer yet.
        if caller.pc in self.code.interpreter:
            return None
        return caller if caller.pc == self.code.call_stub_return or self.blob_at(caller.pc).is_upcall else None

    def compiled(self, blob: Blob, cursor: Cursor, chunk: StackChunk | None = None) -> Activation | None:
        """Return the frame of a compiled method that is in a call; None for a stub."""
        if not isinstance(blob, NMethod):
            return None
        if blob.is_native:
            return Activation(self.cpu, cursor, None, blob, (ScopeDesc(blob.method, None),), chunk)
        scopes = blob.scopes_at(cursor.pc)
        if not scopes and cursor.pc in blob.deopt_handlers:
            cursor = cursor._replace(pc=self.memory.u64(blob.original_pc_slot(cursor.sp)))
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

    def _java_caller_of_entry_frame(self, fp: int) -> Cursor | None:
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
        """Return the frames and caller of the ContinuationEntry right above the outermost frame's stack arguments."""
        for entry in range(sp + -sp % LINKAGE, sp + MAX_ARGUMENT_BYTES, LINKAGE):
            caller = self.caller_of(enter, Cursor(0, entry, 0))
            if self.code.blob_at(caller.pc) is None:
                continue
            for offset in ENTRY_CONTINUATION:
                with suppress(Damaged):
                    continuation = self.objects().collector.resolve_in_frame(self.memory.u64(entry + offset))
                    if self.objects().class_of(continuation).extends(CONTINUATION):
                        return chain(self.frozen_frames(continuation), [ContinuationEntry(continuation)]), caller
        raise Damaged(f"the frame at {sp:#x} is neither Java code nor the entry of a continuation", sp)

    def frozen_frames(self, continuation: int) -> Iterator[Activation]:
        """Yield the frames in all of a continuation's chunks, innermost first."""
        objects = self.objects()
        for chunk in linked(JavaObject(objects, continuation).expect("tail"), "parent"):
            yield from self.chunk_frames(StackChunk(objects, chunk.address))

    def chunk_frames(self, chunk: StackChunk) -> Iterator[Activation]:
        memory, arch = self.memory, self.cpu.arch
        if self.cpu.has_back_chain and chunk.top < chunk.bottom:
            raise Damaged(f"the frames that a continuation froze on {arch.name} cannot be read", chunk.start)
        link, sp, stub = chunk.top - LINKAGE, chunk.top, None
        while sp < chunk.bottom - LINKAGE:
            fp, pc = memory.array("q", link, 2)
            pc = arch.code_address(pc)
            chunk.deciding.append(link + WORD)
            if pc in self.code.interpreter:
                chunk.deciding.append(link)
                fp = link + fp * WORD
                if not link < fp < chunk.bottom:
                    raise Damaged(f"the frozen frame at {sp:#x} has its fp at {fp:#x}, outside its chunk", sp)
                state = self.interpreter.read(fp, sp)
                layout = self.interpreter.layout
                fixed = layout.method, layout.bcp, layout.locals, layout.monitors, layout.last_sp
                chunk.deciding += [fp + word * WORD for word in fixed]
                yield Activation(self.cpu, Cursor(pc, sp, fp), interpreted=state, chunk=chunk)
                if state.locals + WORD >= chunk.bottom:
                    return
                chunk.deciding.append(fp + layout.sender_sp * WORD)
                link, sp, stub = fp, state.caller.sp, None
                continue
            blob = self.blob_at(pc)
            if blob.frame_size <= 0 or sp <= link:
                raise Damaged(f"the frozen frame at {sp:#x}, in {blob.name}, has no size", sp)
            activation = self.compiled(blob, Cursor(pc, sp, fp, link, stub), chunk)
            if activation is not None:
                if activation.code and activation.cursor.pc != pc:
                    chunk.deciding.append(activation.code.original_pc_slot(sp))
                yield activation
            stub = (blob, pc, sp) if activation is None else None
            sp += blob.frame_size
            link = sp - LINKAGE


def upcall_anchor_field(types: VmStructs) -> int:
    """Return where an upcall stub keeps the offset of the anchor in its frame. Check: the walk goes on from there."""
    if types.has("UpcallStub", "_frame_data_offset"):
        return types.offset("UpcallStub", "_frame_data_offset")
    return types.size("RuntimeBlob") + 2 * WORD
