"""The bytes that a field, an element or a raw word would hold after an assignment, with Java's type rules."""

import math
import struct

from ddrshell.analysis.expressions.values import Value
from ddrshell.model.objects import FORMATS, Slot
from ddrshell.model.signatures import PRIMITIVE_SIZES, is_reference, type_name
from ddrshell.model.subtypes import fits_signature
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError


def slot_bytes(vm: Vm, slot: Slot, value: Value) -> bytes:
    """Return what a field or an element would store for a value."""
    if is_reference(slot.signature):
        word = vm.objects.stored_form(slot, _referent(vm, slot, value))
        return vm.memory.order.bytes_of(word, vm.objects.slot_size(slot))
    content, wanted = value.content, type_name(slot.signature)
    if slot.signature == "C" and isinstance(content, str) and len(content) == 1:
        content = ord(content)
    allowed = {"Z": (bool,), "F": (int, float), "D": (int, float)}.get(slot.signature, (int,))
    if type(content) not in allowed:
        raise ShellError(f"{value.text} is not a value of type {wanted}")
    try:
        return vm.memory.order.layout(FORMATS[slot.signature]).pack(content)
    except (struct.error, OverflowError) as error:
        bits = 8 * PRIMITIVE_SIZES[slot.signature]
        lowest = 0 if slot.signature == "C" else -(1 << (bits - 1))
        bounds = "" if slot.signature in "FD" else f", which holds {lowest:,} to {lowest + (1 << bits) - 1:,}"
        raise ShellError(f"{value.text} does not fit in type {wanted}{bounds}") from error


def word_bytes(vm: Vm, size: int, value: Value) -> bytes:
    """Return what a raw word of this size would store for a number, which may be signed or unsigned."""
    number = 0 if value.content is None else value.as_integer()
    if not -(1 << (8 * size - 1)) <= number < 1 << (8 * size):
        raise ShellError(f"{value.text} does not fit in {8 * size} bits")
    return vm.memory.order.bytes_of(number % (1 << (8 * size)), size)


def literal(text: str, signature: str) -> Value | None:
    """Return a NaN, an infinity or a bare character, which are no expressions; or None for any other text."""
    if signature == "C" and len(text) == 1:
        return Value(text, text)
    floats = {"nan": math.nan, "infinity": math.inf, "-infinity": -math.inf}
    return Value(text, floats[text.lower()]) if signature in ("F", "D") and text.lower() in floats else None


def _referent(vm: Vm, slot: Slot, value: Value) -> int:
    if value.content is None:
        return 0
    if isinstance(value.content, str | float | bool):
        raise ShellError(f"{value.text} is no object, and none can be made; name one that is in the dump, or null")
    obj = value.as_object(vm)
    if not fits_signature(obj.java_class, slot.signature):
        raise ShellError(f"{value.text} is a {obj.java_class.name}, which is not a {type_name(slot.signature)}")
    return obj.address
