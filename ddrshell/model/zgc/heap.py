"""What a dump adds to the bits of a pointer: the good masks, the pages and the forwarding."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ddrshell.model.zgc.layouts import ZLayout


class Page(NamedTuple):
    """A page of the heap. `start`, `top` and `end` are heap offsets, and objects lie below `top`."""

    address: int  # of the VM's record of it
    size_class: str  # "small", "medium" or "large"
    start: int
    top: int
    end: int
    generation: str | None  # "young" or "old"; None in the legacy layout
    age: int | None  # the young collections that it has survived


class Move(NamedTuple):
    """What a relocation set says of the object that was at an offset."""

    forwarding: int  # the address of the VM's record
    generation: str | None
    to_offset: int | None  # None if the object was not copied
    page_retained: bool | None  # whether the old page is still there, with the objects that wait to be copied
    in_place: bool  # whether the page is compacted within itself

    @property
    def waits(self) -> bool:
        """Return whether an object there has yet to move. It may lie above the top of a page being compacted."""
        return self.to_offset is None and self.page_retained is not False

    @property
    def left_a_copy(self) -> bool:
        """Return whether the old place still holds a stale copy of the object."""
        return self.to_offset is not None and bool(self.page_retained) and not self.in_place


class ZHeap(ABC):
    layout: ZLayout

    @abstractmethod
    def page_at(self, offset: int) -> Page | None: ...

    @abstractmethod
    def move_of(self, pointer: int) -> Move | None:
        """Return the forwarding that a valid, non-null pointer has to go through, if any."""

    @abstractmethod
    def moves_from(self, offset: int) -> list[Move]:
        """Return the forwardings that cover an offset. With no colour to say, they may or may not apply."""
