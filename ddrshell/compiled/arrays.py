"""What Python and kernels pass to each other."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Python and a running kernel share these two words.
STOP, DONE = range(2)
