"""A frame's locals, operands and monitors, with the names and types that its class gives them."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ddrshell.backends.hotspot.code.blobs import SLOT
from ddrshell.backends.hotspot.code.debug_info import ConstantValue, Located, Parts, Value
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation, HotSpotFrame
from ddrshell.backends.hotspot.stacks.interpreter import InterpreterState
from ddrshell.backends.hotspot.stacks.values import OBJECT, ScopeValues, StoredValue
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import STATIC
from ddrshell.model.objects import JavaValue, primitive_in
from ddrshell.model.signatures import TWO_SLOTS, is_flat, is_reference
from ddrshell.model.threads import FrameSlot
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

Role = Literal["local", "stack", "monitor"]
Declared = tuple[str | None, str | None]  # name and signature
UNDECLARED: Declared = (None, None)
# Earlier releases list a replaced object's fields by offset: reassign_fields in runtime/deoptimization.cpp.
FIRST_IN_DECLARED_ORDER = 25


class SlotReader:
    def __init__(self, types: VmStructs, problems: Problems, objects: Lazy[HotSpotObjects]) -> None:
        self._memory, self._types, self.problems, self._objects = types.memory, types, problems, objects

    def of(self, frame: HotSpotFrame) -> Iterator[FrameSlot]:
        activation = frame.activation
        if activation.interpreted is not None:
            yield from self._interpreted_slots(frame, activation.interpreted)
        elif (code := activation.code) and (scope := frame.scope) and activation.exact:
            values = ScopeValues(self._objects, activation, code, scope)
            yield from self._compiled_slots(values, "local", code.values(scope.locals_offset), declared_locals(frame))
            yield from self._compiled_slots(values, "stack", code.values(scope.stack_offset), {})
            owners = [monitor.owner for monitor in code.monitors(scope)]
            yield from self._compiled_slots(values, "monitor", owners, {})
        else:
            for number, (name, signature) in sorted(declared_locals(frame).items()):
                yield FrameSlot("local", number, None, None, signature, None, name)

    def _interpreted_slots(self, frame: HotSpotFrame, state: InterpreterState) -> Iterator[FrameSlot]:
        activation, declared = frame.activation, declared_locals(frame)
        numbers = iter(range(len(state.local_slots)))
        for number in numbers:
            name, signature = declared.get(number, UNDECLARED)
            address = state.locals - (next(numbers, number) if signature in TWO_SLOTS else number) * WORD
            yield self._slot("local", number, self._word(activation, address, signature), (name, signature))
        if state.bci is not None:
            for number, address in enumerate(state.stack):
                yield self._slot("stack", number, self._word(activation, address, None), UNDECLARED)
        for number, address in enumerate(state.monitors):
            yield self._slot("monitor", number, self._word(activation, address, OBJECT), UNDECLARED)

    def _word(self, activation: Activation, address: int, signature: str | None) -> StoredValue:
        word = self._memory.u64(address)
        mapped = activation.chunk.is_reference(address) if activation.chunk else None
        if not (mapped or (mapped is None and signature is not None and is_reference(signature))):
            if signature is not None and signature in "ZBCSIF" and self._memory.order.low_part(SLOT):
                word = self._memory.u32(address)
            return StoredValue(address, word)
        try:
            target = activation.reference_at(self._objects(), address)
            if target:
                self._objects().class_of(target)
        except Damaged:
            # A parameter's slot may have been reused, and a deoptimised frame has junk in its dead locals.
            return StoredValue(address, word)
        return StoredValue(address, word, OBJECT, target)

    def _compiled_slots(
        self, values: ScopeValues, role: Role, described: Sequence[Value], declared: dict[int, Declared]
    ) -> Iterator[FrameSlot]:
        for number, value in _joined(described):
            name, signature = declared.get(number, UNDECLARED)
            if parts := values.parts(value):
                yield from self._replaced(values, role, number, parts, name)
            else:
                yield self._slot(role, number, values.read(value), (name, signature))

    def _replaced(
        self, values: ScopeValues, role: Role, number: int, parts: Parts, name: str | None
    ) -> Iterator[FrameSlot]:
        """Yield an object that was never allocated, and so has no address, and then its fields, as `name.field`."""
        java_class = self._objects().mirrored_class(values.read(parts.mirror).object)
        if java_class is None:
            raise Damaged(f"a replaced object in {values.code.method.full_name} has no class", values.code.address)
        element = java_class.element_signature
        null_marker = None if element else values.read(parts.properties).word
        if null_marker is not None and not null_marker & 0xFF:
            yield FrameSlot(role, number, None, 0, java_class.signature, None, name)
            return
        yield FrameSlot(role, number, None, None, java_class.signature, None, name)
        if role == "monitor":
            return
        held = [value for _, value in _joined(parts.fields)]
        fields = [field for field in java_class.instance_fields if not field.hidden]
        if self._types.release < FIRST_IN_DECLARED_ORDER:
            fields.sort(key=lambda field: field.offset)
        labels = [(f".{field.name}", field.signature) for field in fields]
        if element:
            labels = [(f"[{index}]", element) for index in range(len(held))]
        if len(labels) != len(held) or any(is_flat(signature) for _, signature in labels):
            self.problems.report(f"the fields of a scalar-replaced {java_class.name} cannot be matched to their values")
            return
        for (label, declared), value in zip(labels, held, strict=True):
            yield self._slot(role, number, values.read(value), ((name or "") + label, declared))

    def _slot(self, role: Role, number: int, stored: StoredValue, declared: Declared) -> FrameSlot:
        name, signature = declared
        address, word, stored_signature, target = stored
        value: JavaValue = None
        if word is None:
            return FrameSlot(role, number, None, None, signature, None, name)
        if stored_signature == OBJECT:
            signature = signature if signature and is_reference(signature) else OBJECT
            value = self._objects().wrap(target)
        elif signature and is_reference(signature):
            signature = None
        elif (signature := signature or stored_signature) is not None:
            value = primitive_in(word, signature)
        return FrameSlot(role, number, address, word, signature, value, name)


def declared_locals(frame: HotSpotFrame) -> dict[int, Declared]:
    """Return the variables in scope or, for a class without that table, the parameters."""
    method = frame.method
    if frame.bci is not None and method.local_variables():
        return {slot: (entry.name, entry.signature) for slot, entry in method.variables_at(frame.bci).items()}
    receiver = None if method.modifiers & STATIC else "this"
    return {slot: (None if slot else receiver, signature) for slot, signature in method.parameters().items()}


def _joined(described: Sequence[Value]) -> Iterator[tuple[int, Value]]:
    """Yield each value and its slot number, without the filler that comes before a long or a double."""
    wide = [
        (isinstance(value, ConstantValue) and value.signature in TWO_SLOTS)
        or (isinstance(value, Located) and value.type in ("lng", "dbl"))
        for value in described
    ]
    numbers = iter(range(len(described)))
    for number in numbers:
        is_filler = not wide[number] and wide[number + 1 : number + 2] == [True]
        yield number, described[next(numbers) if is_filler else number]
