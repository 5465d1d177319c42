"""HotSpot's compressed streams, which hold line tables, field tables, oop maps and debug information.

Source: code/compressedStream.hpp, JDK 8 to 19; utilities/unsigned5.hpp, JDK 20 to 25.
"""

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory

LAST_BYTE_BELOW = 192  # A byte from here up is followed by another.
DIGIT_BITS = 6
MAX_BYTES = 5


class CompressedStream:
    """Reads on from `address`. Newer releases add one to each byte of an integer, so that none is zero."""

    __slots__ = ("_bias", "_byte_at", "address")

    def __init__(self, memory: Memory, address: int, excludes_zero: bool) -> None:
        self.address = address
        self._byte_at = memory.u8
        self._bias = int(excludes_zero)

    def byte(self) -> int:
        self.address += 1
        return self._byte_at(self.address - 1)

    def unsigned(self) -> int:
        value = 0
        for shift in range(0, MAX_BYTES * DIGIT_BITS, DIGIT_BITS):
            byte = self._byte_at(self.address)
            if byte < self._bias:
                raise Damaged(f"the compressed integer at {self.address:#x} has a zero byte", self.address)
            self.address += 1
            value += (byte - self._bias) << shift
            if byte < LAST_BYTE_BELOW:
                break
        return value & 0xFFFFFFFF

    def signed(self) -> int:
        """Read an integer whose sign is in its lowest bit."""
        value = self.unsigned()
        return (value >> 1) ^ -(value & 1)
