"""Clojure's persistent collections, and its sequences once they are realized.

Source: the classes named here, in clojure/lang, Clojure 1.11.
"""

from collections.abc import Callable, Iterable
from itertools import chain, islice

from ddrshell.javalib.collections.layout import (
    MAX_SIZE,
    Entries,
    Instance,
    Items,
    Layout,
    Trait,
    View,
    counted_in,
    in_fields,
    in_order,
    in_pairs,
    linked_values,
)
from ddrshell.javalib.collections.libraries.tries import (
    BITS,
    MAX_LEVELS,
    WIDTH,
    Contents,
    branch,
    indexed_items,
    trie_members,
)
from ddrshell.javalib.collections.libraries.variants import EMPTY, Classes, having, made, wrapping
from ddrshell.javalib.collections.views import keys
from ddrshell.javalib.library_names import optional_object
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.problems import bounded

PACKAGE = "clojure.lang."
Step = tuple[Iterable[JavaValue], JavaObject | None]  # the first items of a sequence, and the rest of it


def _vector_items(vector: JavaObject, start: int = 0) -> Items:
    """Return a vector's items from an index on. The last of them are in `tail`, and the others in a tree."""
    size = bounded(vector.integer("cnt"), MAX_SIZE, "the size of the vector", vector.address)
    shift = bounded(vector.integer("shift"), BITS * MAX_LEVELS, "the shift of the vector", vector.address)

    def leaf_for(index: int) -> JavaObject:
        if index // WIDTH == (size - 1) // WIDTH:
            return vector.required("tail")
        array = vector.required("root").required("array")
        for bits in range(shift, 0, -BITS):
            array = branch(array, (index >> bits) % WIDTH).required("array")
        return array

    return indexed_items(max(start, 0), size, leaf_for)


def _list_items(first: JavaObject) -> Items:
    """Return the items of a PersistentList. The last cell's rest is null or the empty list."""
    cells = islice(linked_values(first, "_rest", "_first"), max(first.integer("_count"), 0))
    return (item for _, (item,) in cells)


def _range_items(seq: JavaObject) -> range:
    return range(seq.integer("start"), seq.integer("end"), seq.integer("step") or 1)


def _chunk_step(seq: JavaObject) -> Step | None:
    chunk = seq.required("chunk")
    if chunk.class_name != f"{PACKAGE}ArrayChunk":
        return None
    return chunk.required("array").elements(chunk.integer("off"), chunk.integer("end")), seq.reference("_more")


STEPS: dict[str, Callable[[JavaObject], Step | None]] = {
    "Cons": lambda seq: ([seq.expect("_first")], seq.reference("_more")),
    "ChunkedCons": _chunk_step,
    "LazySeq": lambda seq: None if seq.reference("fn") else ((), seq.reference("sv") or seq.reference("s")),
    "PersistentList": lambda seq: (_list_items(seq), None),
    "PersistentList$EmptyList": lambda seq: ((), None),
    "PersistentVector": lambda seq: (_vector_items(seq), None),
    "PersistentVector$ChunkedSeq": lambda seq: (
        _vector_items(seq.required("vec"), seq.integer("i") + seq.integer("offset")),
        None,
    ),
    "ArraySeq": lambda seq: (seq.required("array").elements(seq.integer("i")), None),
}


def _sequence_items(seq: JavaObject | None) -> Items | None:
    """Return the items of a sequence, or None if a part of it is not yet realized, or is of an unknown kind."""
    parts: dict[JavaObject, Iterable[JavaValue]] = {}
    while seq:
        read = STEPS.get(seq.class_name.removeprefix(PACKAGE))
        if seq in parts or read is None or (step := read(seq)) is None:
            return None
        parts[seq], seq = step
    return chain.from_iterable(parts.values())


def _sequence(pieces: str | None = None, traits: Trait = Trait.NONE) -> Layout:
    return Layout(lambda this: _sequence_items(this.object), pieces=pieces, traits=traits)


