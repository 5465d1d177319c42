"""Single instructions that numba does not offer. Every value is a signed 64-bit integer."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD = ir.IntType(64)


def _unary(build: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    def typed(_: Any, value: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, arguments: build(builder, *arguments)

    return cast(Callable[[int], int], intrinsic(typed))


def _binary(build: Callable[[Any, Any, Any], Any]) -> Callable[[int, int], int]:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return types.int64(types.int64, types.int64), lambda _, builder, __, arguments: build(builder, *arguments)

    return cast(Callable[[int, int], int], intrinsic(typed))


def _at(builder: Any, pointer: Any, bits: int = 64) -> Any:
    return builder.inttoptr(pointer, ir.IntType(bits).as_pointer())


def _loader(bits: int) -> Callable[[int], int]:
    return _unary(lambda builder, pointer: builder.zext(builder.load(_at(builder, pointer, bits), align=1), WORD))


def _store(builder: Any, pointer: Any, value: Any) -> Any:
    builder.store(value, _at(builder, pointer), align=1)
    return value


# These take a pointer into this process. The caller has checked it against an area, or an array's bounds.
load8, load16, load32, load64 = map(_loader, (8, 16, 32, 64))
store64 = _binary(_store)
load_shared = _unary(lambda builder, pointer: builder.load_atomic(_at(builder, pointer), "monotonic", 8))
add_shared = _binary(
    lambda builder, pointer, value: builder.atomic_rmw("add", _at(builder, pointer), value, "monotonic")
)
or_shared = _binary(lambda builder, pointer, value: builder.atomic_rmw("or", _at(builder, pointer), value, "monotonic"))

unsigned_shift = _binary(lambda builder, value, bits: builder.lshr(value, builder.and_(bits, WORD(63))))
bit_count = _unary(lambda builder, value: builder.ctpop(value))
lowest_bit = _unary(lambda builder, value: builder.cttz(value, ir.IntType(1)(0)))
byte_swap = _unary(lambda builder, value: builder.bswap(value))


def _prefetch(builder: Any, pointer: Any) -> Any:
    """For reading, into every level of the data cache. It cannot fault, wherever it points."""
    target, small = _at(builder, pointer, 8), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [target.type, small, small, small])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [target, small(0), small(3), small(1)])
    return pointer


prefetch = _unary(_prefetch)
