"""Scala's immutable collections.

Source: the classes named here, in scala/collection/immutable, Scala 2.11 to 2.13. Scala 3 uses the library of 2.13.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ddrshell.javalib.collections.layout import (
    MAX_SIZE,
    Entries,
    Instance,
    Items,
    Layout,
    Trait,
    counted_in,
    counter,
    in_fields,
    in_order,
    in_pairs,
    linked_until,
    pairs_in_fields,
    set_bits,
    whole_array,
)
from ddrshell.javalib.collections.libraries.tries import (
    BITS,
    WIDTH,
    Contents,
    branch,
    indexed_items,
    trie_members,
)
from ddrshell.javalib.collections.libraries.variants import EMPTY, Classes, having, made, of_primitives, wrapping
from ddrshell.javalib.library_names import field_name, field_value, optional_object, tuple_item
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

PACKAGE = "scala.collection.immutable."
PRIMITIVES = ("Boolean", "Byte", "Char", "Short", "Int", "Long", "Float", "Double")
DIMENSIONS = range(2, 7)  # of the arrays in a vector of 2.13
U32 = 0xFFFF_FFFF


def _cells(first: JavaObject, link: str) -> Iterator[JavaObject]:
    """Return the cells of a list, which ends in an object that has no such link."""
    name = field_name(first.java_class, link)
    return linked_until(first, name) if name else iter(())


def list_items(first: JavaObject) -> Items:
    return (cell.expect("head") for cell in _cells(first, "next|tl"))


def _queue_items(this: Instance) -> Items:
    yield from list_items(this.required("out"))
    yield from reversed(list(list_items(this.required("in"))))


def list_map_entries(newest: JavaObject) -> Entries:
    for node in reversed(list(_cells(newest, "_init|$outer"))):
        yield node.expect("key"), field_value(node, "value")


def _list_set_items(newest: JavaObject) -> Items:
    """Yield a ListSet's items. 2.11, whose field is `head`, starts at the newest."""
    items = [field_value(node, "elem|head") for node in _cells(newest, "$outer")]
    yield from items if newest.has_field("head") else reversed(items)


def _lazy_items(first: JavaObject, head: str, tail: str, is_end: Callable[[JavaObject], bool]) -> Items | None:
    """Return the items of a Stream or a LazyList, or None if some are not yet computed, or if it has no end."""
    cells: dict[JavaObject, None] = {}
    cell: JavaObject | None = first
    while cell is None or not is_end(cell):
        if cell is None or cell in cells or cell.java_class is not first.java_class:
            return None
        cells[cell] = None
        cell = cell.reference(tail)
    return (each.expect(head) for each in cells)


def _stream(head: str, tail: str) -> Layout:
    return Layout(
        lambda this: _lazy_items(this.object, head, tail, lambda cell: cell.class_name == f"{PACKAGE}Stream$Empty$"),
        pieces=tail,
        traits=Trait.NEVER_EMPTY,
    )


def _lazy_list(head: str, tail: str) -> Layout:
    """Return the layout of a LazyList whose cells have their own heads. One that is not computed has a marker there."""

    def is_end(cell: JavaObject) -> bool:
        return cell.has_field(tail) and cell.expect(head) is None and cell.expect(tail) is None

    def items(this: Instance) -> Items | None:
        if (computed := _lazy_items(this.object, head, tail, is_end)) is None:
            return None
        heads = list(computed)
        is_marker = (isinstance(each, JavaObject) and each.class_name.endswith("$Uninitialized$") for each in heads)
        return None if any(is_marker) else iter(heads)

    return Layout(items, pieces=tail)


def _range(count: str, *_: str) -> Layout:
    def size(this: Instance) -> int | None:
        length = this.integer(count)
        return length if length >= 0 else None  # It has more items than an int can count.

    def items(this: Instance) -> Items | None:
        start, step, length = this.integer("start"), this.integer("step"), size(this)
        return None if length is None else (start + step * number for number in range(length))

    return Layout(items, size, traits=Trait.COMPUTED | Trait.PRIMITIVES)


def _old_vector_size(this: Instance) -> int:
    return this.count("endIndex") - this.count("startIndex", this.count("endIndex"))


