"""What a lock word says. Above its low byte is the owning J9VMThread, or the J9ObjectMonitor once it is inflated."""

from collections.abc import Mapping
from typing import NamedTuple


class LockWord(NamedTuple):
    kind: str
    pointer: int = 0  # the owner or the monitor; 0 if nobody holds it
    entries: int = 0


def decode_lock_word(word: int, constants: Mapping[str, int]) -> LockWord:
    """`constants` are those of J9Object."""

    def constant(name: str) -> int:
        return constants.get(f"OBJECT_HEADER_LOCK_{name}", 0)

    if word & constant("INFLATED"):
        return LockWord("inflated", word & ~constant("INFLATED"))
    bits = word & constant("BITS_MASK")
    thread = word - bits
    if not thread:
        return LockWord("unlocked")
    recursions = bits // (constant("FIRST_RECURSION_BIT") or 1)
    # These two name a favoured thread even while it does not hold the lock, so they count from 0.
    if word & constant("LEARNING"):
        kind, count = "learning", bits >> constant("LEARNING_RECURSION_OFFSET")
    elif word & constant("RESERVED"):
        kind, count = "reserved", recursions
    else:
        kind, count = "flat", recursions + 1
    return LockWord(kind, thread if count else 0, count)
