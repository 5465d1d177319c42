"""Source: java/math/BigInteger.java and BigDecimal.java, and Double.toString, JDK 8 to 25."""

import math
from decimal import Decimal

from ddrshell.javalib.collections.layout import striped_sum
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.problems import bounded

MAX_WORDS = 1 << 13  # Turning more into digits would take seconds.
INFLATED = -(1 << 63)


def _magnitude(big: JavaObject) -> tuple[int, tuple[int, ...]]:
    """Whether it is negative, and its digits."""
    words = big.required("mag")
    bounded(words.array_length, MAX_WORDS, "the length of a number that is shown", big.address)
    number = 0
    for word in words:
        number = (number << 32) | (word & 0xFFFF_FFFF if isinstance(word, int) else 0)
    return int(big.integer("signum") < 0), Decimal(number).as_tuple().digits


def big_integer(found: JavaObject) -> str:
    return str(Decimal((*_magnitude(found), 0)))


def big_decimal(found: JavaObject) -> str:
    """Python's Decimal follows the same specification."""
    compact = found.integer("intCompact")
    sign, digits = _magnitude(found.required("intVal")) if compact == INFLATED else Decimal(compact).as_tuple()[:2]
    return str(Decimal((sign, digits, -found.integer("scale"))))


def floating(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if not value or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    sign, digits, _ = (number := Decimal(repr(value)).normalize()).as_tuple()
    return f"{'-' * sign}{digits[0]}.{''.join(map(str, digits[1:])) or 0}E{number.adjusted()}"


def uuid(found: JavaObject) -> str:
    digits = "".join(f"{found.integer(half) % (1 << 64):016x}" for half in ("mostSigBits", "leastSigBits"))
    return "-".join(digits[start:stop] for start, stop in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32)))


def adder(found: JavaObject) -> str:
    return str((striped_sum(found.integer("base"), found.reference("cells")) - INFLATED) % (1 << 64) + INFLATED)
