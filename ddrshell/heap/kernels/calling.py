"""Marks functions as kernels, and calls their machine code without the GIL."""

import ctypes
import struct
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from ddrshell.heap.kernels.tables import Tables

Function = TypeVar("Function", bound=Callable[..., Any])
RETURNED_NORMALLY = (0, -2)  # numba's statuses; the second is for None
_parts: list[Callable[..., Any]] = []
_loading = Lock()
_latest_tables: list[Any] = []  # with their kind and their words


def inlined(function: Function) -> Function:
    """A part of kernels. Python does not call it."""
    _parts.append(function)
    return function


def kernel(function: Function) -> Function:
    """A loop that Python calls, with integers, arrays and tuples of those. It gives integers and bools, or nothing."""
    entries: dict[tuple[object, ...], _Entry] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        words: list[int] = []
        kinds = tuple(_flatten(argument, words) for argument in arguments)
        if kinds not in entries:
            with _loading:
                entries[kinds] = entries.get(kinds) or _Entry(function, arguments, kinds, len(words))
        return entries[kinds].call(words)

    return cast(Function, call)


def _flatten(value: Any, words: list[int]) -> object:
    """Adds the value's words as numba passes them, and gives its kind."""
    if isinstance(value, np.ndarray):
        words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return value.dtype.str, value.ndim, value.flags.c_contiguous
    if isinstance(value, Tables):
        return _flatten_tables(value, words)
    if isinstance(value, tuple):
        return tuple([_flatten(item, words) for item in value])
    words.append(int(value))
    return None


def _flatten_tables(tables: Tables, words: list[int]) -> object:
    """Nearly every call passes the same ones, and flattening them would take longer than most calls do."""
    latest = _latest_tables[:]
    if not latest or latest[0] is not tables:
        own: list[int] = []
        latest = _latest_tables[:] = [tables, _flatten(tuple(tables), own), own]
    words += latest[2]
    return latest[1]


class _Entry:
    def __init__(self, function: Callable[..., Any], arguments: Any, kinds: object, words: int) -> None:
        from ddrshell.heap.kernels.loading import loaded

        call, address = loaded(function, arguments, kinds, _parts)
        # The first two are where to put the result and an exception.
        if not address or call["parameters"] != 2 + words:
            raise TypeError(f"this release of numba passes the arguments of {function.__name__} in an unknown way")
        self._name, self._results = function.__name__, struct.Struct("".join(call["results"]))
        self._code = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * call["parameters"])(address)

    def call(self, words: list[int]) -> Any:
        room = ctypes.create_string_buffer(self._results.size + 32)
        start = ctypes.addressof(room)
        if self._code(start + 16, start, *words) not in RETURNED_NORMALLY:
            raise IndexError(f"the kernel {self._name} was stopped at an index outside its array")
        results = self._results.unpack_from(room, 16)
        return results if len(results) > 1 else results[0] if results else None
