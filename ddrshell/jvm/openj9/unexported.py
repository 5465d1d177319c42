"""Facts about OpenJ9's classes, objects and locks that the DDR blob does not hold."""

# Every class that is read must start with it, so a wrong value would leave none.
CLASS_EYECATCHER = 0x99669966
# Field layouts are confirmed against instance sizes, which count the lock word.
NO_LOCK_OFFSET = (1 << 64) - 1
# In place of an entry count, which no monitor could reach.
FREE_MONITOR_COUNT = (1 << 64) - 1
# In place of a monitor's owner while that is an unmounted virtual thread, which the monitor must then name.
DETACHED_OWNER = 1
# The low bits of the state of a collector's thread while it compacts. Nothing confirms it, so it only adds a warning.
COMPACTING = 4

# The identity hash is MurmurHash3 of the address. A dump keeps no second copy to check it by, except in the hash
# tables of Java code, which the tests compare it with.
DEFAULT_SALT = 1421595292  # mixed with the address of the VM
U32 = 0xFFFFFFFF

# The class tables are used only if these are found where `class_name_hash` says.
ALWAYS_LOADED = ("java/lang/Object", "java/lang/Class", "java/lang/String")


def class_name_hash(name: str) -> int:
    """String.hashCode() of the name, spelled with dots."""
    value = 0
    for unit in memoryview(name.replace("/", ".").encode("utf-16-le", "surrogatepass")).cast("H"):
        value = value * 31 + unit & U32
    return value


def _rotated(value: int, bits: int) -> int:
    return (value << bits | value >> 32 - bits) & U32


def murmur3(seed: int, words: list[int]) -> int:
    value = seed
    for word in words:
        value ^= _rotated(word * 0xCC9E2D51 & U32, 15) * 0x1B873593 & U32
        value = _rotated(value, 13) * 5 + 0xE6546B64 & U32
    value ^= 4 * len(words)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        value = (value ^ value >> shift) * factor & U32
    return value
