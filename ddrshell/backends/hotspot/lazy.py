"""How a service is given another that it may never use, that may be unreadable, or that needs the first in turn."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

Service = TypeVar("Service")
# The first call makes the service, or raises why it cannot be made. Later calls return the same one.
Lazy: TypeAlias = Callable[[], Service]
