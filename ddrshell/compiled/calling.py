"""Marks functions as kernels, and calls their machine code without the GIL."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache, wraps
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from ddrshell.compiled.probe import answers_rightly, probe
from ddrshell.errors import ShellError

Function = TypeVar("Function", bound=Callable[..., Any])
RETURNED_NORMALLY = (0, -2)  # numba's statuses; the second is for None
MANY_FIELDS = 20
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
                entries[kinds] = entries.get(kinds) or _entry_for(function, arguments, kinds, len(words))
        return entries[kinds].call(words)

    return cast(Function, call)


def _flatten(value: Any, words: list[int]) -> object:
    """Adds the value's words as numba passes them, and gives its kind."""
    if isinstance(value, np.ndarray):
        words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return value.dtype.str, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple) and len(value) >= MANY_FIELDS:
        return _flatten_tables(value, words)
    if isinstance(value, tuple):
        return tuple([_flatten(item, words) for item in value])
    words.append(int(value))
    return None


def _flatten_tables(tables: tuple[Any, ...], words: list[int]) -> object:
    """Nearly every call passes the same ones, and flattening them would take longer than most calls do."""
    latest = _latest_tables[:]
    if not latest or latest[0] is not tables:
        own: list[int] = []
        latest = _latest_tables[:] = [tables, tuple([_flatten(item, own) for item in tables]), own]
    words += latest[2]
    return latest[1]


def _entry_for(function: Callable[..., Any], arguments: Any, kinds: object, words: int) -> "_Entry":
    from ddrshell.compiled import loading

    if code := loading.stored(function, kinds):
        return _Entry(function, code, words)
    if not _compiler_is_sound():
        raise _bad_compiler("gives a wrong answer to a known question")
    code = loading.compiled_here(function, arguments, _parts)
    entry = _Entry(function, code, words)
    loading.store(function, kinds, code)
    return entry


@cache
def _compiler_is_sound() -> bool:
    from ddrshell.compiled.loading import compiled_here

    entries: list[_Entry] = []

    def call(*arguments: Any) -> Any:
        words: list[int] = []
        _flatten(arguments, words)
        if not entries:
            entries.append(_Entry(probe, compiled_here(probe, arguments, ()), len(words)))
        return entries[0].call(words)

    return answers_rightly(call)


def _bad_compiler(fault: str) -> ShellError:
    from ddrshell.compiled.loading import compiler

    return ShellError(f"cannot compile the kernels: {compiler()} {fault}; install another release of numba")


class _Entry:
    def __init__(self, function: Callable[..., Any], code: tuple[dict[str, Any], bytes], words: int) -> None:
        from ddrshell.compiled.loading import loaded

        call, address = code[0], loaded(code)
        # The first two are where to put the result and an exception.
        if not address or call["parameters"] != 2 + words:
            raise _bad_compiler(f"passes the arguments of {function.__name__} in an unknown way")
        self._name, self._results = function.__name__, struct.Struct("".join(call["results"]))
        self._code = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * call["parameters"])(address)

    def call(self, words: list[int]) -> Any:
        room = ctypes.create_string_buffer(self._results.size + 32)
        start = ctypes.addressof(room)
        if self._code(start + 16, start, *words) not in RETURNED_NORMALLY:
            raise IndexError(f"the kernel {self._name} was stopped at an index outside its array")
        results = self._results.unpack_from(room, 16)
        return results if len(results) > 1 else results[0] if results else None
