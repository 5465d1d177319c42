"""Every word of a Java stack that keeps, or may keep, an object alive."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.backends.openj9.code.jit_metadata import Body
from ddrshell.backends.openj9.numbers import set_bits
from ddrshell.backends.openj9.stacks.frames import JavaStack, OpenJ9Frame
from ddrshell.backends.openj9.stacks.layout import FrameHeader, StackLayout
from ddrshell.backends.openj9.stacks.locks import object_slot
from ddrshell.backends.openj9.stacks.walker import PhysicalFrame
from ddrshell.model.signatures import is_reference
from ddrshell.model.subtypes import fits_signature
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_INLINED_FRAMES = 1 << 12
MAX_SLOTS = 1 << 17


class StackReference(NamedTuple):
    slot: int | None  # None for a register of a running thread
    word: int  # a full address, even where the slot holds a compressed one
    exact: bool  # False: the word may be stale, or no reference at all, so test it before use
    frame: OpenJ9Frame | None  # None in a frame of the VM's own


class _RootSlot(NamedTuple):
    address: int
    exact: bool = True
    field: bool = False  # of an object on the stack, and so stored as on the heap
    stale: bool = False  # Its type cannot hold the object that is there now.


def stack_references(layout: StackLayout, stack: JavaStack) -> Iterator[StackReference]:
    extent, interruption = stack.start.extent, stack.start.interruption
    outermost = {id(frame.physical): frame for frame in stack.frames}
    if interruption:
        top = stack.frames[0] if stack.frames else None
        yield from (StackReference(None, word, False, top) for word in interruption.registers.values() if word)
    references, stale_words = list[StackReference](), set[int]()
    for physical, inner in zip(stack.physical, [None, *stack.physical], strict=False):
        with layout.problems.guard(f"the references in the frame at {physical.bp:#x}"):
            for address, exact, field, stale in _root_slots(layout, physical, inner):
                word = layout.objects().stored_pointer(address) if field else layout.memory.u64(address)
                if stale:
                    stale_words.add(word)
                elif word and word not in extent:
                    references.append(StackReference(address, word, exact, outermost.get(id(physical))))
    # A local of unknown type with the same word was left behind by the same move.
    yield from (reference for reference in references if reference.exact or reference.word not in stale_words)


def _slots_between(low: int, high: int, *, exact: bool) -> Iterator[_RootSlot]:
    return (_RootSlot(address, exact) for address in range(low, high, WORD))


def _root_slots(layout: StackLayout, frame: PhysicalFrame, inner: PhysicalFrame | None) -> Iterator[_RootSlot]:
    if frame.body:
        yield from _compiled_frame_slots(layout, frame, frame.body)
    elif frame.kind == "bytecode":
        yield from _slots_between(frame.sp, frame.header, exact=False)
        yield from _locals(layout, frame, entered=frame.visible and not _reports_entry(layout, inner))
    elif frame.kind in ("method", "JNI method", "call-out"):
        yield from (_RootSlot(object_slot(layout, frame, slot)) for slot in range(frame.sp, frame.header, WORD))
        yield from (_RootSlot(object_slot(layout, frame, slot)) for slot in _object_arguments(layout, frame))
    else:
        # The result of a call-in, which may be a number, lies on top of what the VM pushed.
        # On a J2I frame with no method lie a method handle's arguments or its result, of any type.
        yield from _slots_between(frame.sp, frame.header, exact=frame.pc in layout.frame_types)
        yield from _slots_between(frame.bp + WORD, frame.arg0 + WORD, exact=False)
        yield from (_RootSlot(address, exact=False) for address in frame.unmapped)
        if frame.kind == "resolve":
            yield _RootSlot(frame.bp + layout.resolve.offset("savedJITException"))
        elif frame.kind == "method type":
            yield _RootSlot(frame.bp + FrameHeader(layout.types, "J9SFMethodTypeFrame").offset("methodType"))


def _reports_entry(layout: StackLayout, frame: PhysicalFrame | None) -> bool:
    """Return whether the VM pushed this frame to tell an agent or a trace that the method under it is being entered."""
    if frame is None or frame.kind != "special":
        return False
    return bool(frame.flags & layout.types.constant("J9Consts", "J9_SSF_METHOD_ENTRY"))


def _object_arguments(layout: StackLayout, frame: PhysicalFrame) -> Iterable[int]:
    """Return the slots of a frame's object arguments. One with no method has JNI references there."""
    if not frame.method or frame.kind == "call-out":
        return range(frame.bp + WORD, frame.arg0 + WORD, WORD)
    parameters = layout.method_at(frame.method).parameters()
    return [frame.arg0 - WORD * number for number, signature in parameters.items() if is_reference(signature)]


