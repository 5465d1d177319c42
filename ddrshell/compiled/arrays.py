"""The types of the arrays that Python and kernels pass to each other. A kernel's annotations are its signature."""

from typing import Annotated, Any, NamedTuple, TypeAlias

from numpy.typing import NDArray


class ArrayType(NamedTuple):
    """A C-contiguous array."""

    dtype: str  # as numpy's `dtype.str` spells it
    dimensions: int


Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = Annotated[Array, ArrayType("|b1", 1)]
UInt8s: TypeAlias = Annotated[Array, ArrayType("|u1", 1)]
UInt16s: TypeAlias = Annotated[Array, ArrayType("<u2", 1)]
UInt32s: TypeAlias = Annotated[Array, ArrayType("<u4", 1)]
Int32s: TypeAlias = Annotated[Array, ArrayType("<i4", 1)]
Int64s: TypeAlias = Annotated[Array, ArrayType("<i8", 1)]
Int8Rows: TypeAlias = Annotated[Array, ArrayType("|i1", 2)]
UInt32Rows: TypeAlias = Annotated[Array, ArrayType("<u4", 2)]
Int32Rows: TypeAlias = Annotated[Array, ArrayType("<i4", 2)]
Int64Rows: TypeAlias = Annotated[Array, ArrayType("<i8", 2)]

# The two words of `control`, which Python shares with a running kernel.
STOP, DONE = range(2)
