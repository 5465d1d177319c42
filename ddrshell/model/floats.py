"""Java's 32-bit float, which Python widens to a double."""

import struct


class Single(float):
    """It has the exact value, and prints as Java does: 0.1, not 0.10000000149011612."""

    def __repr__(self) -> str:
        return repr(shortest(float(self)))


def shortest(value: float) -> float:
    """Return the number with the fewest digits that gives the same 32-bit float."""
    rounded = (float(f"{value:.{digits}e}") for digits in range(1, 9))
    return next((short for short in rounded if _bits(short) == _bits(value)), value)


def _bits(value: float) -> bytes | None:
    try:
        return struct.pack("=f", value)
    except OverflowError:  # The largest floats round up out of range.
        return None
