"""When threads and classes are read in bulk, as arrays, and not one by one."""

MIN_BULK = 1000


def is_worth_bulk(count: int) -> bool:
    """Return whether so many threads or classes are read faster as arrays."""
    return count >= MIN_BULK
