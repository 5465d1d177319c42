"""Reads the values that debug information describes out of a compiled frame."""

import struct
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.code import debug_info
from ddrshell.backends.hotspot.code.debug_info import LOW_HALF, Located, Merge, Parts, Replaced, Value
from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation

OBJECT = "Ljava/lang/Object;"
SIGNATURES = {"oop": OBJECT, "narrowoop": OBJECT, "int_in_long": "I", "lng": "J", "dbl": "D", "float_in_dbl": "F"}
HALF_WORD_TYPES = ("normal", "narrowoop", "int_in_long")


class StoredValue(NamedTuple):
    address: int | None = None
    word: int | None = None  # None if the value is gone
    signature: str | None = None  # as far as the compiler tells
    object: int = 0


class ScopeValues:
    def __init__(self, objects: Lazy[HotSpotObjects], activation: Activation, code: NMethod, scope: ScopeDesc) -> None:
        self._objects = objects
        self.activation, self.code, self.scope = activation, code, scope

    def read(self, value: Value) -> StoredValue:
        match self._resolve_merge(value):
            case Located() as located:
                return self._read_location(located)
            case debug_info.ConstantValue(bits, signature):
                return StoredValue(None, bits, None if signature == "I" else signature)
            case debug_info.ConstantObject(number):
                word = number and self.code.memory.u64(self.code.object_slot(number))
                return StoredValue(None, word, OBJECT, word and self._objects().collector.resolve_in_frame(word))
        return StoredValue()

    def parts(self, value: Value) -> Parts | None:
        """Return the class and fields of an object that was never allocated."""
        chosen = self._resolve_merge(value)
        replaced = self._scalar_replaced.get(chosen.id) if isinstance(chosen, Replaced) else None
        return replaced if isinstance(replaced, Parts) else None

    @cached_property
    def _scalar_replaced(self) -> dict[int, Parts | Merge]:
        return self.code.replaced_objects(self.scope)

    def _resolve_merge(self, value: Value) -> Value:
        merge = self._scalar_replaced.get(value.id) if isinstance(value, Replaced) else None
        if not isinstance(merge, Merge):
            return value
        selector = None if isinstance(merge.selector, Replaced) else self.read(merge.selector).word
        if selector is None:
            return None
        selector &= LOW_HALF
        return merge.pointer if selector == LOW_HALF else next(iter(merge.candidates[selector:]), None)

    def _read_location(self, value: Located) -> StoredValue:
        activation = self.activation
        signature, narrow = SIGNATURES.get(value.type), value.type == "narrowoop"
        is_half = value.type in ("normal", "narrowoop")
        address = activation.address_of(value.place, narrow)
        read = self.code.memory.u32 if is_half else self.code.memory.u64
        whole = activation.live_register(value.place) if address is None else read(address)
        if whole is None:
            return StoredValue()
        word: int | None = whole & LOW_HALF if value.type in HALF_WORD_TYPES else whole
        if value.type == "float_in_dbl":
            word = _float_bits(whole)
        if signature != OBJECT:
            return StoredValue(address, word, signature)
        if address is None:
            return StoredValue(None, word, OBJECT, activation.decoded(self._objects(), whole, narrow))
        return StoredValue(address, word, OBJECT, activation.reference_at(self._objects(), address, narrow))


def _float_bits(double_bits: int) -> int | None:
    try:
        return int.from_bytes(struct.pack(">f", *struct.unpack(">d", double_bits.to_bytes(8))))
    except OverflowError:
        return None
