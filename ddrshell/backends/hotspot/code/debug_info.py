"""The values in a compiled method's debug information: where each local and monitor is at a pc."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from ddrshell.backends.hotspot.code.blobs import SLOT, FrameLocation
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

MAX_VALUES = 1 << 17
MAX_NESTING = 100
LOW_HALF = 0xFFFFFFFF
LOCATION_TYPES = ("normal", "oop", "narrowoop", "int_in_long", "lng", "float_in_dbl", "dbl", "addr")


class ScopeValueCode(IntEnum):
    """The kind of a ScopeValue (code/debugInfo.cpp). BOX and MARKER came after JDK 11, and MERGE in 22."""

    LOCATION, INT, OOP, LONG, DOUBLE, OBJECT, OBJECT_ID, BOX, MARKER, MERGE = range(10)


class Located(NamedTuple):
    place: FrameLocation
    type: str  # one of LOCATION_TYPES


class ConstantValue(NamedTuple):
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


Value: TypeAlias = Located | ConstantValue | ConstantObject | Replaced | None  # None: optimised away


class MonitorValue(NamedTuple):
    owner: Value
    eliminated: bool


class ValueReader:
    """Reads one list. The replaced objects that the list defines are left in `objects`."""

    def __init__(self, types: VmStructs, address: int) -> None:
        self._memory, self._types, self._address = types.memory, types, address
        self.objects: dict[int, Parts | Merge] = {}
        self._stream = types.stream(address)
        self._known = types.constants("Location")

    def values(self, depth: int = 0) -> list[Value]:
        return [self._value(depth) for _ in range(self._count())]

    def monitors(self) -> list[MonitorValue]:
        monitors = []
        for _ in range(self._count()):
            self._location()  # of the lock record
            monitors.append(MonitorValue(self._value(0), bool(self._stream.byte())))
        return monitors

    def _count(self) -> int:
        return bounded(self._stream.unsigned(), MAX_VALUES, "a length in the debug information", self._address)

    def _value(self, depth: int) -> Value:
        stream = self._stream
        bounded(depth, MAX_NESTING, "the nesting of the debug information", self._address)
        match tag := stream.unsigned():
            case ScopeValueCode.LOCATION:
                return self._location()
            case ScopeValueCode.INT:
                return ConstantValue(stream.signed() & LOW_HALF, "I")
            case ScopeValueCode.OOP:
                return ConstantObject(stream.unsigned())
            case ScopeValueCode.LONG:
                return ConstantValue((stream.signed() & LOW_HALF) | ((stream.signed() & LOW_HALF) << 32), "J")
            case ScopeValueCode.DOUBLE:
                return ConstantValue((_reversed(stream.unsigned()) << 32) | _reversed(stream.unsigned()), "D")
            case ScopeValueCode.OBJECT_ID:
                return Replaced(stream.unsigned())
            case ScopeValueCode.OBJECT | ScopeValueCode.BOX | ScopeValueCode.MERGE:
                number = stream.unsigned()
                self.objects[number] = self._merge(depth + 1) if tag == ScopeValueCode.MERGE else self._parts(depth + 1)
                return Replaced(number)
            case ScopeValueCode.MARKER:
                return None
        raise Damaged(f"the debug information at {self._address:#x} has the unknown tag {tag}", self._address)

    def _parts(self, depth: int) -> Parts:
        # Newer releases put a boolean first. The tag of the class, which follows, is never stored as 0 or 1.
        if self._memory.u8(self._stream.address) <= 1:
            self._stream.byte()
        mirror = self._value(depth)
        properties = self._value(depth) if self._types.has_value_classes else None
        return Parts(mirror, self.values(depth), properties)

    def _merge(self, depth: int) -> Merge:
        return Merge(self._value(depth), self._value(depth), self.values(depth))

    def _location(self) -> Located | None:
        known, bits = self._known, self._stream.unsigned()
        code = (bits & known["TYPE_MASK"]) >> known["TYPE_SHIFT"]
        kind = next((name for name in LOCATION_TYPES if known[name] == code), None)
        in_register = ((bits & known["WHERE_MASK"]) >> known["WHERE_SHIFT"]) == known["in_register"]
        number = bits >> known["OFFSET_SHIFT"]
        place = FrameLocation(in_register, number if in_register else number * SLOT)
        return Located(place, kind) if kind else None


def _reversed(half: int) -> int:
    return int(f"{half & LOW_HALF:032b}"[::-1], 2)
