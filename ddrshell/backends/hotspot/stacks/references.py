"""The objects that a frame keeps alive."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.hotspot.code.blobs import SLOT
from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.interpreter import InterpreterState
from ddrshell.backends.hotspot.stacks.slots import frame_slots, local_count
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

# In the names of the stubs that stand between a call and its target. Check: what they hold is only taken as possible.
# generate_stubs in runtime/sharedRuntime.cpp, JDK 8 to 25.
RESOLVING_STUBS = ("resolve_", "wrong_method", "ic_miss")


class StackReference(NamedTuple):
    slot: int  # 0 for a register of a running thread
    object: int
    exact: bool  # False for a word of unknown type that points to an object's header
    frame: Frame | None  # of the physical frame, the method that was compiled and not those inlined in it


def frame_references(vm: "HotSpot", frame: HotSpotFrame) -> Iterator[StackReference]:
    activation = frame.activation
    if activation.interpreted is not None:
        yield from _interpreted(vm, frame, activation.interpreted)
    elif activation.code is not None and activation.exact:
        yield from _mapped(vm, frame, activation.code)
        yield from _unclaimed_arguments(vm, frame)
    elif activation.code is not None:
        # Its own arguments on the stack lie in the caller's frame, whose map leaves them out.
        size = activation.code.frame_size + activation.code.method.parameter_slots * WORD
        yield from _scanned(vm, frame, activation.cursor.sp, size)
    for name in vm.cpu_frames.registers if activation.registers else ():
        yield from _possible(vm, frame, 0, (activation.registers or {}).get(name, 0), narrow_too=True)


def _interpreted(vm: "HotSpot", frame: HotSpotFrame, state: InterpreterState) -> Iterator[StackReference]:
    # Only the table of variables is trusted to rule a slot out, as a parameter's slot can be reused.
    untyped = dict.fromkeys((*range(state.locals, state.locals - local_count(state) * WORD, -WORD), *state.stack))
    for slot in frame_slots(vm, frame):
        if slot.address is not None and isinstance(slot.value, JavaObject):
            yield StackReference(slot.address, slot.value.address, True, frame)
        if slot.address is not None and slot.signature and (slot.name or isinstance(slot.value, JavaObject)):
            untyped.pop(slot.address, None)
    chunk = frame.activation.chunk
    if chunk is None or chunk.bitmap is None:
        for address in untyped:
            yield from _possible(vm, frame, address, vm.memory.u64(address))


def _mapped(vm: "HotSpot", frame: HotSpotFrame, code: NMethod) -> Iterator[StackReference]:
    activation = frame.activation
    pc = activation.cursor.pc
    oop_map = code.oop_map_at(pc) or (code.first_oop_map() if code.is_native else None)
    if oop_map is None:
        raise Damaged(f"the compiled {code.method.full_name} has no oop map at {pc:#x}", pc)
    for place, narrow in oop_map.references:
        if (slot := activation.address_of(place, narrow)) is not None:
            target = activation.reference_at(vm, slot, narrow)
        elif (word := activation.live_register(place)) is not None:
            target = activation.decoded(vm, word, narrow)
        else:
            raise Damaged(f"the compiled {code.method.full_name} keeps an object in a register that was not saved", pc)
        # Compiled code may hold the heap's base, as a decoded null.
        if target and vm.collector.contains(target):
            yield StackReference(slot or 0, target, True, frame)


def _unclaimed_arguments(vm: "HotSpot", frame: HotSpotFrame) -> Iterator[StackReference]:
    """While the VM looks for a call's target, no map has the arguments: a stub saved some, and the rest are here."""
    activation = frame.activation
    if activation.code is not None and activation.cursor.stub is not None:
        stub, _, sp = activation.cursor.stub
        if any(word in stub.name for word in RESOLVING_STUBS):
            yield from _scanned(vm, frame, sp, stub.frame_size + activation.code.frame_size)


def _scanned(vm: "HotSpot", frame: HotSpotFrame, start: int, size: int) -> Iterator[StackReference]:
    for slot in range(start, start + size, SLOT):
        for word in {vm.memory.u32(slot), 0 if slot % WORD else vm.memory.u64(slot)} - {0}:
            yield from _possible(vm, frame, slot, word, narrow_too=True)


def _possible(
    vm: "HotSpot", frame: HotSpotFrame, slot: int, word: int, narrow_too: bool = False
) -> Iterator[StackReference]:
    """The objects that a word of unknown type may refer to."""
    for narrow in (False, True) if narrow_too and vm.objects.reference_size < WORD else (False,):
        try:
            with vm.problems.held_back():  # A word that is no reference can look like a damaged one.
                target = frame.activation.decoded(vm, word, narrow)
            if target:
                vm.objects.class_of(target)
                yield StackReference(slot, target, False, frame)
        except Damaged:
            continue
