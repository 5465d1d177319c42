"""What an object is, in a few words."""

from itertools import accumulate
from typing import Any

from ddrshell.javalib.readable.contents import BUILDERS
from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.strings import string_length
from ddrshell.javalib.values import KEYWORDS, BareName, Char, simple_value
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.text import printable, quoted, width_of

PREVIEW = 60


def summary(obj: JavaObject) -> str:
    """Return what an object is, in a few words. Damage is described and not raised, as this goes beside a pointer."""
    if isinstance(obj, NamedObject):
        return obj.class_name
    try:
        name = obj.java_class.name
        if obj.java_class.is_array:
            return name.replace("[]", f"[{obj.array_length}]", 1)
        if mirrored := obj.mirrored_class:
            return f"class {mirrored.name}"
        if not obj.java_class.has(Service.FIELDS):
            return name
        simple = simple_value(obj, PREVIEW)
        if type(simple) is str:
            return _preview(simple, string_length(obj))
        if simple is not obj:
            return f"{name} {scalar_text(simple)}"
        return _with_value(name, obj)
    except Damaged as damage:
        return f"<{damage}>"


def _with_value(name: str, obj: JavaObject) -> str:
    """Return the name of a class, and then the object's value if it reads as one."""
    try:
        text = readable(obj, PREVIEW + 1)
    except Damaged:  # An object that is being made has fields that are still null. `!print` reports it.
        return name
    if text is None:
        return name
    own = text.removeprefix(name)
    own = f"{own[:PREVIEW]}..." if len(own) > PREVIEW else own
    if text.startswith(name):
        return name + own
    return f"{name} {quoted(own) if name in BUILDERS else own}"


def _preview(start: str, length: int) -> str:
    """Return the start of a text, quoted. An escape or a wide character takes the room of several others."""
    widths = accumulate(width_of(printable(char)) for char in start)
    kept = sum(width <= PREVIEW for width in widths)
    return quoted(start[:kept]) + (f"... ({length:,} characters)" if kept < len(start) or length > PREVIEW else "")


def scalar_text(value: Any) -> str:
    """Return the text of plain data that is neither an object nor a container."""
    if value is None or isinstance(value, bool):
        return KEYWORDS[value]
    if isinstance(value, Char):
        return f"'{value}'"
    return quoted(value) if isinstance(value, str) and not isinstance(value, BareName) else str(value)


def loader_name(loader: JavaObject | None) -> str:
    """Return a class loader's class, and its name if it has one."""
    if loader is None:
        return "boot"
    try:
        if not loader.java_class.has(Service.FIELDS):
            return loader.class_name
        named = loader.field_of("java.lang.ClassLoader", "name", "classLoaderName")
        return loader.java_class.name + (f" {summary(named)}" if isinstance(named, JavaObject) else "")
    except Damaged as damage:
        return f"<{damage}>"
