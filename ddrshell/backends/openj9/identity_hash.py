"""The hash function behind OpenJ9's identity hashes.

Source: oti/ObjectHash.hpp, OpenJ9 0.46 to 0.59.
"""

# The identity hash is MurmurHash3 of the address. A dump keeps no second copy to check it by, except in the hash
# tables of Java code, which the tests compare it with.
DEFAULT_SALT = 1421595292  # mixed with the address of the VM
U32 = 0xFFFFFFFF


def _rotated(value: int, bits: int) -> int:
    return ((value << bits) | (value >> (32 - bits))) & U32


def murmur3(seed: int, words: list[int]) -> int:
    value = seed
    for word in words:
        value ^= (_rotated((word * 0xCC9E2D51) & U32, 15) * 0x1B873593) & U32
        value = (_rotated(value, 13) * 5 + 0xE6546B64) & U32
    value ^= 4 * len(words)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        value = ((value ^ (value >> shift)) * factor) & U32
    return value