def _locals(layout: StackLayout, frame: PhysicalFrame, *, entered: bool) -> Iterator[_RootSlot]:
    """Yield the locals that are roots. The collector leaves a dead one pointing to where its object was."""
    method = layout.method_at(frame.method)
    bci, live = frame.pc - method.bytecode_start, None
    if not entered:  # The collector goes by the signature (vm/swalk.c, OpenJ9 0.46 to 0.59).
        live = method.parameters()
    elif 0 <= bci < method.bytecode_size:
        with layout.problems.guard(f"the types of the locals at {frame.arg0:#x}"):
            live = layout.live_locals(method, bci)
    if method.has_object_slot:
        yield _RootSlot(frame.bp + WORD)
    if live is not None:
        yield from (_RootSlot(frame.arg0 - WORD * number) for number, kind in live.items() if is_reference(kind))
        if not (entered and layout.keeps_dead_locals):
            return
    variables = method.variables_at(bci) if 0 <= bci < method.bytecode_size else {}
    declared = method.parameters() | {number: variable.signature for number, variable in variables.items()}
    for number in range(method.local_slots):
        address, signature = frame.arg0 - WORD * number, declared.get(number)
        if number not in (live or ()) and (signature is None or is_reference(signature)):
            stale = signature is not None and not _may_hold(layout, address, signature)
            yield _RootSlot(address, exact=False, stale=stale)


def _may_hold(layout: StackLayout, slot: int, signature: str) -> bool:
    """Return whether the object in a slot fits the signature. If not, the slot is stale."""
    objects = layout.objects()
    with suppress(Damaged):
        return fits_signature(objects.class_of(objects.current(layout.memory.u64(slot))), signature)
    return False


def _compiled_frame_slots(layout: StackLayout, frame: PhysicalFrame, body: Body) -> Iterator[_RootSlot]:
    if frame.decompilation:
        yield from _decompiled_frames(layout, frame.decompilation)
    gc_map = body.site(frame.instruction).gc_map if frame.at_gc_point else None
    if gc_map is None:
        yield from _slots_between(frame.sp, frame.arg0 + WORD, exact=False)
        yield from (_RootSlot(address, exact=False) for address in frame.registers.values())
        return
    yield from (_RootSlot(frame.bp + offset) for offset in body.references(gc_map) if frame.built or offset > 0)
    # A register with no saved place is still live in a running thread, whose registers are all listed.
    saved = frame.registers
    yield from (_RootSlot(saved[number]) for number in set_bits(gc_map.registers) if number in saved)
    if frame.built:
        for offset in body.stack_objects(gc_map):
            yield from _fields_on_stack(layout, frame.bp + offset, frame.bp)


def _fields_on_stack(layout: StackLayout, address: int, limit: int) -> Iterator[_RootSlot]:
    objects = layout.objects()
    java_class, size = objects.classes.at(objects.read_word(address) & objects.class_mask), objects.reference_size
    slots: Iterable[int] = ()
    if java_class.element_signature is None:
        slots = [address + field.offset for field in java_class.instance_fields if field.is_reference]
    elif is_reference(java_class.element_signature):
        length = bounded(objects.arrays.length(address), (limit - address) // size, "an array's length", address)
        first = address + objects.arrays.header
        slots = range(first, first + length * size, size)
    return (_RootSlot(slot, field=True) for slot in slots)


def _decompiled_frames(layout: StackLayout, record: int) -> Iterator[_RootSlot]:
    """Yield the slots of the frames that will replace a compiled one: each a header, operands, then locals."""
    types = layout.types
    buffer = types.view("J9JITDecompilationInfo", record).follow("osrBuffer")
    address = buffer.address + types.size("J9OSRBuffer")
    for _ in range(bounded(buffer["numberOfFrames"], MAX_INLINED_FRAMES, "the number of frames", buffer.address)):
        frame = types.view("J9OSRFrame", address)
        operands = bounded(frame["maxStack"], MAX_SLOTS, "the operand stack's size", address)
        pending = bounded(frame["pendingStackHeight"], operands, "the operand stack's height", address)
        first_local = address + types.size("J9OSRFrame") + WORD * operands
        address = first_local + WORD * bounded(frame["numberOfLocals"], MAX_SLOTS, "the number of locals", address)
        yield from _slots_between(first_local - WORD * pending, address, exact=False)
