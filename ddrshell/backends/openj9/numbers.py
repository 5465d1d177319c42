"""Arithmetic as the VM's C code does it."""

from collections.abc import Iterator

U32 = 0xFFFFFFFF


def aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def signed(value: int, bits: int) -> int:
    """Return the lowest bits of a value as a two's complement number."""
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> (bits - 1) else value


def set_bits(mask: int) -> Iterator[int]:
    """Yield the number of each bit that is set, from the lowest."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _rotated(value: int, bits: int) -> int:
    return ((value << bits) | (value >> (32 - bits))) & U32


def murmur3(seed: int, words: list[int]) -> int:
    """Return the 32-bit MurmurHash3 of some words, as in oti/ObjectHash.hpp, OpenJ9 0.46 to 0.59."""
    value = seed
    for word in words:
        value ^= (_rotated((word * 0xCC9E2D51) & U32, 15) * 0x1B873593) & U32
        value = (_rotated(value, 13) * 5 + 0xE6546B64) & U32
    value ^= 4 * len(words)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        value = ((value ^ (value >> shift)) * factor) & U32
    return value
