"""Single instructions that numba does not offer. Only kernels can call them; `compiling.py` has their code.

Every value is a signed 64-bit integer. A pointer is into this process, and the caller has checked it against an area
or an array's bounds.
"""

from collections.abc import Callable


def _instruction() -> Callable[..., int]:
    def only_in_kernels(*_: int) -> int:
        raise TypeError("Python cannot call a machine instruction")

    return only_in_kernels


load8, load16, load32, load64 = (_instruction() for _ in range(4))
store8, store16, store32, store64 = (_instruction() for _ in range(4))
load_shared, add_shared, or_shared = (_instruction() for _ in range(3))  # atomic; the last two give the old value
unsigned_shift, bit_count, lowest_bit, byte_swap = (_instruction() for _ in range(4))
wrapping_product = _instruction()  # numba's own `*` lets the compiler assume that it never overflows.
prefetch = _instruction()  # It cannot fault, wherever it points.
