"""When threads and classes are read in bulk, as arrays, and not one by one."""

from typing import TYPE_CHECKING, TypeAlias

from ddrshell.backends.hotspot.lazy import Lazy

if TYPE_CHECKING:
    from ddrshell.model.bulk import BulkReader

LazyBulk: TypeAlias = Lazy["BulkReader"]  # Making the reader imports numpy, which only a large count repays.
MIN_BULK = 1000


def is_worth_bulk(count: int) -> bool:
    """Return whether so many threads or classes are read faster as arrays."""
    return count >= MIN_BULK
