"""When threads and classes are read as arrays, and not one by one."""

from ddrshell.plumbing.errors import Damaged, MissingLayout

MIN_CROWD = 1000
# What sends a short cut the long way, which names the damage. A damaged base or offset may not fit an array's numbers.
FAULTS = (Damaged, MissingLayout, OverflowError)


def is_crowd(count: int) -> bool:
    """Whether so many are read faster as arrays."""
    return count >= MIN_CROWD
