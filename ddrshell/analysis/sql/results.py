"""Turns the cells of DuckDB's result into values that JSON has."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ddrshell.analysis.sql.origins import ADDRESSES, Kind, Origins, of_kind

PLAIN_TYPES = {"boolean", "varchar", "tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint"}
PLAIN_TYPES |= {"uinteger", "double", "ubigint"}
NESTED_TYPES = ("list", "array", "struct", "tuple", "map")


class _Decimal(float):
    """A number in JSON, and all of its digits in text."""

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __repr__(self) -> str:
        return self._digits


def fetchable(position: int, kind: Any) -> str:
    """Return SQL for the column in a type that JSON has. A float goes through its text, or 0.1 would gain digits."""
    if kind.id == "float":
        return f"#{position}::VARCHAR::DOUBLE"
    if kind.id in NESTED_TYPES:
        return f"to_json(#{position})::VARCHAR"
    return f"#{position}" if kind.id in PLAIN_TYPES else f"#{position}::VARCHAR"


def cell_reader(kind: Any, origins: Origins, address: Callable[[int], object]) -> Callable[[Any], Any]:
    """Return the function that makes a value of a cell that `fetchable` gave, and that is not NULL."""
    if kind.id == "decimal":
        return _decimal
    # A cast to UBIGINT makes an address of a long that holds one.
    has_addresses = bool(of_kind(origins, *ADDRESSES)) or not of_kind(origins, Kind.UNSIGNED)
    if kind.id not in NESTED_TYPES:
        return address if kind.id == "ubigint" and has_addresses else lambda value: value

    has_addresses = bool(of_kind(origins, *ADDRESSES)) or (has_addresses and str(kind) == "UBIGINT[]")

    def read(text: str) -> Any:
        value = json.loads(text, parse_constant=str, parse_float=_decimal)
        return _with_addresses(kind, value, address) if has_addresses else value

    return read


def _decimal(digits: str) -> int | float | str:
    """Return a number, or its digits as text if a reader of JSON would round it."""
    if digits.lstrip("-").isdigit():
        return int(digits)
    return _Decimal(digits) if Decimal(repr(float(digits))) == Decimal(digits) else digits


def _with_addresses(kind: Any, value: Any, address: Callable[[int], object]) -> Any:
    if value is None:
        return None
    if kind.id in ("list", "array"):
        return [_with_addresses(kind.children[0][1], item, address) for item in value]
    if kind.id in ("struct", "tuple"):
        members = zip(kind.children, value.values() if isinstance(value, dict) else value, strict=True)
        items = [_with_addresses(part, item, address) for (_, part), item in members]
        return dict(zip(value, items, strict=True)) if isinstance(value, dict) else items
    if kind.id == "map":
        (_, key_kind), (_, value_kind) = kind.children
        if key_kind.id == "ubigint":  # A histogram of addresses, whose counts are unsigned too.
            return {hex(int(key)): item for key, item in value.items()}
        return {key: _with_addresses(value_kind, item, address) for key, item in value.items()}
    return address(value) if kind.id == "ubigint" else value
