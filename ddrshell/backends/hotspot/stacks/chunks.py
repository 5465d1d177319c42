"""The frames of a continuation that are frozen on the heap, in stack chunks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.cpus.frames import LINKAGE, Cursor
from ddrshell.javalib.collections import linked
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder

# Set in a StackChunk's flags once the collector has compressed and mapped its references. Check: as for SLOT.
# FLAG_HAS_BITMAP in oops/stackChunkOop.hpp, JDK 20 to 25.
CHUNK_HAS_BITMAP = 1 << 4


class StackChunk:
    def __init__(self, objects: Objects, address: int) -> None:
        self._objects = objects
        chunk = JavaObject(objects, address)
        size = chunk.integer("size")
        bottom = chunk.integer("bottom") if chunk.has_field("bottom") else size - chunk.integer("argsize")
        self.start = address + (chunk.java_class.instance_size or 0)
        self.top = self.start + bounded(chunk.integer("sp"), size, "the sp of the stack chunk", address) * WORD
        self.bottom = self.start + bounded(bottom, size, "the bottom of the stack chunk", address) * WORD
        self.end = self.start + size * WORD
        self.bitmap = self.end if chunk.integer("flags") & CHUNK_HAS_BITMAP else None
        self.deciding: list[int] = []  # the words that its frames have been read from so far, in that order
        self.compressed = self.bitmap is not None and objects.reference_size < WORD

    def require_inside(self, *addresses: int) -> None:
        for address in addresses:
            if not self.start - LINKAGE <= address <= self.end:
                raise Damaged(f"a frozen frame reaches {address:#x}, outside its chunk", self.start)

    def is_reference(self, address: int) -> bool | None:
        """Return whether the chunk's bitmap marks a slot, or None until the collector has made that bitmap."""
        if self.bitmap is None:
            return None
        byte, bit = divmod((address - self.start) // self._objects.reference_size, 8)
        return bool((self._objects.memory.u8(self.bitmap + byte) >> bit) & 1)


def frozen_frames(unwinder: "JavaUnwinder", continuation: int) -> Iterator[Activation]:
    """Yield the frames in all of a continuation's chunks, innermost first."""
    objects = unwinder.objects()
    for chunk in linked(JavaObject(objects, continuation).expect("tail"), "parent"):
        yield from chunk_frames(unwinder, StackChunk(objects, chunk.address))


def chunk_frames(unwinder: "JavaUnwinder", chunk: StackChunk) -> Iterator[Activation]:
    memory, arch = unwinder.memory, unwinder.cpu.arch
    if unwinder.cpu.has_back_chain and chunk.top < chunk.bottom:
        raise Damaged(f"the frames that a continuation froze on {arch.name} cannot be read", chunk.start)
    link, sp, stub = chunk.top - LINKAGE, chunk.top, None
    while sp < chunk.bottom - LINKAGE:
        fp, pc = memory.array("q", link, 2)
        pc = arch.code_address(pc)
        chunk.deciding.append(link + WORD)
        if pc in unwinder.code.interpreter:
            chunk.deciding.append(link)
            fp = link + fp * WORD
            if not link < fp < chunk.bottom:
                raise Damaged(f"the frozen frame at {sp:#x} has its fp at {fp:#x}, outside its chunk", sp)
            state = unwinder.interpreter.read(fp, sp)
            layout = unwinder.interpreter.layout
            fixed = layout.method, layout.bcp, layout.locals, layout.monitors, layout.last_sp
            chunk.deciding += [fp + word * WORD for word in fixed]
            yield Activation(unwinder.cpu, Cursor(pc, sp, fp), interpreted=state, chunk=chunk)
            if state.locals + WORD >= chunk.bottom:
                return
            chunk.deciding.append(fp + layout.sender_sp * WORD)
            link, sp, stub = fp, state.caller.sp, None
            continue
        blob = unwinder.blob_at(pc)
        if blob.frame_size <= 0 or sp <= link:
            raise Damaged(f"the frozen frame at {sp:#x}, in {blob.name}, has no size", sp)
        activation = unwinder.compiled(blob, Cursor(pc, sp, fp, link, stub), chunk)
        if activation is not None:
            if activation.code and activation.cursor.pc != pc:
                chunk.deciding.append(activation.code.original_pc_slot(sp))
            yield activation
        stub = (blob, pc, sp) if activation is None else None
        sp += blob.frame_size
        link = sp - LINKAGE
