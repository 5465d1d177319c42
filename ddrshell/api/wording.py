"""How objects, threads and frames read in text. Every command uses these, so that they all read alike."""

from collections.abc import Iterable
from typing import Any

from ddrshell.api.records import Pointer
from ddrshell.javalib.summaries import scalar_text, summary
from ddrshell.javalib.values import Pairs, primitive
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.scope import Scope
from ddrshell.plumbing.text import quoted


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


def object_text(found: JavaObject) -> str:
    """The summary comes first, so that the command can be copied to the end of the line."""
    return f"{summary(found)}  {object_link(found.address)}"


def stored_text(value: Any) -> str:
    """A field's or an element's value."""
    return value_text(value if value is None or isinstance(value, JavaObject) else primitive(value))


def frame_text(frame: Frame) -> str:
    """As in a Java stack trace."""
    source, line = frame.method.owner.source_file or "Unknown Source", frame.line
    place = "Native Method" if frame.kind == "native" else source if line is None else f"{source}:{line}"
    return f"{frame.method.full_name}({place})"


def value_text(value: Any) -> str:
    """Plain data that is not a container."""
    if isinstance(value, JavaObject | Pairs):
        return object_text(value.source if isinstance(value, Pairs) else value)
    return scalar_text(value)
