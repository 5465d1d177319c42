"""Reads the values that debug information describes out of a compiled frame."""

import struct
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.jvm.hotspot.stacks.activation import Activation
from ddrshell.jvm.hotspot.stacks.debuginfo import (
    LOW_HALF,
    Constant,
    ConstantObject,
    Located,
    Merge,
    Parts,
    Replaced,
    Value,
)
from ddrshell.jvm.hotspot.stacks.nmethod import NMethod, Scope
from ddrshell.jvm.hotspot.stacks.unexported import REGISTERS

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot

OBJECT = "Ljava/lang/Object;"
SIGNATURES = {"oop": OBJECT, "narrowoop": OBJECT, "int_in_long": "I", "lng": "J", "dbl": "D", "float_in_dbl": "F"}
HALF_WORD_TYPES = ("normal", "narrowoop", "int_in_long")


class Stored(NamedTuple):
    address: int | None = None
    word: int | None = None  # None if the value is gone
    signature: str | None = None  # as far as the compiler tells
    object: int = 0


class ScopeValues:
    def __init__(self, vm: "HotSpot", activation: Activation, code: NMethod, scope: Scope) -> None:
        self.vm, self.activation, self.code, self.scope = vm, activation, code, scope

    def read(self, value: Value) -> Stored:
        match self._chosen(value):
            case Located() as located:
                return self._located(located)
            case Constant(bits, signature):
                return Stored(None, bits, None if signature == "I" else signature)
            case ConstantObject(number):
                word = number and self.vm.memory.u64(self.code.object_slot(number))
                return Stored(None, word, OBJECT, word and self.vm.collector.resolve_in_frame(word))
        return Stored()

    def parts(self, value: Value) -> Parts | None:
        """The class and fields of an object that was never allocated."""
        chosen = self._chosen(value)
        found = self._objects.get(chosen.id) if isinstance(chosen, Replaced) else None
        return found if isinstance(found, Parts) else None

    @cached_property
    def _objects(self) -> dict[int, Parts | Merge]:
        return self.code.replaced_objects(self.scope)

    def _chosen(self, value: Value) -> Value:
        merge = self._objects.get(value.id) if isinstance(value, Replaced) else None
        if not isinstance(merge, Merge):
            return value
        selector = None if isinstance(merge.selector, Replaced) else self.read(merge.selector).word
        if selector is None:
            return None
        selector &= LOW_HALF
        return merge.pointer if selector == LOW_HALF else next(iter(merge.candidates[selector:]), None)

    def _located(self, value: Located) -> Stored:
        vm, activation = self.vm, self.activation
        signature, narrow = SIGNATURES.get(value.type), value.type == "narrowoop"
        address = activation.address_of(value.place)
        if address is None:
            return self._in_live_register(value)
        word: int | None
        word = vm.memory.u32(address) if value.type in HALF_WORD_TYPES else vm.memory.u64(address)
        if value.type == "float_in_dbl":
            word = _float_bits(vm.memory.u64(address))
        target = activation.reference_at(vm, address, narrow) if signature == OBJECT else 0
        return Stored(address, word, signature, target)

    def _in_live_register(self, value: Located) -> Stored:
        """Only references, and only to test them against an object's header: the frame is between safepoints."""
        number, live = value.place.number // 2, self.activation.registers or {}
        word = live.get(REGISTERS[number]) if number < len(REGISTERS) else None
        if not word or SIGNATURES.get(value.type) != OBJECT:
            return Stored()
        if value.type == "narrowoop":
            return Stored(None, word, OBJECT, self.vm.objects.from_narrow(word & LOW_HALF))
        return Stored(None, word, OBJECT, self.vm.collector.resolve_in_frame(word))


def _float_bits(double_bits: int) -> int | None:
    try:
        return int.from_bytes(struct.pack("<f", *struct.unpack("<d", double_bits.to_bytes(8, "little"))), "little")
    except OverflowError:
        return None
