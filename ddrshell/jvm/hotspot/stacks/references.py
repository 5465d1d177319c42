"""The objects that a frame keeps alive."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.errors import Damaged
from ddrshell.jvm.hotspot.stacks.activation import Activation, HotSpotFrame
from ddrshell.jvm.hotspot.stacks.debuginfo import LOW_HALF
from ddrshell.jvm.hotspot.stacks.nmethod import NMethod
from ddrshell.jvm.hotspot.stacks.slots import frame_slots
from ddrshell.jvm.hotspot.stacks.unexported import REGISTERS, SLOT, WORD
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot


class StackReference(NamedTuple):
    slot: int  # 0 for a register of a running thread
    object: int
    exact: bool  # False for a word of unknown type that points to an object's header
    frame: Frame | None  # of the physical frame, the method that was compiled and not those inlined in it


def frame_references(vm: "HotSpot", frame: HotSpotFrame) -> Iterator[StackReference]:
    activation = frame.activation
    if activation.code is None:
        yield from _interpreted(vm, frame)
    elif activation.exact:
        yield from _mapped(vm, frame, activation.code)
    else:
        start = activation.cursor.sp
        for slot in range(start, start + activation.code.frame_size - WORD, SLOT):
            word = vm.memory.u32(slot) if slot % WORD else vm.memory.u64(slot)
            yield from (StackReference(slot, target, False, frame) for target in _meanings(vm, word, narrow_too=True))
    for name in REGISTERS if activation.registers else ():
        word = (activation.registers or {}).get(name, 0)
        yield from (StackReference(0, target, False, frame) for target in _meanings(vm, word, narrow_too=True))


def _interpreted(vm: "HotSpot", frame: HotSpotFrame) -> Iterator[StackReference]:
    chunk = frame.activation.chunk
    for slot in frame_slots(vm, frame):
        if slot.address is None or not slot.word:
            continue
        if isinstance(slot.value, JavaObject):
            yield StackReference(slot.address, slot.value.address, True, frame)
        elif slot.signature is None and (chunk is None or chunk.bitmap is None):
            yield from (StackReference(slot.address, target, False, frame) for target in _meanings(vm, slot.word))


def _mapped(vm: "HotSpot", frame: HotSpotFrame, code: NMethod) -> Iterator[StackReference]:
    activation: Activation = frame.activation
    pc = activation.cursor.pc
    oop_map = code.oop_map_at(pc) or (code.first_oop_map() if code.is_native else None)
    if oop_map is None:
        raise Damaged(f"the compiled {code.method.full_name} has no oop map at {pc:#x}", pc)
    for place, narrow in oop_map.references:
        slot = activation.address_of(place)
        if slot is None:
            # Only the frame under a running one can lack the place of a register, and then it is rbp.
            yield from (
                StackReference(0, target, False, frame) for target in _meanings(vm, activation.cursor.fp, narrow)
            )
        # Compiled code may hold the heap's base, as a decoded null.
        elif (target := activation.reference_at(vm, slot, narrow)) and vm.collector.contains(target):
            yield StackReference(slot, target, True, frame)


def _meanings(vm: "HotSpot", word: int, narrow_too: bool = False) -> set[int]:
    """The objects that a word of unknown type may refer to."""
    readings = [(vm.collector.resolve_in_frame, word)]
    if narrow_too and vm.objects.reference_size < WORD:
        readings.append((vm.objects.from_narrow, word & LOW_HALF))
    found = set()
    for decode, bits in readings:
        try:
            if bits and (target := decode(bits)):
                vm.objects.class_of(target)
                found.add(target)
        except Damaged:
            continue
    return found