def _old_vector_items(this: Instance) -> Items:
    """Return the items of a Vector up to 2.12. `displayN` is the array of level N on the way to the index `focus`."""

    def leaf_for(index: int) -> JavaObject:
        top = max((index ^ this.count("focus")).bit_length() - 1, 0) // BITS
        array = this.required(f"display{top}")
        for level in range(top, 0, -1):
            array = branch(array, (index >> (BITS * level)) % WIDTH)
        return array

    return indexed_items(this.count("startIndex"), this.count("endIndex"), leaf_for)


def _nested(array: JavaObject, dimensions: int) -> Items:
    """Yield the items in an array of arrays. Only the outermost may be empty, which bounds a walk that finds none."""
    if dimensions == 1:
        yield from array.elements()
        return
    for place in range(bounded(array.array_length, 2 * WIDTH, "the length of a vector's array", array.address)):
        if not (inner := branch(array, place)).array_length:
            raise Damaged(f"{inner!r}, a part of a vector, is empty", inner.address)
        yield from _nested(inner, dimensions - 1)


def _vector_items(vector: JavaObject) -> Items:
    """Yield the items of a Vector of 2.13: ever deeper prefixes, the data, and ever shallower suffixes."""
    parts = [("prefix", 1), *((kind, depth) for kind in ("prefix", "data") for depth in DIMENSIONS)]
    for kind, depth in [*parts, *(("suffix", depth) for depth in reversed((1, *DIMENSIONS)))]:
        if vector.has_field(f"{kind}{depth}"):
            yield from _nested(vector.required(f"{kind}{depth}"), depth)


def _pair(pair: JavaValue) -> tuple[JavaValue, JavaValue]:
    if not isinstance(pair, JavaObject):
        raise Damaged("a Scala map has a null in place of a pair")
    return tuple_item(pair, 1), tuple_item(pair, 2)


def _hash_trie(width: int) -> Layout:
    """Return the layout of a HashSet or a HashMap of 2.13, whose members take `width` slots each."""

    def contents(node: JavaObject) -> Contents:
        content = node.required("content")
        if not node.has_field("dataMap"):  # Its members have one hash.
            return _vector_items(content) if width == 1 else map(_pair, _vector_items(content)), ()
        members, children = ((node.integer(name) & U32).bit_count() for name in ("dataMap", "nodeMap"))
        bounded(members * width + children, content.array_length, "the number of slots in use", node.address)
        cells = content.elements(0, members * width)
        return cells if width == 1 else in_pairs(cells), list(content.elements(len(content) - children))[::-1]

    def size(this: Instance) -> int:
        root = this.required("rootNode")
        return Instance(root, root.java_class).count("size")

    return Layout(lambda this: trie_members(this.required("rootNode"), contents), size, count_path="rootNode.size")


def _old_trie_contents(node: JavaObject) -> Contents:
    """Return what a node of a HashSet or a HashMap has up to 2.12, where each node is itself a set or a map."""
    if children := optional_object(node, "elems|elems0"):
        return (), children
    if node.has_field("kvs"):
        return list_map_entries(node.required("kvs")), ()
    if node.has_field("ks"):
        return _list_set_items(node.required("ks")), ()
    return [(node.expect("key"), node.expect("value")) if node.has_field("value") else node.expect("key")], ()


def _old_trie_members(this: Instance) -> Iterator[Any]:
    return trie_members(this.object, _old_trie_contents)


def tree_members(root: JavaObject | None, is_map: bool) -> Iterator[Any]:
    for node in in_order(root, optional_object):
        yield (field_value(node, "key"), field_value(node, "value")) if is_map else field_value(node, "key")


def _tree(is_map: bool) -> Layout:
    def size(this: Instance) -> int | None:
        root = this.reference("tree")
        count = field_value(root, "count") if root else 0
        return count & MAX_SIZE if isinstance(count, int) else None  # Its sign is the node's colour.

    return Layout(lambda this: tree_members(this.reference("tree"), is_map), size)


def bit_set(*fields: str) -> Layout:
    return Layout(lambda this: set_bits(*map(this.expect, fields)), traits=Trait.COMPUTED | Trait.PRIMITIVES)


def _patricia_contents(node: JavaObject) -> Contents:
    """Return what a node of an IntMap or a LongMap has. Each node is itself a map."""
    if node.has_field("left"):
        return (), [node.required("left"), node.required("right")]
    return [(node.expect("key"), node.expect("value"))], ()


