"""What the backend puts off: making a service, and importing numpy for a read in bulk."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from ddrshell.model.bulk import BulkReader

Made = TypeVar("Made")
# A service that its user may never need, that may be unreadable, or that needs its user in turn. The first call makes
# it, or raises why it cannot be made. Later calls return the same one.
Lazy: TypeAlias = Callable[[], Made]
LazyBulk: TypeAlias = Lazy["BulkReader"]
MIN_BULK = 1000


def is_worth_bulk(count: int) -> bool:
    """Return whether so many threads or classes are read faster as arrays."""
    return count >= MIN_BULK
