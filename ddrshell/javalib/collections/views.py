"""The classes that show another collection's members: wrappers, sets made of maps, parts and reversals.

Source: the classes named here, in java/util, JDK 8 to 25.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ddrshell.javalib.collections.layout import CONCURRENT, UTIL, Entries, Instance, Items, View, counter
from ddrshell.javalib.collections.sorted_maps import backwards, in_range

OUTER = "this$0"


def keys(this: Instance, entries: Entries) -> Items:
    return _in_view_order(this, (key for key, _ in entries))


def _values(this: Instance, entries: Entries) -> Items:
    return _in_view_order(this, (value for _, value in entries))


def _in_view_order(this: Instance, items: Items) -> Items:
    return backwards(this, items) if this.has_field("reversed") and this.expect("reversed") else items


def _unstored(_this: Instance, _entries: Entries) -> None:
    """Return None for the items of an entry set, which most maps make only as they are iterated."""


def part(this: Instance, items: Items) -> Items:
    """Return the items of a sub-list, given those of the whole list."""
    return islice(items, this.count("offset"), this.count("offset") + this.count("size"))


def _of_outer(members: Callable[[Instance, Entries], Iterator[Any] | None], *names: str) -> dict[str, View]:
    """Return the views for inner classes that show the map which encloses them."""
    return {f"{UTIL}{name}": View(OUTER, members) for name in names}


OF_MAPS = (keys, _values, _unstored)
HASHED = ("HashMap", "Hashtable", "EnumMap", "IdentityHashMap", "WeakHashMap")
GUARDS = ("Checked", "Synchronized", "Unmodifiable")
RANGE = View("m", in_range, lambda this: None)

# A link names alternatives where releases differ. The first that the class has is taken.
ITEMS = {
    **{f"{UTIL}Collections${guard}Collection": View("c", owns=True) for guard in GUARDS},
    f"{UTIL}Collections$AsLIFOQueue": View("q", owns=True),
    f"{CONCURRENT}DelayQueue": View("q", owns=True),
    f"{CONCURRENT}CopyOnWriteArraySet": View("al", owns=True),
    f"{UTIL}HashSet": View("map", keys, owns=True),
    f"{UTIL}TreeSet": View("m", keys, owns=True),
    f"{UTIL}Collections$SetFromMap": View("m", keys, owns=True),
    f"{CONCURRENT}ConcurrentSkipListSet": View("m", keys, owns=True),
    f"{CONCURRENT}ConcurrentHashMap$KeySetView": View("map", keys, owns=True),
    **_of_outer(keys, *(f"{name}$KeySet" for name in HASHED), "LinkedHashMap$LinkedKeySet"),
    **_of_outer(keys, "AbstractMap$1", "SequencedMap$1SeqKeySet"),
    f"{UTIL}TreeMap$KeySet": View("m", keys),
    f"{CONCURRENT}ConcurrentSkipListMap$KeySet": View("m", keys),
    **_of_outer(_values, *(f"{name}$Values" for name in (*HASHED, "TreeMap")), "Hashtable$ValueCollection"),
    **_of_outer(_values, "LinkedHashMap$LinkedValues", "AbstractMap$2", "SequencedMap$1SeqValues"),
    f"{CONCURRENT}ConcurrentHashMap$ValuesView": View("map", _values),
    f"{CONCURRENT}ConcurrentSkipListMap$Values": View("m", _values),
    **_of_outer(_unstored, *(f"{name}$EntrySet" for name in (*HASHED, "TreeMap")), "LinkedHashMap$LinkedEntrySet"),
    **_of_outer(_unstored, "TreeMap$NavigableSubMap$EntrySetView", "SequencedMap$1SeqEntrySet"),
    **_of_outer(_unstored, "ImmutableCollections$MapN$1"),
    f"{CONCURRENT}ConcurrentHashMap$EntrySetView": View("map", _unstored),
    f"{CONCURRENT}ConcurrentSkipListMap$EntrySet": View("m", _unstored),
    f"{UTIL}Properties$EntrySet": View("entrySet"),
    f"{UTIL}Collections$CheckedMap$CheckedEntrySet": View("s"),
    f"{UTIL}ArrayList$SubList": View(f"root {OUTER}", part, counter("size")),
    f"{UTIL}AbstractList$SubList": View("root", part, counter("size")),
    f"{UTIL}SubList": View("l", part, counter("size")),
    f"{UTIL}ImmutableCollections$SubList": View("root", part, counter("size")),
    f"{CONCURRENT}CopyOnWriteArrayList$COWSubList": View(f"l {OUTER}", part, counter("size")),
    **{f"{UTIL}ReverseOrder{kind}View": View("base", backwards) for kind in ("List", "Deque", "SortedSet")},
    f"{UTIL}LinkedList$ReverseOrderLinkedListView": View("list", backwards),
    f"{UTIL}LinkedHashSet$1ReverseLinkedHashSetView": View(OUTER, backwards),
    f"{CONCURRENT}CopyOnWriteArrayList$Reversed": View("base", backwards),
}
ENTRIES = {
    **{f"{UTIL}Collections${guard}Map": View("m", owns=True) for guard in GUARDS},
    f"{UTIL}Properties": View("map", owns=True),  # Up to JDK 8 it lacks that field, and is a plain Hashtable.
    f"{UTIL}jar.Attributes": View("map", owns=True),
    f"{UTIL}TreeMap$NavigableSubMap": RANGE,
    f"{CONCURRENT}ConcurrentSkipListMap$SubMap": RANGE,
    f"{UTIL}LinkedHashMap$ReversedLinkedHashMapView": View("base", backwards),
    f"{UTIL}ReverseOrderSortedMapView": View("base", backwards),
}
