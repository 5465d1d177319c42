"""Many numbers, dates or times of the class library as one column in SQL's own type, with no digit lost.

Source: the fields of java/math, java/time, java/util/Date.java and java/sql/Timestamp.java, JDK 8 to 27.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import nanoarrow
import numpy as np

from ddrshell.analysis.heap.field_paths import field_values
from ddrshell.analysis.heap.fields import by_class
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.sql.names import DATE, DATETIME, INSTANT, NUMBER, SECONDS, TIME
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.readable import numbers
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged

MAX_DIGITS = 38  # of a DECIMAL
POWERS = np.array([10**exponent for exponent in range(MAX_DIGITS + 1)], object)
BILLION = 10**9
DAY = 86_400 * BILLION
LAST_TICK = 9_220_000_000_000_000_000  # A timestamp is 64 bits, less a margin that DuckDB keeps.
LAST_DAY = (1 << 31) - 2
NUMERIC_BOXES = {f"java.lang.{name}" for name in ("Byte", "Short", "Integer", "Long", "Float", "Double")}


class Exact(NamedTuple):
    """Values with no digit lost: each is `unscaled / 10**scale`. A time is in nanoseconds, from 1970 or midnight."""

    rows: Array
    unscaled: Array  # of Python's integers, which cannot overflow
    scales: Array


Parts = Callable[[], Iterable[Exact]]  # It is called twice: to choose the type, and to fill the column.


class _Objects:
    """Objects of one class. `known` turns false for each that lacks a part of its value."""

    def __init__(self, index: ObjectIndex, nodes: Array, java_class: JavaClass) -> None:
        self._index, self._nodes, self._class = index, nodes, java_class
        self.known = np.ones(len(nodes), np.bool_)
        self.scales = np.zeros(len(nodes), np.int64)

    def field(self, path: str, missing: int | None = None) -> Array:
        values, present = field_values(self._index, self._nodes, path, self._class)
        if missing is None:
            self.known &= present
        return np.where(present, values, missing or 0).astype(object)

    def singly(self, text_of: Callable[[JavaObject], str], unscaled: Array, chosen: Array) -> Array:
        """Fill in the `chosen` values of `unscaled` one object at a time, from the digits that `text_of` reads."""
        for position in np.flatnonzero(chosen & self.known).tolist():
            self.known[position] = False
            with self._index.layout.lock, suppress(Damaged):
                text = text_of(self._index.object(self._nodes[position]))
                unscaled[position], self.scales[position] = _split(text)
                self.known[position] = True
        return unscaled


def _split(text: str) -> tuple[int, int]:
    """Return a number's unscaled value and its scale. One that no DECIMAL can hold only stays too long."""
    sign, digits, exponent = Decimal(text).as_tuple()
    if not isinstance(exponent, int) or len(digits) > MAX_DIGITS:
        return 10**MAX_DIGITS, 0
    return int(Decimal((sign, digits, 0))), -exponent


def _big_decimal(objects: _Objects) -> Array:
    compact, objects.scales = objects.field("intCompact"), objects.field("scale").astype(np.int64)
    return objects.singly(numbers.big_decimal, compact, compact == numbers.INFLATED)


def _from_text(text_of: Callable[[JavaObject], str]) -> Callable[[_Objects], Array]:
    return lambda objects: objects.singly(text_of, np.zeros(len(objects.known), object), objects.known)


def _midnight(objects: _Objects, date: str = "") -> Array:
    year, month, day = (objects.field(date + name).astype(np.int64) for name in ("year", "month", "day"))
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    nanoseconds: Array = (first + day - 1).astype(object) * DAY
    return nanoseconds


def _time_of_day(objects: _Objects, time: str = "") -> Array:
    hour, minute, second, nano = (objects.field(time + name) for name in ("hour", "minute", "second", "nano"))
    nanoseconds: Array = ((hour * 60 + minute) * 60 + second) * BILLION + nano
    objects.known &= (nanoseconds >= 0) & (nanoseconds < DAY)
    return nanoseconds


def _local(objects: _Objects, holder: str = "") -> Array:
    nanoseconds: Array = _midnight(objects, f"{holder}date.") + _time_of_day(objects, f"{holder}time.")
    return nanoseconds


def _utc_nanoseconds(objects: _Objects) -> Array:
    nanoseconds: Array = _local(objects, "dateTime.") - objects.field("offset.totalSeconds") * BILLION
    return nanoseconds


def _seconds_and_nanos(objects: _Objects) -> Array:
    objects.scales[:] = 9
    nanoseconds: Array = objects.field("seconds") * BILLION + objects.field("nanos")
    return nanoseconds


def _old_date(objects: _Objects) -> Array:
    objects.known &= objects.field("cdate.normalized", missing=1) != 0  # After a setter, `fastTime` is out of date.
    return objects.field("fastTime") * 10**6


