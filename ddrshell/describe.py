"""How objects, threads and frames read in text. Every command uses these, so that they all read alike."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from ddrshell.errors import Damaged
from ddrshell.jvm.classes import JavaClass
from ddrshell.jvm.objects import JavaObject, Objects
from ddrshell.jvm.strings import string_length
from ddrshell.jvm.threads import Frame, JavaThread
from ddrshell.jvm.values import Char, Constant, Pairs, primitive, simple_value
from ddrshell.records import Pointer
from ddrshell.scope import Scope
from ddrshell.text import printable, quoted, width_of

PREVIEW = 60


def object_link(address: int) -> Pointer:
    return Pointer(address, "!elementinfo")


def class_link(java_class: JavaClass) -> Pointer:
    return Pointer(java_class.address, "!classinfo")


def thread_link(thread: JavaThread) -> Pointer:
    return Pointer(thread.address, "!stack")


def thread_text(thread: JavaThread) -> str:
    return quoted(thread.name)


def threads_text(threads: Iterable[JavaThread], scope: Scope, usual: int = 12) -> str:
    names = [thread_text(thread) for thread in threads]
    shown = names[: scope.text_limit(usual)]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else "")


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
        return name if simple is found else f"{name} {value_text(simple)}"
    except Damaged as damage:
        return f"<{damage}>"


def _preview(start: str, length: int) -> str:
    """An escape or a wide character takes the room of several others."""
    widths = accumulate(width_of(printable(char)) for char in start)
    kept = sum(width <= PREVIEW for width in widths)
    return quoted(start[:kept]) + (f"... ({length:,} characters)" if kept < len(start) or length > PREVIEW else "")


def object_text(found: JavaObject) -> str:
    """The summary comes first, so that the command can be copied to the end of the line."""
    return f"{summary(found)}  {object_link(found.address)}"


def stored_text(value: Any) -> str:
    """A field's or an element's value."""
    return value_text(value if value is None or isinstance(value, JavaObject) else primitive(value))


def value_text(value: Any) -> str:
    """Plain data that is not a container."""
    if isinstance(value, JavaObject | Pairs):
        return object_text(value.source if isinstance(value, Pairs) else value)
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, Char):
        return f"'{value}'"
    return quoted(value) if isinstance(value, str) and not isinstance(value, Constant) else str(value)


def frame_text(frame: Frame) -> str:
    """As in a Java stack trace."""
    source, line = frame.method.owner.source_file or "Unknown Source", frame.line
    place = "Native Method" if frame.kind == "native" else source if line is None else f"{source}:{line}"
    return f"{frame.method.full_name}({place})"


def loader_name(objects: Objects, address: int) -> str:
    """A class loader's class, and its name if it has one."""
    if not address:
        return "boot"
    try:
        loader = JavaObject(objects, address)
        named = loader.field_of("java.lang.ClassLoader", "name", "classLoaderName")
        return loader.java_class.name + (f" {summary(named)}" if isinstance(named, JavaObject) else "")
    except Damaged as damage:
        return f"<{damage}>"
