"""The objects that a frame keeps alive."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.backends.hotspot.code.blobs import SLOT
from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.interpreter import InterpreterState
from ddrshell.backends.hotspot.stacks.slots import SlotReader
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD, Memory

# In the names of the stubs that stand between a call and its target. Check: what they hold is only taken as possible.
# generate_stubs in runtime/sharedRuntime.cpp, JDK 8 to 25.
RESOLVING_STUBS = ("resolve_", "wrong_method", "ic_miss")


class FrameOop(NamedTuple):
    slot: int  # 0 for a register of a running thread
    object: int
    exact: bool  # False for a word of unknown type that points to an object's header
    frame: Frame | None  # of the physical frame, the method that was compiled and not those inlined in it


class FrameReferences:
    def __init__(self, memory: Memory, problems: Problems, objects: Lazy[HotSpotObjects], slots: SlotReader) -> None:
        self._memory, self.problems, self._objects, self._slots = memory, problems, objects, slots

    def of(self, frame: HotSpotFrame) -> Iterator[FrameOop]:
        """Yield the references in a physical frame, and the words in it that may be references."""
        activation = frame.activation
        if activation.interpreted is not None:
            yield from self._interpreted_oops(frame, activation.interpreted)
        elif activation.code is not None and activation.exact:
            yield from self._oop_map_oops(frame, activation.code)
            yield from self._unclaimed_arguments(frame)
        elif activation.code is not None:
            # Its own arguments on the stack lie in the caller's frame, whose map leaves them out.
            size = activation.code.frame_size + activation.code.method.parameter_slots * WORD
            yield from self._conservative_oops(frame, activation.cursor.sp, size)
        if activation.registers:
            for name in activation.cpu.registers:
                yield from self._possible(frame, 0, activation.registers.get(name, 0), narrow_too=True)

    def _interpreted_oops(self, frame: HotSpotFrame, state: InterpreterState) -> Iterator[FrameOop]:
        # Only the table of variables is trusted to rule a slot out, as a parameter's slot can be reused.
        untyped = dict.fromkeys((*state.local_slots, *state.stack))
        for slot in self._slots.of(frame):
            if slot.address is not None and isinstance(slot.value, JavaObject):
                yield FrameOop(slot.address, slot.value.address, True, frame)
            if slot.address is not None and slot.signature and (slot.name or isinstance(slot.value, JavaObject)):
                untyped.pop(slot.address, None)
        chunk = frame.activation.chunk
        if chunk is None or chunk.bitmap is None:
            for address in untyped:
                word = self._memory.u64(address)
                if not (chunk and chunk.is_visited and self._objects().collector.is_left_over(word)):
                    yield from self._possible(frame, address, word)

    def _oop_map_oops(self, frame: HotSpotFrame, code: NMethod) -> Iterator[FrameOop]:
        activation, pc = frame.activation, frame.activation.cursor.pc
        oop_map = code.frame_map(pc)
        if oop_map is None:
            raise Damaged(f"the compiled {code.method.full_name} has no oop map at {pc:#x}", pc)
        for place, narrow in oop_map.references:
            if (slot := activation.address_of(place, narrow)) is not None:
                target = activation.reference_at(self._objects(), slot, narrow)
            elif (word := activation.live_register(place)) is not None:
                target = activation.decoded(self._objects(), word, narrow)
            else:
                raise Damaged(f"the compiled {code.method.full_name} has an object in an unsaved register", pc)
            # Compiled code may hold the heap's base, as a decoded null.
            if target and self._objects().collector.contains(target):
                yield FrameOop(slot or 0, target, True, frame)

    def _unclaimed_arguments(self, frame: HotSpotFrame) -> Iterator[FrameOop]:
        """Yield what may be the arguments of a call that the VM is resolving. No map has them; a stub saved some."""
        activation = frame.activation
        if activation.code is not None and activation.cursor.stub is not None:
            stub, _, sp = activation.cursor.stub
            if any(word in stub.name for word in RESOLVING_STUBS):
                yield from self._conservative_oops(frame, sp, stub.frame_size + activation.code.frame_size)

    def _conservative_oops(self, frame: HotSpotFrame, start: int, size: int) -> Iterator[FrameOop]:
        for slot in range(start, start + size, SLOT):
            for word in {self._memory.u32(slot), 0 if slot % WORD else self._memory.u64(slot)} - {0}:
                yield from self._possible(frame, slot, word, narrow_too=True)

    def _possible(self, frame: HotSpotFrame, slot: int, word: int, narrow_too: bool = False) -> Iterator[FrameOop]:
        """Yield the objects that a word of unknown type may refer to."""
        may_be_narrow = narrow_too and self._objects().reference_size < WORD
        for narrow in {False, may_be_narrow}:
            with suppress(Damaged):
                with self.problems.held_back():  # A word that is no reference can look like a damaged one.
                    target = frame.activation.decoded(self._objects(), word, narrow)
                if target:
                    self._objects().class_of(target)
                    yield FrameOop(slot, target, False, frame)
