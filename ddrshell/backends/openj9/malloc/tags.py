"""The J9MemTag that OpenJ9's port library puts before and after each native block."""

from typing import NamedTuple

from ddrshell.backends.openj9.numbers import U32, aligned
from ddrshell.layout.types import Types
from ddrshell.model.native_blocks import Damage
from ddrshell.target.memory import WORD

CONSTANT_SCOPES = ("J9PortLibrary", "OMRPortLibrary", "OmrportConstants")
FIELD_SIZES = {"eyeCatcher": 4, "sumCheck": 4, "allocSize": 8, "callSite": 8, "category": 8}


class MemTag(NamedTuple):
    address: int
    eyecatcher: int
    sum_check: int
    size: int
    callsite: int
    category: int

    @property
    def residue(self) -> int:
        """Return what is left of the sum check, which is zero if the tag is whole and lies where it was made."""
        total = self.address ^ self.eyecatcher ^ self.sum_check ^ self.size ^ self.callsite ^ self.category
        return (total ^ (total >> 32)) & U32

    @property
    def body(self) -> tuple[int, int, int]:
        """Return what a header and its footer have in common."""
        return self.size, self.callsite, self.category

    def remade(self, address: int, eyecatcher: int) -> "MemTag":
        """Return the valid tag with this body at an address."""
        unsealed = MemTag(address, eyecatcher, 0, *self.body)
        return unsealed._replace(sum_check=unsealed.residue)


class Eyecatchers(NamedTuple):
    header: int
    footer: int


class TagFormat:
    def __init__(self, types: Types) -> None:
        self.memory = types.memory
        self.size = types.size("J9MemTag")
        self.offsets = {name: types.offset("J9MemTag", name) for name in FIELD_SIZES}
        scope = next((s for s in CONSTANT_SCOPES if "J9MEMTAG_PADDING_BYTE" in types.constants(s)), CONSTANT_SCOPES[0])

        def eyecatchers(state: str) -> Eyecatchers:
            names = (f"J9MEMTAG_EYECATCHER_{state}_{end}" for end in ("HEADER", "FOOTER"))
            return Eyecatchers(*(types.constant(scope, name) & U32 for name in names))

        self.live, self.freed = eyecatchers("ALLOC"), eyecatchers("FREED")
        self.padding_byte = types.constant(scope, "J9MEMTAG_PADDING_BYTE") & 0xFF

    def span(self, size: int) -> int:
        """Return the distance from a header to its footer."""
        return self.size + aligned(size, WORD)

    def read(self, address: int) -> MemTag:
        raw = self.memory.read(address, self.size)
        values = (raw[self.offsets[name] :][:size] for name, size in FIELD_SIZES.items())
        return MemTag(address, *(self.memory.order.number(value) for value in values))

    def peek(self, address: int) -> MemTag | None:
        """Return the tag at an address that is only a guess, or None if it cannot be read."""
        return self.read(address) if address % WORD == 0 and self.memory.readable(address, self.size) else None

    def differences(self, part: str, expected: MemTag) -> list[Damage]:
        actual, bytes_of = self.read(expected.address), self.memory.order.bytes_of
        return [
            Damage(part, name, actual.address + self.offsets[name], bytes_of(right, size), bytes_of(stored, size))
            for (name, size), right, stored in zip(FIELD_SIZES.items(), expected[1:], actual[1:], strict=True)
            if right != stored
        ]

    def padding_differences(self, start: int, end: int) -> list[Damage]:
        expected, actual = bytes([self.padding_byte]) * (end - start), self.memory.read(start, end - start)
        return [] if actual == expected else [Damage("padding", "bytes", start, expected, actual)]
