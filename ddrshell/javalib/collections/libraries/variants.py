"""How a library's module describes a class whose fields differ from release to release."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ddrshell.javalib.collections import layout
from ddrshell.javalib.collections.layout import Layout, Trait, View, whole_array


class Variant(NamedTuple):
    fields: str  # that a class must have to be read this way, as `field_names` takes them
    make: Callable[..., Layout | View]  # It is given those fields' names in that class.


Classes = Mapping[str, Sequence[Variant]]


def made(fields: str, make: Callable[..., Layout | View]) -> list[Variant]:
    """Return one variant, as a list to which others can be added."""
    return [Variant(fields, make)]


def having(fields: str, reader: Layout | View) -> list[Variant]:
    """Return the variant of a reader that needs these fields, and names them itself."""
    return made(fields, lambda *_: reader)


def wrapping(link: str, *view: Any, owns: bool = True, of_map: bool | None = None) -> list[Variant]:
    """Return the variant of a class whose members are stored by the collection in a field. The rest is as for View."""
    return made(link, lambda name: View(name, *view)._replace(owns=owns, of_map=of_map))


def of_primitives(array: str) -> Layout:
    """Return the layout of a list that shows an array of primitives."""
    return whole_array(array)._replace(traits=Trait.PRIMITIVES)


EMPTY = having("", layout.EMPTY)
UNREAD: Sequence[Variant] = ()  # for a subclass that its superclass's reader would get wrong
