"""Numbers as Java prints them.

Source: java/math/BigInteger.java and BigDecimal.java, and Double.toString, JDK 8 to 25.
"""

import math
from decimal import Decimal

from ddrshell.javalib.collections.layout import striped_sum
from ddrshell.javalib.values import primitive
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.problems import bounded

MAX_WORDS = 1 << 13  # Turning more into digits would take seconds.
INFLATED = -(1 << 63)


def _magnitude(big: JavaObject) -> tuple[int, tuple[int, ...]]:
    """Return a BigInteger's sign and digits, as Decimal takes them."""
    words = big.required("mag")
    bounded(words.array_length, MAX_WORDS, "the length of a number that is shown", big.address)
    number = 0
    for word in words:
        number = (number << 32) | (word & 0xFFFF_FFFF if isinstance(word, int) else 0)
    return int(big.integer("signum") < 0), Decimal(number).as_tuple().digits


def big_integer(obj: JavaObject) -> str:
    return str(Decimal((*_magnitude(obj), 0)))


def big_decimal(obj: JavaObject) -> str:
    """Return a BigDecimal's text. Python's Decimal follows the same specification."""
    compact = obj.integer("intCompact")
    sign, digits = _magnitude(obj.required("intVal")) if compact == INFLATED else Decimal(compact).as_tuple()[:2]
    return str(Decimal((sign, digits, -obj.integer("scale"))))


def floating(value: float) -> str:
    """Return a float or a double as Java prints it."""
    if not math.isfinite(value):
        return str(primitive(value))
    if not value or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    sign, digits, _ = (number := Decimal(repr(value)).normalize()).as_tuple()
    return f"{'-' * sign}{digits[0]}.{''.join(map(str, digits[1:])) or 0}E{number.adjusted()}"


def uuid(obj: JavaObject) -> str:
    digits = "".join(f"{obj.integer(half) % (1 << 64):016x}" for half in ("mostSigBits", "leastSigBits"))
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def adder(obj: JavaObject) -> str:
    return str((striped_sum(obj.integer("base"), obj.reference("cells")) - INFLATED) % (1 << 64) + INFLATED)
