"""The classes and code that a VM maps from a file: OpenJ9's shared class cache, or HotSpot's class archive."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.model.classes import JavaClass, JavaMethod


class CacheArea(NamedTuple):
    name: str
    start: int
    end: int


class CacheLayer(NamedTuple):
    """One file of a cache. A higher layer adds to the lower ones. What a VM does not have, or tell, is None."""

    number: int
    address: int  # of its header
    areas: Sequence[CacheArea]  # end to end
    size: int
    free: int | None = None
    soft_limit: int | None = None
    full: Sequence[str] = ()  # what it has no more room for


class CacheEntry(NamedTuple):
    type: str  # "ROMCLASS", "AOT", ...
    address: int  # of what it is about: a class, a method, a class path, a text or data
    structure: str | None  # the C type there
    layer: int = 0
    item: int | None = None  # its ShcItem
    jvm: int | None = None  # the number of the JVM that stored it
    is_stale: bool = False
    name: str | None = None  # a class's with slashes, a method's with its signature, a text, or the key of data
    owner: tuple[str, int] | None = None  # a method's class, and its address
    data: range | None = None
    code: range | None = None
    overhead: int = 0  # the bytes that only describe it
    extent: int = 0  # the size of a class
    details: Mapping[str, str | int] = {}


class PathEntry(NamedTuple):
    protocol: str
    path: str
    timestamp: int
    is_stale: bool


class SharedCache(ABC):
    omission: str | None = None  # what `entries` leaves out

    @abstractmethod
    def layers(self) -> Sequence[CacheLayer]:
        """Return the layers, the lowest first. There are none if the VM runs without a cache."""

    @abstractmethod
    def entries(self) -> Sequence[CacheEntry]:
        """Return what is stored, in the order in which it was."""

    @abstractmethod
    def file(self) -> tuple[str | None, str | None]:
        """Return the name and the path of the top layer."""

    @abstractmethod
    def stored_form(self, loaded: JavaClass | JavaMethod) -> int:
        """Return the address of the part of a loaded class or method that a cache may hold."""

    @abstractmethod
    def class_path(self, address: int) -> Sequence[PathEntry]: ...

    @abstractmethod
    def flags(self, layer: CacheLayer | None) -> tuple[int, Sequence[str]]:
        """Return the flags that a layer was made with, or else those that the VM runs with, and their names."""
