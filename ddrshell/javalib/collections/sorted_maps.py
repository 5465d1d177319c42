"""TreeMap and ConcurrentSkipListMap, and their ranges.

Source: java/util/TreeMap.java and concurrent/ConcurrentSkipListMap.java, JDK 6 to 25.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ddrshell.javalib.collections.layout import (
    CONCURRENT,
    UTIL,
    Entries,
    Instance,
    Layout,
    counted_in,
    in_order,
    linked,
)
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged

TREE_MAP = f"{UTIL}TreeMap"
SKIP_LIST_MAP = f"{CONCURRENT}ConcurrentSkipListMap"
INTEGRAL = {f"java.lang.{name}" for name in ("Byte", "Character", "Short", "Integer", "Long")}
MAX_TREE_DEPTH = 128  # far more than a balanced tree can have


def in_range(this: Instance, entries: Entries) -> Entries | None:
    """Return the entries of a sub-map. Return None if only the program's own code can compare keys with its bounds."""
    low, high = this.expect("lo"), this.expect("hi")
    has_low = not this.expect("fromStart") if this.has_field("fromStart") else low is not None
    has_high = not this.expect("toEnd") if this.has_field("toEnd") else high is not None
    mapping, least, most = this.required("m"), _sort_key(low), _sort_key(high)
    has_comparator = any(mapping.field_of(owner, "comparator") for owner in (TREE_MAP, SKIP_LIST_MAP))
    if (has_low and (has_comparator or least is None)) or (has_high and (has_comparator or most is None)):
        return None

    def is_beyond(key: JavaValue, bound: Any, inclusive: str, is_upper: bool) -> bool:
        rank = _sort_key(key)
        if type(rank) is not type(bound):
            raise Damaged(f"{key!r} cannot be compared with a bound of {this.object!r}", this.address)
        return not this.expect(inclusive) if rank == bound else (rank > bound) == is_upper

    def inside() -> Entries:
        for key, value in entries:
            if has_high and is_beyond(key, most, "hiInclusive", is_upper=True):
                return
            if not (has_low and is_beyond(key, least, "loInclusive", is_upper=False)):
                yield key, value

    is_descending = this.has_field("isDescending") and this.expect("isDescending")
    if is_descending or this.object.java_class.name.endswith("$DescendingSubMap"):
        return backwards(this, inside())
    return inside()


def tree_entries_for(tree: JavaObject, key: str | int) -> list[JavaObject] | None:
    """Return a TreeMap's entry for a key as a list of one or none. Return None if its order cannot be followed."""
    if tree.field_of(TREE_MAP, "comparator"):
        return None
    node = tree.field_of(TREE_MAP, "root")
    wanted: Any = key.encode("utf-16-be", "surrogatepass") if isinstance(key, str) else key
    for _ in range(MAX_TREE_DEPTH):
        if not isinstance(node, JavaObject):
            return []
        rank = _sort_key(node.expect("key"))
        if type(rank) is not type(wanted):
            return None
        if rank == wanted:
            return [node]
        node = node.expect("left" if wanted < rank else "right")
    return None


def backwards(_: Instance, members: Iterator[Any]) -> Iterator[Any]:
    yield from reversed(list(members))


def _sort_key(key: JavaValue) -> Any:
    """Return what sorts as a String or an integral box does in Java; None for any other key."""
    if not isinstance(key, JavaObject):
        return None
    if key.java_class.name == "java.lang.String":
        return string_text(key).encode("utf-16-be", "surrogatepass")
    return key.expect("value") if key.java_class.name in INTEGRAL else None


def _tree_entries(this: Instance) -> Entries:
    nodes = in_order(this.reference("root"), JavaObject.reference)
    return ((node.expect("key"), node.expect("value")) for node in nodes)


def _skip_list_entries(this: Instance) -> Entries:
    head = this.reference("head")
    for node in islice(linked(head.expect("node") if head else None, "next"), 1, None):
        key, value = node.expect("key"), node.expect("val" if node.has_field("val") else "value")
        if key is not None and value is not None:
            yield key, value


ENTRIES = {TREE_MAP: counted_in("size", _tree_entries), SKIP_LIST_MAP: Layout(_skip_list_entries)}
