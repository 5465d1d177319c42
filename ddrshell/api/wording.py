"""How objects, threads and frames read in text. Every command uses these, so that they all read alike."""

from collections.abc import Iterable
from typing import Any

from ddrshell.api.records import Pointer
from ddrshell.javalib.summaries import scalar_text, summary
from ddrshell.javalib.values import Pairs, primitive
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.scope import Scope
from ddrshell.plumbing.text import quoted


class _IdPointer(Pointer):
    """It stands for a Java thread id, which reads in decimal."""

    def __str__(self) -> str:
        return f"{self.command} {self.address}"


def object_link(address: int) -> Pointer:
    return Pointer(address, "!elementinfo")


def class_link(java_class: JavaClass) -> Pointer:
    return Pointer(java_class.address, "!classinfo")


def thread_link(thread: JavaThread) -> Pointer:
    return (Pointer if thread.address else _IdPointer)(thread.handle, "!stack")


def thread_text(thread: JavaThread) -> str:
    return quoted(thread.name)


def threads_text(threads: Iterable[JavaThread], scope: Scope, usual: int = 12) -> str:
    names = [thread_text(thread) for thread in threads]
    shown = names[: scope.text_limit(usual)]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else "")


def object_text(obj: JavaObject) -> str:
    """Return a summary and then the command that shows the object, which can so be copied to the end of the line."""
    if isinstance(obj, NamedObject):
        return f"{obj.class_name} <{obj.address:#x}>" if obj.address else obj.class_name
    return f"{summary(obj)}  {object_link(obj.address)}"


def stored_text(value: Any) -> str:
    """Return the text of a field's or an element's value."""
    return value_text(value if value is None or isinstance(value, JavaObject) else primitive(value))


def frame_text(frame: Frame) -> str:
    """Return the frame as a Java stack trace has it."""
    place, line = frame.method.source_file or "Unknown Source", frame.line
    if frame.kind == "native":
        place = "Native Method"
    elif line is not None:
        place += f":{line}"
    return f"{frame.method.full_name}({place})"


def value_text(value: Any) -> str:
    """Return the text of plain data that is not a container."""
    if isinstance(value, JavaObject | Pairs):
        return object_text(value.source if isinstance(value, Pairs) else value)
    return scalar_text(value)
