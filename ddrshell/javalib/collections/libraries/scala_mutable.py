"""Scala's mutable and concurrent collections, and its wrappers of Java's.

Source: the classes named here, in scala/collection, Scala 2.11 to 2.13. Scala 3 uses the library of 2.13.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from ddrshell.javalib.collections.layout import (
    Entries,
    Instance,
    Items,
    Layout,
    Storage,
    Trait,
    array_prefix,
    array_ring,
    counted_in,
    hash_table,
    linked,
    whole_array,
)
from ddrshell.javalib.collections.libraries.scala_immutable import (
    PRIMITIVES,
    bit_set,
    list_items,
    list_map_entries,
    tree_members,
)
from ddrshell.javalib.collections.libraries.tries import Contents, trie_members
from ddrshell.javalib.collections.libraries.variants import UNREAD, Classes, having, made, of_primitives, wrapping
from ddrshell.javalib.library_names import field_name, field_value, tuple_item
from ddrshell.model.objects import JavaObject, JavaValue

MUTABLE = "scala.collection.mutable."
WRAPPERS = ("scala.collection.convert.Wrappers$", "scala.collection.convert.JavaCollectionWrappers$")
FREE_HASHES = (0, -(1 << 31))  # in an AnyRefMap: a slot that was never used, and one that was vacated
FREE_KEYS = (0, -(1 << 63))  # the same in a LongMap, which has the values of these two keys in fields


def _member(node: JavaObject, is_map: bool) -> Any:
    return (field_value(node, "key"), field_value(node, "value")) if is_map else field_value(node, "key")


def _chained(is_map: bool, table: str, size: str) -> Layout:
    def members(this: Instance) -> Iterator[Any]:
        for head in this.required(table):
            if isinstance(head, JavaObject):
                yield from (
                    _member(node, is_map) for node in linked(head, field_name(head.java_class, "next") or "next")
                )

    return counted_in(size, members, storage=hash_table(table))


def _in_linked_order(is_map: bool, table: str, size: str, first: str) -> Layout:
    def members(this: Instance) -> Iterator[Any]:
        return (_member(node, is_map) for node in linked(this.expect(first), "later"))

    return counted_in(size, members, storage=hash_table(table))


def _flat_set(table: str, size: str) -> Layout:
    """Return the layout of a HashSet up to 2.12, which has its items in its table, and grows when 45% full."""

    def unmasked(item: JavaValue) -> JavaValue:
        return None if isinstance(item, JavaObject) and item.class_name.endswith("$NullSentinel$") else item

    storage = Storage(table, 1 / 0.45, is_power_of_two=True)
    return counted_in(size, lambda this: map(unmasked, filter(None, this.required(table))), storage=storage)


def _any_ref_map(size: str, *arrays: str) -> Layout:
    def entries(this: Instance) -> Entries:
        slots = zip(*map(this.required, arrays), strict=False)
        return ((key, value) for code, key, value in slots if code not in FREE_HASHES)

    return counted_in(size, entries)


def _long_map(size: str, extras: str, at_zero: str, at_least: str, *arrays: str) -> Layout:
    def apart(this: Instance) -> list[tuple[JavaValue, JavaValue]]:
        fields = enumerate((at_zero, at_least))
        return [(FREE_KEYS[bit], this.expect(field)) for bit, field in fields if this.integer(extras) >> bit & 1]

    def entries(this: Instance) -> Entries:
        yield from apart(this)
        yield from (
            (key, value) for key, value in zip(*map(this.required, arrays), strict=False) if key not in FREE_KEYS
        )

    return Layout(entries, lambda this: this.count(size) + len(apart(this)), traits=Trait.PRIMITIVES)


def _list_buffer(first: str, size: str) -> Layout:
    return counted_in(size, lambda this: islice(list_items(this.required(first)), this.count(size)))


def _linked_list_items(this: Instance) -> Items:
    """Return the items of a MutableList, whose last cell has none and is linked to itself."""
    return (cell.expect("elem") for cell in islice(linked(this.expect("first0"), "next"), this.count("len")))


def _priority_queue(heap: str) -> Layout:
    """Return the layout of a PriorityQueue. Its buffer has nothing at index 0."""

    def buffer(this: Instance) -> Instance:
        return Instance(this.required(heap), this.required(heap).java_class)

    return Layout(
        lambda this: buffer(this).required("array").elements(1, buffer(this).count("size0")),
        lambda this: max(buffer(this).count("size0") - 1, 0),
    )


def _tree(is_map: bool, tree: str) -> Layout:
    return Layout(
        lambda this: tree_members(this.required(tree).reference("root"), is_map),
        lambda this: Instance(this.required(tree), this.required(tree).java_class).count("size"),
    )


def _trie_map_contents(node: JavaObject) -> Contents:
    """Return what a node of a TrieMap has. A root that is being replaced still has its old one."""
    if link := field_name(node.java_class, "mainnode|old"):
        return (), [node.expect(link)]
    if node.has_field("array"):
        return (), node.required("array")
    if node.has_field("listmap"):
        return list_map_entries(node.required("listmap")), ()
    if node.has_field("entries"):
        pairs = (pair for pair in list_items(node.required("entries")) if isinstance(pair, JavaObject))
        return ((tuple_item(pair, 1), tuple_item(pair, 2)) for pair in pairs), ()
    return [(node.expect("k"), node.expect("v"))], ()


def _wrappers(*names: str) -> Classes:
    return {outer + name: wrapping("underlying") for outer in WRAPPERS for name in names}


LINKED = "table contentSize|tableSize firstEntry"
ITEMS: Classes = {
    f"{MUTABLE}ArrayBuffer": made("array size0", array_prefix),
    f"{MUTABLE}ArrayDeque": made("array start end", array_ring),
    f"{MUTABLE}ArraySeq": made("array length", array_prefix),
    f"{MUTABLE}BitSet": made("elems", bit_set),
    f"{MUTABLE}ListBuffer": made("first|start len", _list_buffer),
    f"{MUTABLE}MutableList": having("first0 len", counted_in("len", _linked_list_items)),
    f"{MUTABLE}PriorityQueue": made("resarr", _priority_queue),
    f"{MUTABLE}HashSet": made("table contentSize", partial(_chained, False)) + made("table tableSize", _flat_set),
    f"{MUTABLE}LinkedHashSet": made(LINKED, partial(_in_linked_order, False)),
    f"{MUTABLE}TreeSet": made("tree", partial(_tree, False)),
    **{f"{MUTABLE}TreeSet$TreeSet{kind}": UNREAD for kind in ("View", "Projection")},
    **{f"{MUTABLE}{outer}$ofRef": made("array", whole_array) for outer in ("WrappedArray", "ArraySeq")},
    **{
        f"{MUTABLE}{outer}$of{name}": made("array", of_primitives)
        for outer in ("WrappedArray", "ArraySeq")
        for name in PRIMITIVES
    },
    **_wrappers("JListWrapper", "JSetWrapper", "SeqWrapper", "SetWrapper", "MutableBufferWrapper"),
}
ENTRIES: Classes = {
    f"{MUTABLE}HashMap": made("table contentSize|tableSize", partial(_chained, True)),
    f"{MUTABLE}LinkedHashMap": made(LINKED, partial(_in_linked_order, True)),
    f"{MUTABLE}AnyRefMap": made("_size _hashes _keys _values", _any_ref_map),
    f"{MUTABLE}LongMap": made("_size extraKeys zeroValue minValue _keys _values", _long_map),
    f"{MUTABLE}TreeMap": made("tree", partial(_tree, True)),
    **{f"{MUTABLE}TreeMap$TreeMap{kind}": UNREAD for kind in ("View", "Projection")},
    f"{MUTABLE}Map$WithDefault": wrapping("underlying"),
    "scala.collection.concurrent.TrieMap": having(
        "root", Layout(lambda this: trie_members(this.expect("root"), _trie_map_contents))
    ),
    **_wrappers("JMapWrapper", "JConcurrentMapWrapper", "MapWrapper"),
}
