"""`functools.cached_property` without the lock that Python 3.11 takes, which costs more than most of ours do."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, method: Callable[[Any], Any]) -> None:
            self._method, self._name, self.__doc__ = method, method.__name__, method.__doc__

        def __get__(self, instance: Any, _: type | None = None) -> Any:
            if instance is None:
                return self
            value = self._method(instance)
            setattr(instance, self._name, value)
            return value
