"""The header and the footer that native memory tracking puts around each block. vmStructs has neither.

The guards are confirmed on each block by the C allocator's own size for it, and in sum by the VM's counters.

Source: nmt/mallocHeader.hpp (in services/ in JDK 21), JDK 21 to 25.
"""

import struct
from typing import Any, NamedTuple, TypeVar

from ddrshell.arch.byte_order import LITTLE, ByteOrder
from ddrshell.target.memory import WORD, Memory

Word = TypeVar("Word", bound=Any)
FIRST_RELEASE = 21
HEADER = struct.Struct("=QIBBH")
HEADER_FIELDS = {"size": (0, 8), "site": (8, 4), "category": (12, 1), "unused": (13, 1), "canary": (14, 2)}
LIVE_CANARY, DEAD_CANARY = 0xE99E, 0xD99D
LIVE_FOOTER, DEAD_FOOTER = b"\xe8\x8e", b"\xd8\x8d"
FOOTER_SIZE = 2
MAX_CATEGORIES = 64
UNKNOWN_CATEGORY = 0xFF  # Ours, for a header that no longer tells.


class MallocHeader(NamedTuple):
    size: int
    site: int  # Under detail tracking, a bucket of the site table and a place in its chain; otherwise 0.
    category: int
    unused: int
    canary: int


def read_header(memory: Memory, address: int) -> MallocHeader:
    return MallocHeader(*memory.order.of(HEADER).unpack(memory.read(address, HEADER.size)))


def as_key(order: ByteOrder, word: Word) -> Word:
    """Return a header's second word, or many, with the site in the lowest bits and the canary in the highest."""
    if order is LITTLE:
        return word
    key: Word = (word >> 32) | (((word >> 24) & 0xFF) << 32) | (((word >> 16) & 0xFF) << 40) | ((word & 0xFFFF) << 48)
    return key


def key_at(memory: Memory, header: int) -> int:
    return as_key(memory.order, memory.u64(header + WORD))
