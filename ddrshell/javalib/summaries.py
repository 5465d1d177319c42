"""What an object is, in a few words."""

from itertools import accumulate
from typing import Any

from ddrshell.javalib.readable.contents import BUILDERS
from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.strings import string_length
from ddrshell.javalib.values import Char, Constant, simple_value
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.text import printable, quoted, width_of

PREVIEW = 60


def summary(found: JavaObject) -> str:
    """What an object is, in a few words. Damage is said, not raised: this goes beside a pointer."""
    try:
        name = found.java_class.name
        if found.java_class.is_array:
            return name.replace("[]", f"[{found.array_length}]", 1)
        if mirrored := found.mirrored_class:
            return f"class {mirrored.name}"
        simple = simple_value(found, PREVIEW)
        if type(simple) is str:
            return _preview(simple, string_length(found))
        if simple is not found:
            return f"{name} {scalar_text(simple)}"
        return _with_value(name, found)
    except Damaged as damage:
        return f"<{damage}>"


def _with_value(name: str, found: JavaObject) -> str:
    try:
        text = readable(found, PREVIEW + 1)
    except Damaged:  # An object that is being made has fields that are still null. `!print` reports it.
        return name
    if text is None:
        return name
    own = text.removeprefix(name)
    own = own[:PREVIEW] + "..." * (len(own) > PREVIEW)
    return name + (own if text.startswith(name) else f" {quoted(own) if name in BUILDERS else own}")


def _preview(start: str, length: int) -> str:
    """An escape or a wide character takes the room of several others."""
    widths = accumulate(width_of(printable(char)) for char in start)
    kept = sum(width <= PREVIEW for width in widths)
    return quoted(start[:kept]) + (f"... ({length:,} characters)" if kept < len(start) or length > PREVIEW else "")


def scalar_text(value: Any) -> str:
    """Plain data that is neither an object nor a container."""
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, Char):
        return f"'{value}'"
    return quoted(value) if isinstance(value, str) and not isinstance(value, Constant) else str(value)


def loader_name(loader: JavaObject | None) -> str:
    """A class loader's class, and its name if it has one."""
    if loader is None:
        return "boot"
    try:
        named = loader.field_of("java.lang.ClassLoader", "name", "classLoaderName")
        return loader.java_class.name + (f" {summary(named)}" if isinstance(named, JavaObject) else "")
    except Damaged as damage:
        return f"<{damage}>"