# By class, and for its subclasses: the column that has its value, and its reader.
READERS: Mapping[str, tuple[str, Callable[[_Objects], Array]]] = {
    "java.math.BigDecimal": (NUMBER, _big_decimal),
    "java.math.BigInteger": (NUMBER, _from_text(numbers.big_integer)),
    "java.util.concurrent.atomic.AtomicInteger": (NUMBER, lambda objects: objects.field("value")),
    "java.util.concurrent.atomic.AtomicLong": (NUMBER, lambda objects: objects.field("value")),
    "java.util.concurrent.atomic.LongAdder": (NUMBER, _from_text(numbers.adder)),
    "java.time.Year": (NUMBER, lambda objects: objects.field("year")),
    "java.time.Duration": (SECONDS, _seconds_and_nanos),
    "java.time.LocalDate": (DATE, _midnight),
    "java.time.LocalTime": (TIME, _time_of_day),
    "java.time.LocalDateTime": (DATETIME, _local),
    "java.time.OffsetDateTime": (INSTANT, _utc_nanoseconds),
    "java.time.ZonedDateTime": (INSTANT, _utc_nanoseconds),
    "java.time.Instant": (INSTANT, _seconds_and_nanos),
    "java.util.Date": (INSTANT, _old_date),
    "java.sql.Timestamp": (INSTANT, lambda objects: _old_date(objects) + objects.field("nanos")),
}


def _known_class(java_class: JavaClass) -> JavaClass | None:
    return next((owner for owner in java_class.lineage if owner.name in READERS), None)


def family_of(java_class: JavaClass) -> str | None:
    """Return the name of the column that has the value of this class's objects, such as `_number`."""
    if known := _known_class(java_class):
        return READERS[known.name][0]
    return NUMBER if java_class.name in NUMERIC_BOXES else None


def of_objects(index: ObjectIndex, rows: Array, nodes: Array, family: str) -> Iterator[Exact]:
    """Yield the values of those of the objects that are of the family, boxes aside."""
    for known, positions in by_class(index, nodes, _known_class):
        theirs, read = READERS[known.name]
        if theirs == family:
            objects = _Objects(index, nodes[positions], known)
            unscaled = read(objects)
            yield Exact(rows[positions][objects.known], unscaled[objects.known], objects.scales[objects.known])


def of_primitives(rows: Array, values: Array) -> Exact:
    """Return primitives as exact values. A float has the digits that Java prints, as in `BigDecimal.valueOf`."""
    if values.dtype.kind != "f":
        return Exact(rows, values.astype(object), np.zeros(len(rows), np.int64))
    unscaled, scales = np.array([_split(str(value)) for value in values], object).reshape(-1, 2).T
    return Exact(rows, unscaled, scales.astype(np.int64))


def typed_vector(family: str, count: int, parts: Parts) -> Vector:
    return _decimals(count, parts) if family in (NUMBER, SECONDS) else _times(family, count, parts)


def _digits(part: Exact) -> tuple[Array, Array]:
    """Return how many digits each value needs before the point, and how many after it."""
    scales = np.where(part.unscaled == 0, 0, part.scales)
    return (np.searchsorted(POWERS, np.abs(part.unscaled), "right") - scales).clip(0), scales.clip(0)


def _best_scale(parts: Parts) -> int:
    """Return the least scale at which as many values fit as can."""
    shapes: Counter[Sequence[int]] = Counter()
    for part in parts():
        shapes.update(zip(*(digits.tolist() for digits in _digits(part)), strict=True))

    def fitting(scale: int) -> int:
        return sum(count for (before, after), count in shapes.items() if after <= scale <= MAX_DIGITS - before)

    return max(range(MAX_DIGITS + 1), key=fitting)


def _decimals(count: int, parts: Parts) -> Vector:
    scale = _best_scale(parts)
    halves = scratch.zeros(2 * count, np.uint64).reshape(-1, 2)
    present, unfit = scratch.zeros(count, np.bool_), scratch.zeros(count, np.bool_)
    for part in parts():
        before, after = _digits(part)
        fits = (after <= scale) & (before + scale <= MAX_DIGITS) & (np.abs(part.unscaled) < POWERS[-1])
        units = part.unscaled[fits] * POWERS[(scale - part.scales[fits]).clip(0, MAX_DIGITS)] % (1 << 128)
        halves[part.rows[fits]] = np.stack([units % (1 << 64), units >> 64], axis=1)
        present[part.rows], unfit[part.rows] = True, ~fits
    kind = nanoarrow.decimal128(MAX_DIGITS, scale)
    return Vector(halves, present, arrow_type=kind, unfit=unfit if unfit.any() else None)


def _times(family: str, count: int, parts: Parts) -> Vector:
    """Return a column of dates or times. It is in nanoseconds, which span only 1678 to 2261, if a value needs them."""
    if family == DATE:
        tick, last, storage, kind = DAY, LAST_DAY, "i4", nanoarrow.date32()
    else:
        is_fine = any(((part.unscaled % 1000 != 0) & (np.abs(part.unscaled) <= LAST_TICK)).any() for part in parts())
        tick, unit = (1, "ns") if is_fine else (1000, "us")
        last, storage = LAST_TICK, "i8"
        zone = "UTC" if family == INSTANT else None
        kind = nanoarrow.time64(unit) if family == TIME else nanoarrow.timestamp(unit, zone)
    values, present = scratch.zeros(count, np.dtype(storage)), scratch.zeros(count, np.bool_)
    infinity, infinite = np.iinfo(storage).max, 0
    for part in parts():
        ticks = part.unscaled // tick
        beyond = (np.abs(ticks) > last) | (part.unscaled % tick != 0)
        values[part.rows] = np.where(beyond, np.where(ticks < 0, -infinity, infinity), ticks)
        present[part.rows] = True
        infinite += int(beyond.sum())
    return Vector(values, present, arrow_type=kind, infinite=infinite)
