"""Reads a kernel's signatures from its annotations, and passes its arguments as one block of 64-bit words."""

from collections.abc import Callable
from itertools import product
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeAlias, Union, get_args, get_origin

import numpy as np

from ddrshell.compiled.arrays import ArrayType


class TupleType(NamedTuple):
    kind: type  # `tuple`, or a NamedTuple
    items: tuple["ValueType", ...]


ValueType: TypeAlias = type[int] | ArrayType | TupleType
Signature: TypeAlias = tuple[ValueType, ...]
MANY_FIELDS = 20  # Only the heap's tables have this many.
_latest_tables: list[Any] = []  # the value, its type and its words


def signatures_of(function: Callable[..., Any]) -> list[Signature]:
    """Return one signature for each choice among the unions in the function's annotations."""
    return list(product(*(_choices(each) for name, each in function.__annotations__.items() if name != "return")))


def result_types(function: Callable[..., Any]) -> tuple[type, ...]:
    """Return `int` or `bool` for each value that the function returns."""
    returned = function.__annotations__["return"]
    return () if returned is None else get_args(returned) or (returned,)


def _choices(annotation: Any) -> list[ValueType]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is int:
        return [int]
    if origin is Annotated:
        return [arguments[1]]
    if origin in (Union, UnionType):
        return [choice for each in arguments for choice in _choices(each)]
    if origin is tuple:
        return [TupleType(tuple, items) for items in product(*map(_choices, arguments))]
    if hasattr(annotation, "_fields"):
        return [TupleType(annotation, items) for items in product(*map(_choices, annotation.__annotations__.values()))]
    raise TypeError(f"a kernel cannot take {annotation}; arrays.py has the types that it can")


def flatten(value: Any, words: list[int]) -> ValueType:
    """Append a value's words, and return its type. An array is its address and then its shape."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("a kernel takes only contiguous arrays")
        words += (value.ctypes.data, *value.shape)
        return ArrayType(value.dtype, value.ndim)
    if not isinstance(value, tuple):
        words.append(int(value))
        return int
    if len(value) < MANY_FIELDS:
        return _flatten_tuple(value, words)
    # Nearly every call passes the same tables, and to flatten them takes longer than most calls do.
    latest = _latest_tables[:]
    if not latest or latest[0] is not value:
        own: list[int] = []
        latest = _latest_tables[:] = [value, _flatten_tuple(value, own), own]
    words += latest[2]
    return latest[1]  # type: ignore[no-any-return]


def _flatten_tuple(value: tuple[Any, ...], words: list[int]) -> TupleType:
    return TupleType(type(value), tuple([flatten(item, words) for item in value]))
