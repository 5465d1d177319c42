"""Java values as plain data: a box as its number, a String as its text, a list as a list."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ddrshell.javalib.collections import entries_of, items_of, size_may_lag, stated_size
from ddrshell.javalib.readable.names import is_name, name_text
from ddrshell.javalib.strings import MAX_CHARACTERS, string_length, string_text
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

BOXES = {
    f"java.lang.{name}" for name in ("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double")
}
KEYWORDS = {None: "null", True: "true", False: "false"}
MAX_DEPTH = 16
MAX_COUNTED = 1000  # of the items that are not wanted; beyond that, the collection's own count is taken
BUDGET = 2_000_000  # for one value: a primitive costs 1, an object OBJECT_COST, and text 1 for 8 characters
OBJECT_COST = 10
PIPE_BUDGET = 100 * BUDGET


class Char(str):
    """A Java char, which prints in single quotes."""


class BareName(str):
    """An enum's name, a keyword, or a float that JSON has no number for. It prints bare."""


@dataclass
class Pairs:
    """A map with keys that are not all different strings. JSON has its address."""

    source: JavaObject
    entries: list[tuple[Any, Any]]
    total: int | None  # None if it was not read to its end, and keeps no count


def primitive(value: bool | int | float | str) -> Any:
    """Return a primitive as plain data that JSON can hold, and that prints as in Java."""
    if isinstance(value, float) and not math.isfinite(value):
        return BareName({"inf": "Infinity", "-inf": "-Infinity"}.get(str(float(value)), "NaN"))
    return Char(value) if isinstance(value, str) else value


def simple_value(value: Any, limit: int = MAX_CHARACTERS) -> Any:
    """Return the value of a box, a String, an enum or a keyword. Anything else comes back as it is."""
    if not isinstance(value, JavaObject):
        return value
    java_class = value.java_class
    if java_class.name == "java.lang.String":
        return string_text(value, limit)
    if java_class.name in BOXES:
        content = value.expect("value")
        return content if content is None or isinstance(content, JavaObject) else primitive(content)
    if is_name(java_class):
        return BareName(name_text(value, limit))
    name = java_class.extends("java.lang.Enum") and value.field_of("java.lang.Enum", "name")
    return BareName(string_text(name)) if isinstance(name, JavaObject) else value


class Items(list[Any]):
    """The start of a list that was not read to its end."""

    total: int | None  # None if it keeps no count


class Entries(dict[str, Any]):
    """The start of a map that was not read to its end."""

    total: int | None


class PlainValues:
    """Converts one value. An object that has no plain form, is inside itself, or lies too deep stays a JavaObject.

    `reader` gives the plain form of an object that a plugin knows, and any other object back.
    """

    def __init__(self, problems: Problems, budget: int, reader: Callable[[JavaObject], Any], items: int | None) -> None:
        self.truncated = False
        self._problems, self._budget, self._reader, self._items = problems, budget, reader, items
        self._totals: dict[int, int | None] = {}  # of the containers that were cut short
        self._enclosing: list[int] = []

    def of(self, value: JavaValue) -> Any:
        self._budget -= OBJECT_COST if isinstance(value, JavaObject) else 1
        if not isinstance(value, JavaObject):
            return None if value is None else primitive(value)
        simple = simple_value(value)
        if type(simple) is str:
            self._budget -= len(simple) // 8
            self.truncated |= len(simple) >= MAX_CHARACTERS // 2 and string_length(value) > MAX_CHARACTERS
        if simple is not value or value.address in self._enclosing or len(self._enclosing) >= MAX_DEPTH:
            return simple
        self._enclosing.append(value.address)
        try:
            return self._container(value)
        finally:
            self._enclosing.pop()

    def _container(self, obj: JavaObject) -> Any:
        if (read := self._reader(obj)) is not obj:
            return self._nested(read, 0)
        items = obj.elements() if obj.java_class.is_array else items_of(obj)
        if items is not None:
            listed = [self._inner(item) for item in self._affordable(items, obj)]
            return self._start_of(obj, Items(listed)) if obj.address in self._totals else listed
        if (entries := entries_of(obj)) is None:
            return obj
        pairs = [(self._inner(key), self._inner(value)) for key, value in self._affordable(entries, obj)]
        named = {key: value for key, value in pairs if type(key) is str}
        if len(named) != len(pairs):
            return Pairs(obj, pairs, self._totals.get(obj.address, len(pairs)))
        return self._start_of(obj, Entries(named)) if obj.address in self._totals else named

    def _nested(self, data: Any, depth: int) -> Any:
        """Return what a plugin's reader gave, with the objects in it converted too."""
        if isinstance(data, list | tuple) and depth < MAX_DEPTH:
            return [self._nested(item, depth + 1) for item in data]
        if isinstance(data, dict) and depth < MAX_DEPTH:
            return {str(key): self._nested(item, depth + 1) for key, item in data.items()}
        if isinstance(data, JavaObject | float):
            return self._inner(data)
        return data if data is None or isinstance(data, str | int) else str(data)

    def _start_of(self, obj: JavaObject, start: Items | Entries) -> Items | Entries:
        start.total = self._totals[obj.address]
        return start

    def _cut_short(self, owner: JavaObject) -> None:
        self.truncated = True
        self._totals[owner.address] = self._problems.attempt(f"the size of {owner!r}", lambda: stated_size(owner))

    def _affordable(self, items: Iterator[Any], owner: JavaObject) -> Iterator[Any]:
        """Yield the items that are wanted and within the budget, and note the total if that is not all."""
        try:
            for number, item in enumerate(items):
                if self._budget <= 0:
                    self._cut_short(owner)
                    return
                if number == self._items:
                    rest = 1 + sum(1 for _ in islice(items, MAX_COUNTED))
                    self._totals[owner.address] = number + rest if rest <= MAX_COUNTED else _size(owner, number + rest)
                    return
                yield item
        except Damaged as damage:
            self._cut_short(owner)
            self._problems.report(f"the rest of {owner!r} is missing: {damage}", damage.address)

    def _inner(self, value: JavaValue) -> Any:
        """Convert a member. A damaged one is reported, and stays an object."""
        try:
            return self.of(value)
        except Damaged as damage:
            self._problems.report(f"{value!r} is shown as its address: {damage}", damage.address)
            return value


def _size(collection: JavaObject, least: int) -> int | None:
    """Return the collection's own count, or None if it keeps none, or one that lags behind what was read."""
    size = stated_size(collection)
    if size is not None and size < least:
        if size_may_lag(collection):
            return None
        raise Damaged(f"it counts {size:,} members, but at least {least:,} are linked in", collection.address)
    return size
