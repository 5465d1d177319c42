"""Counts of objects and bytes, and what they are counted under."""

from typing import Literal, NamedTuple

from ddrshell.plumbing.text import counted, size_text

Grouping = Literal["class", "package", "loader", "jar"]


class Total(NamedTuple):
    """Internal, and may change: plus."""

    objects: int = 0
    bytes: int = 0

    def plus(self, objects: int, size: int) -> "Total":
        return Total(self.objects + objects, self.bytes + size)

    def __str__(self) -> str:
        return f"{counted(self.objects, 'object')}, {size_text(self.bytes)}"


class Group(NamedTuple):
    name: str
    address: int  # of the class or the loader; 0 for a package, a jar and the boot loader
