"""Kotlin's own collections. Most of what a Kotlin program uses are Java's.

Source: the classes named here, in kotlin/collections, Kotlin 1.3 to 2.1.
"""

from itertools import islice

from ddrshell.javalib.collections.layout import (
    Entries,
    Instance,
    Items,
    Storage,
    array_prefix,
    counted_in,
    ring,
    whole_array,
)
from ddrshell.javalib.collections.libraries.variants import EMPTY, Classes, having, made, of_primitives, wrapping
from ddrshell.javalib.collections.sorted_maps import backwards
from ddrshell.javalib.collections.views import keys

PACKAGE = "kotlin.collections."


def _deque_items(this: Instance) -> Items:
    elements = this.required("elementData")
    return ring(elements, this.count("head", len(elements)), this.count("size", len(elements)))


def _built_part(this: Instance) -> Items:
    """Return the items of a ListBuilder before 2.0, which may be a part of another."""
    return this.required("array").elements(this.count("offset"), this.count("offset") + this.count("length"))


def _built_entries(this: Instance) -> Entries:
    """Yield the entries of a MapBuilder. A set's has no values, and a negative presence marks a removed key."""
    keys, values = this.required("keysArray"), this.reference("valuesArray")
    for place, presence in enumerate(islice(this.required("presenceArray"), this.count("length", len(keys)))):
        if isinstance(presence, int) and presence >= 0:
            yield keys[place], next(values.elements(place), None) if values else None


DEQUE = counted_in("size", _deque_items, storage=Storage("elementData"))
ITEMS: Classes = {
    f"{PACKAGE}EmptyList": EMPTY,
    f"{PACKAGE}EmptySet": EMPTY,
    f"{PACKAGE}ArrayAsCollection": made("values", whole_array),
    f"{PACKAGE}ArrayDeque": having("head elementData size", DEQUE),
    f"{PACKAGE}ReversedList": wrapping("delegate", backwards, owns=False),
    f"{PACKAGE}ReversedListReadOnly": wrapping("delegate", backwards, owns=False),
    f"{PACKAGE}builders.ListBuilder": having("array offset length", counted_in("length", _built_part))
    + made("backing length", array_prefix),
    f"{PACKAGE}builders.SetBuilder": wrapping("backing", keys),
    "kotlin.enums.EnumEntriesList": made("entries", whole_array),
    # There is one for each type of primitive.
    **{f"{PACKAGE}ArraysKt___ArraysJvmKt$asList${n}": made("$this_asList", of_primitives) for n in range(1, 9)},
}
ENTRIES: Classes = {
    f"{PACKAGE}EmptyMap": EMPTY,
    f"{PACKAGE}MapWithDefaultImpl": wrapping("map"),
    f"{PACKAGE}MutableMapWithDefaultImpl": wrapping("map"),
    f"{PACKAGE}builders.MapBuilder": having(
        "keysArray valuesArray presenceArray length size", counted_in("size", _built_entries)
    ),
}
