"""What the readers of frameworks need of an open dump."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread


class Stacks(Protocol):
    """The frames of threads, and the objects in them. A Session is one."""

    def frames(self, thread: JavaThread, /) -> Sequence[Frame]: ...

    def objects_in(self, frame: Frame, /) -> Sequence[JavaObject]: ...


class Instances(Protocol):
    """The loaded classes, and their instances. A Session is one."""

    def classes(self) -> Sequence[JavaClass]: ...

    def instances(self, java_class: JavaClass, /, *, live: bool) -> Iterator[JavaObject]: ...
