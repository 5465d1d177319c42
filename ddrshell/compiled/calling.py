"""Marks functions as kernels, and calls their machine code without the GIL."""

import ctypes
from array import array
from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

from ddrshell.compiled.signatures import Signature, flatten, result_types, signatures_of

Function = TypeVar("Function", bound=Callable[..., Any])
# Every kernel is this C function. It gets its block of words twice, to read numbers and to read pointers.
ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
KERNELS: list[Callable[..., Any]] = []  # of the modules that are imported
INLINED: list[Callable[..., Any]] = []
_loading = Lock()


def inlined(function: Function) -> Function:
    """Mark a function that only kernels call."""
    INLINED.append(function)
    return function


def kernel(function: Function) -> Function:
    """Mark a loop that Python calls. It takes what its annotations say, and returns integers and bools, or nothing."""
    KERNELS.append(function)
    results = result_types(function)
    entry_points: dict[Signature, Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        words = [0] * len(results)
        signature = tuple([flatten(argument, words) for argument in arguments])
        if (entry_point := entry_points.get(signature)) is None:
            with _loading:
                entry_point = entry_points[signature] = entry_points.get(signature) or _load(function, signature)
        block = array("Q", [word & 0xFFFF_FFFF_FFFF_FFFF for word in words])
        address, _ = block.buffer_info()
        if entry_point(address, address):
            raise IndexError(f"the kernel {function.__name__} was stopped at an index outside its array")
        values = tuple([kind(word) for kind, word in zip(results, memoryview(block).cast("B").cast("q"), strict=False)])
        return values[0] if len(values) == 1 else values or None

    return cast(Function, call)


def _load(function: Callable[..., Any], signature: Signature) -> Any:
    from ddrshell.compiled.loading import load, machine_code

    if signature not in signatures_of(function):
        raise TypeError(f"the kernel {function.__name__} is not declared for {signature}")
    return ENTRY_POINT(load(machine_code(function, signature)))
