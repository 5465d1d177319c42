"""The values in a compiled method's debug information: where each local and monitor is at a pc."""

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ddrshell.backends.hotspot.code.blobs import SLOT, Place
from ddrshell.backends.hotspot.release import has_value_classes
from ddrshell.backends.hotspot.streams import stream_at
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

MAX_VALUES = 1 << 17
MAX_NESTING = 100
LOW_HALF = 0xFFFFFFFF
LOCATION_TYPES = ("normal", "oop", "narrowoop", "int_in_long", "lng", "float_in_dbl", "dbl", "addr")


class Tag(IntEnum):
    """The kind of a ScopeValue (code/debugInfo.cpp). BOX and MARKER came after JDK 11, and MERGE in 22."""

    LOCATION, INT, OOP, LONG, DOUBLE, OBJECT, OBJECT_ID, BOX, MARKER, MERGE = range(10)


class Located(NamedTuple):
    place: Place
    type: str  # one of LOCATION_TYPES


class Constant(NamedTuple):
    bits: int
    signature: str  # "I" stands for a float too


class ConstantObject(NamedTuple):
    number: int  # in the nmethod's table of objects, from 1; 0 is null


class Replaced(NamedTuple):
    """An object that the compiler took apart, and never allocated."""

    id: int


class Parts(NamedTuple):
    mirror: "Value"
    fields: Sequence["Value"]
    properties: "Value" = None  # for a value object that may be null, a number whose low byte is 0 if it is


class Merge(NamedTuple):
    """One of several replaced objects or, if the selector is -1, the real object behind the pointer."""

    selector: "Value"
    pointer: "Value"
    candidates: Sequence["Value"]


Value: TypeAlias = Located | Constant | ConstantObject | Replaced | None  # None: optimised away


class Monitor(NamedTuple):
    owner: Value
    eliminated: bool


class ValueReader:
    """Reads one list. The replaced objects that the list defines are left in `objects`."""

    def __init__(self, vm: "HotSpot", address: int) -> None:
        self.objects: dict[int, Parts | Merge] = {}
        self._vm = vm
        self._address = address
        self._stream = stream_at(vm, address)
        self._known = vm.types.constants("Location")

    def values(self, depth: int = 0) -> list[Value]:
        return [self._value(depth) for _ in range(self._count())]

    def monitors(self) -> list[Monitor]:
        found = []
        for _ in range(self._count()):
            self._location()  # of the lock record
            found.append(Monitor(self._value(0), bool(self._stream.byte())))
        return found

    def _count(self) -> int:
        return bounded(self._stream.unsigned(), MAX_VALUES, "a length in the debug information", self._address)

    def _value(self, depth: int) -> Value:
        stream = self._stream
        bounded(depth, MAX_NESTING, "the nesting of the debug information", self._address)
        match tag := stream.unsigned():
            case Tag.LOCATION:
                return self._location()
            case Tag.INT:
                return Constant(stream.signed() & LOW_HALF, "I")
            case Tag.OOP:
                return ConstantObject(stream.unsigned())
            case Tag.LONG:
                return Constant((stream.signed() & LOW_HALF) | ((stream.signed() & LOW_HALF) << 32), "J")
            case Tag.DOUBLE:
                return Constant((_reversed(stream.unsigned()) << 32) | _reversed(stream.unsigned()), "D")
            case Tag.OBJECT_ID:
                return Replaced(stream.unsigned())
            case Tag.OBJECT | Tag.BOX | Tag.MERGE:
                number = stream.unsigned()
                self.objects[number] = self._merge(depth + 1) if tag == Tag.MERGE else self._parts(depth + 1)
                return Replaced(number)
            case Tag.MARKER:
                return None
        raise Damaged(f"the debug information at {self._address:#x} has the unknown tag {tag}", self._address)

    def _parts(self, depth: int) -> Parts:
        # Newer releases put a boolean first. The tag of the class, which follows, is never stored as 0 or 1.
        if self._vm.memory.u8(self._stream.address) <= 1:
            self._stream.byte()
        mirror = self._value(depth)
        properties = self._value(depth) if has_value_classes(self._vm.types) else None
        return Parts(mirror, self.values(depth), properties)

    def _merge(self, depth: int) -> Merge:
        return Merge(self._value(depth), self._value(depth), self.values(depth))

    def _location(self) -> Located | None:
        known, bits = self._known, self._stream.unsigned()
        code = (bits & known["TYPE_MASK"]) >> known["TYPE_SHIFT"]
        kind = next((name for name in LOCATION_TYPES if known[name] == code), None)
        in_register = ((bits & known["WHERE_MASK"]) >> known["WHERE_SHIFT"]) == known["in_register"]
        number = bits >> known["OFFSET_SHIFT"]
        return Located(Place(in_register, number if in_register else number * SLOT), kind) if kind else None


def _reversed(half: int) -> int:
    return int(f"{half & LOW_HALF:032b}"[::-1], 2)