def _range_size(this: Instance) -> int | None:
    numbers = _range_items(this)
    return None if numbers[MAX_SIZE:] else len(numbers)


def _queue_items(this: Instance) -> Items | None:
    front, rear = _sequence_items(this.reference("f")), this.reference("r")
    return None if front is None else chain(front, _vector_items(rear) if rear else ())


def _sub_vector_size(this: Instance) -> int:
    return this.count("end") - this.count("start", this.count("end"))


def _node_contents(node: JavaObject) -> Contents:
    """Return what a node of a hash map has. Where an array of pairs has no key, it has a child in place of a value."""
    array = node.required("array")
    if node.class_name.endswith("$ArrayNode"):
        return (), array
    used = node.integer("count") if node.has_field("count") else (node.integer("bitmap") & 0xFFFF_FFFF).bit_count()
    pairs = list(in_pairs(array.elements(0, 2 * used)))
    return [pair for pair in pairs if pair[0] is not None], [child for key, child in pairs if key is None]


def _hash_map_entries(this: Instance) -> Entries:
    if this.expect("hasNull"):
        yield None, this.expect("nullValue")
    yield from trie_members(this.expect("root"), _node_contents)


def _tree_entries(this: Instance) -> Entries:
    """Return a sorted map's entries. A node has no field for a value or for children that it lacks."""
    nodes = in_order(this.reference("tree"), optional_object)
    return ((node.expect("key"), optional_object(node, "val")) for node in nodes)


ARRAY_MAP = Layout(
    lambda this: in_pairs(this.required("array").elements()), lambda this: this.required("array").array_length // 2
)
RANGE = Layout(lambda this: iter(_range_items(this)), _range_size, traits=Trait.COMPUTED | Trait.PRIMITIVES)
TREE_ENTRY = Layout(
    lambda this: iter([this.expect("key"), optional_object(this.object, "val")]), lambda _: 2, traits=Trait.COMPUTED
)
SUB_VECTOR = View("v", lambda this, items: islice(items, this.count("start"), this.count("end")), _sub_vector_size)
ITEMS: Classes = {
    f"{PACKAGE}PersistentVector": having("cnt shift root tail", counted_in("cnt", _vector_items)),
    f"{PACKAGE}APersistentVector$SubVector": having("v start end", SUB_VECTOR),
    f"{PACKAGE}MapEntry": made("_key _val", in_fields),
    f"{PACKAGE}PersistentTreeMap$Node": having("key", TREE_ENTRY),
    f"{PACKAGE}PersistentList": having("_first _rest _count", counted_in("_count", _list_items, pieces="_rest")),
    f"{PACKAGE}PersistentList$EmptyList": EMPTY,
    f"{PACKAGE}PersistentQueue": having("cnt f r", counted_in("cnt", _queue_items)),
    f"{PACKAGE}APersistentSet": wrapping("impl", keys),
    f"{PACKAGE}Cons": having("_first _more", _sequence("_more", Trait.NEVER_EMPTY)),
    f"{PACKAGE}ChunkedCons": having("chunk _more", _sequence("_more", Trait.NEVER_EMPTY)),
    f"{PACKAGE}LazySeq": having("fn sv s", _sequence("s")),
    f"{PACKAGE}PersistentVector$ChunkedSeq": having("vec i offset", _sequence(traits=Trait.COMPUTED)),
    f"{PACKAGE}ArraySeq": having("array i", _sequence(traits=Trait.NEVER_EMPTY)),
    f"{PACKAGE}LongRange": having("start end step", RANGE),
}
ENTRIES: Classes = {
    f"{PACKAGE}PersistentArrayMap": having("array", ARRAY_MAP),
    f"{PACKAGE}PersistentHashMap": having("count root hasNull nullValue", counted_in("count", _hash_map_entries)),
    f"{PACKAGE}PersistentTreeMap": having("tree _count", counted_in("_count", _tree_entries)),
}
