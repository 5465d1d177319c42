"""The types of the arrays that Python and kernels pass to each other. A kernel's annotations are its signature."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray


class ArrayType(NamedTuple):
    """A C-contiguous array."""

    dtype: np.dtype[Any]
    dimensions: int


Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.bool_), 1)]
UInt8s: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.uint8), 1)]
UInt16s: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.uint16), 1)]
UInt32s: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.uint32), 1)]
Int32s: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.int32), 1)]
Int64s: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.int64), 1)]
Int8Rows: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.int8), 2)]
UInt32Rows: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.uint32), 2)]
Int32Rows: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.int32), 2)]
Int64Rows: TypeAlias = Annotated[Array, ArrayType(np.dtype(np.int64), 2)]

# The two words of `control`, which Python shares with a running kernel.
STOP, DONE = range(2)
