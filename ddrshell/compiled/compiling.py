"""Makes a kernel's machine code with numba. Only a first run imports this."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, register_jitable, type_callable

from ddrshell.compiled import machine

# With no runtime, numba counts no references to arrays, and the code needs nothing of numba's to run.
OPTIONS = {"boundscheck": True, "_nrt": False, "error_model": "numpy"}
OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
WORD, SMALL = ir.IntType(64), ir.IntType(32)
_registered: set[Callable[..., Any]] = set()


def compiled(
    function: Callable[..., Any], arguments: Sequence[Any], parts: Sequence[Callable[..., Any]], target: Any
) -> tuple[dict[str, Any], bytes]:
    """How to call it, and an object file."""
    for part in set(parts) - _registered:
        register_jitable(forceinline=True, **OPTIONS)(part)
        _registered.add(part)
    signature = tuple(map(_type_of, arguments))
    dispatcher = numba.njit(**OPTIONS)(function)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    module, name = binding.parse_assembly(dispatcher.inspect_llvm(signature)), result.fndesc.mangled_name
    returned = result.signature.return_type
    values = list(returned) if isinstance(returned, types.BaseTuple) else [] if returned == types.none else [returned]
    call = {
        "symbol": name,
        "parameters": len(list(module.get_function(name).arguments)),
        "results": [{types.boolean: "?", types.int64: "q"}[value] for value in values],
    }
    return call, target.emit_object(module)


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C" if value.flags.c_contiguous else "A")
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(item) for item in value], type(value))
    return types.int64


def _define(instruction: Callable[..., int], build: Callable[..., Any]) -> None:
    @type_callable(instruction)  # type: ignore[untyped-decorator]
    def _(_: Any) -> Any:
        return lambda first, second=None: types.int64

    @lower_builtin(instruction, types.VarArg(types.Integer))  # type: ignore[untyped-decorator]
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(context.cast(builder, value, kind, types.int64) for value, kind in pairs))


def _at(builder: Any, pointer: Any, bits: int = 64) -> Any:
    return builder.inttoptr(pointer, ir.IntType(bits).as_pointer())


def _loader(bits: int) -> Callable[..., Any]:
    return lambda builder, pointer: builder.zext(builder.load(_at(builder, pointer, bits), align=1), WORD)


def _atomic(operation: str) -> Callable[..., Any]:
    return lambda builder, pointer, value: builder.atomic_rmw(operation, _at(builder, pointer), value, "monotonic")


def _storer(bits: int) -> Callable[..., Any]:
    def store(builder: Any, pointer: Any, value: Any) -> Any:
        builder.store(builder.trunc(value, ir.IntType(bits)), _at(builder, pointer, bits), align=1)
        return value

    return store


def _prefetch(builder: Any, pointer: Any) -> Any:
    """For reading, into every level of the data cache."""
    target = _at(builder, pointer, 8)
    kind = ir.FunctionType(ir.VoidType(), [target.type, SMALL, SMALL, SMALL])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [target, SMALL(0), SMALL(3), SMALL(1)])
    return pointer


INSTRUCTIONS: dict[Callable[..., int], Callable[..., Any]] = {
    machine.load8: _loader(8),
    machine.load16: _loader(16),
    machine.load32: _loader(32),
    machine.load64: _loader(64),
    machine.store8: _storer(8),
    machine.store16: _storer(16),
    machine.store32: _storer(32),
    machine.store64: _storer(64),
    machine.load_shared: lambda builder, pointer: builder.load_atomic(_at(builder, pointer), "monotonic", 8),
    machine.add_shared: _atomic("add"),
    machine.or_shared: _atomic("or"),
    machine.unsigned_shift: lambda builder, value, bits: builder.lshr(value, builder.and_(bits, WORD(63))),
    machine.bit_count: lambda builder, value: builder.ctpop(value),
    machine.lowest_bit: lambda builder, value: builder.cttz(value, ir.IntType(1)(0)),
    machine.byte_swap: lambda builder, value: builder.bswap(value),
    machine.wrapping_product: lambda builder, value, factor: builder.mul(value, factor),
    machine.prefetch: _prefetch,
}
for _instruction, _build in INSTRUCTIONS.items():
    _define(_instruction, _build)
