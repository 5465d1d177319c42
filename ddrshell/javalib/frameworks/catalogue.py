"""The data files on frameworks, and the recognition of the classes and methods that they name.

Shading moves a library to another package, but leaves its fields and the end of each name as they were. So a class is
recognised by its name from the library's own word onwards, as in `jetty.server.Request`, and then by its fields.
docs/frameworks.md has the format of a file.
"""

import re
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged

DATA = Path(__file__).with_name("data")
CACHED_NAMES = 1 << 16

Kind = Literal[
    "request", "text", "connection_pool", "connection", "buffer_arena", "class_loader", "executor", "worker", "queue"
]
Role = Literal["language_runtime", "serves_request", "borrows_connection", "reads_socket", "writes_socket"]
Table = Mapping[str, Any]
Wanted = TypeVar("Wanted")


class FrameworkClass(NamedTuple):
    """A loaded class, with the table that describes it."""

    java_class: JavaClass
    table: Table

    def first_field(self, key: str) -> JavaField | None:
        """Return the field that a path starts at. Of alternatives, as in `a|b`, it is the first that the class has."""
        names = self.table["fields"][key].partition(".")[0].split("|")
        return next(filter(None, map(self.java_class.instance_field, names)), None)

    def value(self, instance: JavaObject, key: str) -> JavaValue:
        """Return what lies at the end of a path of fields, or None if the path is cut short."""
        first = self.first_field(key)
        value = instance.expect(first) if first else None
        for name in self.table["fields"][key].split(".")[1:]:
            value = value.expect(name) if isinstance(value, JavaObject) else None
        return value

    def expect(self, instance: JavaObject, key: str, wanted: type[Wanted]) -> Wanted:
        """Return the int or the JavaObject at the end of a path, which an intact instance always has."""
        value = self.value(instance, key)
        if not isinstance(value, wanted):
            raise Damaged(f"{self.table['fields'][key]} of {instance!r} is missing or null", instance.address)
        return value


def recognise(kind: Kind, java_class: JavaClass) -> FrameworkClass | None:
    """Return the nearest of a class and its superclasses that a file describes as this kind, or None."""
    return next(filter(None, (described(kind, owner) for owner in java_class.lineage)), None)


def described(kind: Kind, java_class: JavaClass) -> FrameworkClass | None:
    """Return this very class with its table of that kind, or None. A shaded class must have the table's fields."""
    table = table_named(kind, java_class.name)
    if table is None:
        return None
    known = FrameworkClass(java_class, table)
    return known if java_class.name == table["class"] or all(map(known.first_field, table["fields"])) else None


def table_named(kind: Kind, class_name: str) -> Table | None:
    """Return the table of this kind for a class's name, or None."""
    if not may_be_in_framework(class_name):
        return None
    name = original_name(class_name)
    return next((table for file in _files() for table in file.get(kind, ()) if table["class"] == name), None)


@lru_cache(CACHED_NAMES)
def has_role(role: Role, class_name: str, method_name: str) -> bool:
    """Return whether a framework's file gives a method this role. It needs only the names in a stack trace."""
    globs = merged("methods", role)
    if any_of(*globs).match(f"{class_name}.{method_name}"):
        return True
    whole = {f"{package}.*" for package in _packages().values()}  # A program may well have a package called `kotlin`.
    when_shaded = any_of(*(glob for glob in globs if glob not in whole))
    return when_shaded.match(f"{original_name(class_name)}.{method_name}") is not None


@lru_cache(CACHED_NAMES)
def may_be_in_framework(class_name: str) -> bool:
    """Return whether the package of a class has a framework's word. No file has to be parsed to tell."""
    return original_name(class_name).startswith(tuple(f"{package}." for package in _packages().values()))


@lru_cache(CACHED_NAMES)
def original_name(class_name: str) -> str:
    """Return the name that a class had before shading, supposing that it is a framework's.

    The last part of its package that is a framework's word decides. That word may have gained a version, as `netty4`.
    """
    parts = class_name.split(".")
    for position in reversed(range(len(parts) - 1)):
        if package := _packages().get(parts[position].rstrip("0123456789_")):
            return ".".join([package, *parts[position + 1 :]])
    return class_name


@cache
def merged(section: str, key: str) -> Sequence[str]:
    """Return the items that all files list under a key, each once."""
    return list(dict.fromkeys(item for framework in _files() for item in framework.get(section, {}).get(key, ())))


@cache
def any_of(*globs: str) -> re.Pattern[str]:
    """Return a pattern that matches what any of these globs does."""
    return re.compile("|".join(map(translate, globs)) or "(?!)")


@cache
def _packages() -> Mapping[str, str]:
    """Return the frameworks' packages by their words. Most commands need no more, and parsing takes 5 ms."""
    lines = re.findall(r"^packages = .*", "\n".join(_texts()), re.MULTILINE)
    return dict(re.findall(r'(\w+) = "(.*?)"', " ".join(lines)))


@cache
def _files() -> Sequence[Table]:
    import tomllib

    return list(map(tomllib.loads, _texts()))


def _texts() -> list[str]:
    return [file.read_text("utf-8") for file in sorted(DATA.glob("*.toml"))]