def _vector_map_entries(this: Instance, entries: Entries) -> Entries:
    """Yield a VectorMap's entries. Its inner map has each value in a pair, after its place in the order."""
    placed = []
    for key, pair in entries:
        place, value = _pair(pair)
        placed.append((place.integer("value") if isinstance(place, JavaObject) else 0, key, value))
    yield from ((key, value) for _, key, value in sorted(placed, key=lambda each: each[0]))


def _numbered(size: int, *names: str) -> str:
    return " ".join(f"{name}{number}" for number in range(1, size + 1) for name in names)


def _linked_cells(link: str, members: Callable[[JavaObject], Iterator[Any]]) -> Layout:
    return Layout(lambda this: members(this.object), pieces=link, traits=Trait.CONS | Trait.NEVER_EMPTY)


OLD_TRIE = made("elems|elems0 size0", lambda children, size: counted_in(size, _old_trie_members, pieces=children))
PATRICIA = Layout(
    lambda this: trie_members(this.object, _patricia_contents), traits=Trait.NEVER_EMPTY | Trait.PRIMITIVES
)
PATRICIA_NODES = {
    "Nil$": EMPTY,
    "Tip": having("key value", PATRICIA),
    "Bin": having("left right", PATRICIA._replace(pieces="left right")),
}
_ITEMS: Classes = {
    **dict.fromkeys(("Nil$", "Vector0$", "Stream$Empty$", "Set$EmptySet$"), EMPTY),
    **dict.fromkeys(("HashSet$EmptyHashSet$", "ListSet$EmptyListSet$"), EMPTY),
    "$colon$colon": made("next|tl", lambda tail: _linked_cells(tail, list_items)),
    "Queue": having("in out", Layout(_queue_items)),
    "Stream$Cons": made("hd|head tlVal", _stream),
    "LazyList": made("_head _tail", _lazy_list),
    "Range": made("numRangeElements start step", _range),
    "Vector": having("startIndex endIndex focus display0", Layout(_old_vector_items, _old_vector_size)),
    "Vector1": made("prefix1", whole_array),
    "BigVector": having("length0", Layout(lambda this: _vector_items(this.object), counter("length0"))),
    "ArraySeq$ofRef": made("unsafeArray", whole_array),
    **{f"ArraySeq$of{name}": made("unsafeArray", of_primitives) for name in PRIMITIVES},
    **{f"Set$Set{size}": made(_numbered(size, "elem"), in_fields) for size in range(1, 5)},
    "HashSet": having("rootNode", _hash_trie(1)),
    "HashSet$HashSet1": made("key", in_fields),
    "HashSet$HashSetCollision1": having("ks", Layout(_old_trie_members)),
    "HashSet$HashTrieSet": OLD_TRIE,
    "ListSet$Node": made("$outer", lambda link: _linked_cells(link, _list_set_items)),
    "TreeSet": having("tree", _tree(is_map=False)),
    "BitSet$BitSet1": made("elems", bit_set),
    "BitSet$BitSet2": made("elems0 elems1", bit_set),
    "BitSet$BitSetN": made("elems", bit_set),
}
_ENTRIES: Classes = {
    **dict.fromkeys(("Map$EmptyMap$", "HashMap$EmptyHashMap$", "ListMap$EmptyListMap$"), EMPTY),
    **{f"Map$Map{size}": made(_numbered(size, "key", "value"), pairs_in_fields) for size in range(1, 5)},
    "Map$WithDefault": wrapping("underlying"),
    "HashMap": having("rootNode", _hash_trie(2)),
    "HashMap$HashMap1": made("key value", pairs_in_fields),
    "HashMap$HashMapCollision1": having("kvs", Layout(_old_trie_members)),
    "HashMap$HashTrieMap": OLD_TRIE,
    "ListMap$Node": made("_init|$outer", lambda link: _linked_cells(link, list_map_entries)),
    "TreeMap": having("tree", _tree(is_map=True)),
    **{f"{kind}Map${node}": variants for kind in ("Int", "Long") for node, variants in PATRICIA_NODES.items()},
    "SeqMap$EmptySeqMap$": EMPTY,
    **{f"SeqMap$SeqMap{size}": made(_numbered(size, "key", "value"), pairs_in_fields) for size in range(1, 5)},
    "VectorMap": wrapping("underlying", _vector_map_entries),
}
ITEMS = {PACKAGE + name: variants for name, variants in _ITEMS.items()}
ENTRIES = {PACKAGE + name: variants for name, variants in _ENTRIES.items()}
