"""When threads and classes are read as arrays, and not one by one."""

MIN_CROWD = 1000


def is_crowd(count: int) -> bool:
    """Whether so many are read faster as arrays."""
    return count >= MIN_CROWD
