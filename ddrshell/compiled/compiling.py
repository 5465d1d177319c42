"""Makes a kernel's machine code through numba's C interface, `cfunc`. Only a build imports this, as a rule."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, register_jitable, type_callable

from ddrshell.compiled import machine
from ddrshell.compiled.arrays import ArrayType
from ddrshell.compiled.calling import INLINED
from ddrshell.compiled.signatures import Signature, TupleType, ValueType, result_types
from ddrshell.plumbing.errors import ShellError

# With no runtime, numba counts no references to arrays, and the code needs nothing of numba's to run. numba does
# not document `_nrt`, so `compile_kernel` checks that it had its effect.
OPTIONS = {"boundscheck": True, "_nrt": False, "error_model": "numpy"}
C_SIGNATURE = types.int32(types.CPointer(types.int64), types.CPointer(types.voidptr))
ENTRY_SOURCE = """
def entry(words, pointers):
    try:
        {results}kernel({arguments})
    except Exception:
        return 1
    return 0
"""
WORD, SMALL = ir.IntType(64), ir.IntType(32)
_registered: set[Callable[..., Any]] = set()


def compile_kernel(function: Callable[..., Any], signature: Signature, target: Any) -> tuple[str, bytes]:
    """Return the symbol of the entry point that calling.py calls, and an object file that has it."""
    for each in {function, *INLINED} - _registered:
        register_jitable(forceinline=each is not function, **OPTIONS)(each)
        _registered.add(each)
    entry = numba.cfunc(C_SIGNATURE, _nrt=False)(_entry_point(function, signature))
    module = binding.parse_assembly(entry.inspect_llvm())
    # A later process has no numba, and to load a call of its functions there would crash.
    if needed := [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]:
        fault = f"numba {numba.__version__} made {function.__name__} call {', '.join(needed)}"
        raise ShellError(f"cannot compile the kernels: {fault}; install another release of numba")
    return entry.native_name, target.emit_object(module)


@register_jitable(_nrt=True, forceinline=True)  # type: ignore[untyped-decorator]
def _array_at(pointer: Any, shape: Any, dtype: Any) -> Any:
    """Return an array over a pointer. That takes numba's runtime, but leaves no call to it, as it owns no memory."""
    return numba.carray(pointer, shape, dtype)


def _entry_point(function: Callable[..., Any], signature: Signature) -> Any:
    """Return a function that takes the arguments out of a block of words, and puts the results at its start."""
    names: dict[str, Any] = {"kernel": function, "carray": _array_at, "np": np}
    results = [f"words[{position}]" for position in range(len(result_types(function)))]
    positions = count(len(results))
    arguments = ", ".join(_expression(each, positions, names) for each in signature)
    exec(ENTRY_SOURCE.format(results=f"{', '.join(results)} = " if results else "", arguments=arguments), names)
    return names["entry"]


def _expression(value: ValueType, positions: Iterator[int], names: dict[str, Any]) -> str:
    """Return the source that rebuilds a value from the words that `signatures.flatten` made of it."""
    if isinstance(value, ArrayType):
        pointer = f"pointers[{next(positions)}]"
        shape = "".join(f"words[{next(positions)}], " for _ in range(value.dimensions))
        return f"carray({pointer}, ({shape}), np.{value.dtype.name})"
    if isinstance(value, TupleType):
        items = "".join(f"{_expression(item, positions, names)}, " for item in value.items)
        if value.kind is tuple:
            return f"({items})"
        names[value.kind.__name__] = value.kind
        return f"{value.kind.__name__}({items})"
    return f"words[{next(positions)}]"


def _define(instruction: Callable[..., int], build: Callable[..., Any]) -> None:
    @type_callable(instruction)  # type: ignore[untyped-decorator]
    def _(_: Any) -> Any:
        return lambda first, second=None: types.int64(*[types.int64] * (1 if second is None else 2))

    @lower_builtin(instruction, types.VarArg(types.int64))  # type: ignore[untyped-decorator]
    def _(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return build(builder, *values)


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
    """Emit a prefetch for reading, into every level of the data cache."""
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
