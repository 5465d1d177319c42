"""The locals, operand stack and spilled values of a frame."""

from collections.abc import Container, Iterator
from contextlib import suppress

from ddrshell.backends.openj9.classes.opcodes import REFERENCE
from ddrshell.backends.openj9.code.jit_metadata import Body
from ddrshell.backends.openj9.numbers import set_bits
from ddrshell.backends.openj9.stacks.frames import OpenJ9Frame
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.liveness import written_slots
from ddrshell.backends.openj9.stacks.locks import object_slot
from ddrshell.backends.openj9.stacks.x86_64 import REGISTERS
from ddrshell.model.classes import STATIC, SYNCHRONIZED
from ddrshell.model.objects import FORMATS, JavaValue, primitive_in
from ddrshell.model.signatures import TWO_SLOTS, is_reference
from ddrshell.model.subtypes import fits_signature
from ddrshell.model.threads import FrameSlot
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD


class FrameSlots:
    """`roots` are the references that the collector keeps up to date: the stack's own, and the J9VMThreads'."""

    def __init__(self, layout: StackLayout, frame: OpenJ9Frame, roots: Container[int]) -> None:
        self.layout, self.frame, self.physical, self.roots = layout, frame, frame.physical, roots
        self.objects = layout.objects()

    def all(self) -> Iterator[FrameSlot]:
        physical = self.physical
        if physical.body:
            yield from self._compiled(physical.body)
            return
        if physical.kind == "bytecode":
            yield from self._interpreted_locals()
            if self.frame.method.modifiers & SYNCHRONIZED:
                yield self._typed(FrameSlot("monitor", 0, physical.bp + WORD, None), REFERENCE)
        elif physical.kind != "call-out":  # Compiled code passes a native's arguments the C way.
            for number, signature in self.frame.method.parameters().items():
                yield self._local(number, signature, self._receiver_name(number))
        for number, address in enumerate(range(physical.header - WORD, physical.sp - WORD, -WORD)):
            slot = FrameSlot("stack", number, address, None)
            if physical.kind == "bytecode":
                yield self._typed(slot, None)
            else:
                yield self._typed(slot._replace(address=object_slot(self.layout, physical, address)), REFERENCE)

    def _local(self, number: int, signature: str | None, name: str | None = None) -> FrameSlot:
        """Return a local's slot. A long or a double is kept in the second of its two slots."""
        address = self.physical.arg0 - WORD * (number + (signature in TWO_SLOTS))
        if signature and is_reference(signature):
            address = object_slot(self.layout, self.physical, address)
        return self._typed(FrameSlot("local", number, address, None, name=name), signature)

    def _receiver_name(self, number: int) -> str | None:
        return "this" if number == 0 and not self.frame.method.modifiers & STATIC else None

    def _interpreted_locals(self) -> Iterator[FrameSlot]:
        method, bci = self.layout.method_at(self.physical.method), self.frame.bci
        variables = {} if bci is None else method.variables_at(bci)
        live = {} if bci is None else self.layout.live_locals(method, bci) or {}
        types, written = dict(live), written_slots(method)
        if written is not None:  # A slot that the method never stores to still has the parameter's type.
            types |= {number: kind for number, kind in method.parameters().items() if not (written >> number) & 1}
        number = 0
        while number < method.local_slots:
            variable = variables.get(number)
            slot = self._local(number, variable.signature if variable else types.get(number))
            if number not in live and slot.signature and not self._fits(slot.word or 0, slot.signature):
                slot = slot._replace(signature=None, value=None)
            yield slot._replace(name=variable.name if variable else self._receiver_name(number))
            number += 2 if slot.signature in TWO_SLOTS else 1

    def _fits(self, word: int, signature: str) -> bool:
        """Return whether a word can be the value of a dead local of this type.

        A variable that is in scope but will not be read again is left behind when its object moves or dies.
        The old copy often still looks like an object, so the word counts only if a root has it too.
        """
        if not (word and is_reference(signature)):
            return True
        with suppress(Damaged):
            return word in self.roots and fits_signature(self.objects.class_of(word), signature)
        return False

    def _compiled(self, body: Body) -> Iterator[FrameSlot]:
        """Yield a compiled frame's slots. The maps name no inlined method, so the outermost frame lists them all."""
        for number, address in enumerate(self.frame.monitor_slots):
            yield self._typed(FrameSlot("monitor", number, address, None), REFERENCE)
        if self.frame.kind == "inlined" or self.frame.method.address != body.method:
            return
        physical = self.physical
        gc_map = body.site(physical.instruction).gc_map if physical.at_gc_point else None
        references = set(body.references(gc_map)) if gc_map else set()
        yield from self._compiled_parameters(references)
        for number, offset in enumerate(range(-WORD, body.save_area - WORD, -WORD)):
            slot = FrameSlot("spill", number, physical.bp + offset, None)
            yield self._typed(slot, REFERENCE if offset in references else None)
        holding_objects = set(set_bits(gc_map.registers)) if gc_map else set()
        for number, address in sorted(physical.registers.items()):
            slot = FrameSlot("spill", number, address, None, name=REGISTERS[number])
            yield self._typed(slot, REFERENCE if number in holding_objects else None)

    def _compiled_parameters(self, references: set[int]) -> Iterator[FrameSlot]:
        """Yield the parameters. They arrive in registers. Only the GC map vouches for what is in a parameter's slot."""
        variables = self.frame.method.variables_at(0)
        for number, signature in self.frame.method.parameters().items():
            name = variables[number].name if number in variables else self._receiver_name(number)
            address = self.physical.arg0 - WORD * (number + (signature in TWO_SLOTS))
            known = is_reference(signature) and address - self.physical.bp in references
            yield self._typed(FrameSlot("local", number, address, None, name=name), signature if known else None)

    def _typed(self, slot: FrameSlot, signature: str | None) -> FrameSlot:
        word = self.layout.memory.u64(slot.address or 0)
        if signature is None or (is_reference(signature) and word in self.frame.extent):  # an object on the stack
            return slot._replace(word=word)
        return slot._replace(word=word, signature=signature, value=self._value(word, signature))

    def _value(self, word: int, signature: str) -> JavaValue:
        if signature not in FORMATS:
            return self.objects.wrap(self.objects.current(word))
        return primitive_in(word if signature in TWO_SLOTS else self.layout.memory.order.leading(word), signature)
