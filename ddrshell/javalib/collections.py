"""The contents of the class library's collections, read from their fields."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice, repeat, takewhile
from typing import TypeVar

from ddrshell.errors import Damaged
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.problems import bounded, chain

Items = Iterator[JavaValue]
Entries = Iterator[tuple[JavaValue, JavaValue]]
Result = TypeVar("Result")
MAX_WRAPPERS, MAX_WALKED = 32, 20_000
MAX_SIZE = (1 << 31) - 1
FORWARDING_HASH, TREE_BIN_HASH = -1, -2  # ConcurrentHashMap marks special bins by their hash.


class _As:
    """An object seen as one of its superclasses, so that a subclass's field of the same name cannot mislead."""

    def __init__(self, found: JavaObject, seen_as: JavaClass) -> None:
        self.object, self._class = found, seen_as

    def has(self, name: str) -> bool:
        return self._class.instance_field(name) is not None

    def field(self, name: str) -> JavaValue:
        return self.object.expect(self._class.instance_field(name) or name)

    def static(self, name: str) -> JavaValue:
        return self.object.object_model.static(self._class, name)

    def reference(self, name: str) -> JavaObject | None:
        value = self.field(name)
        return value if isinstance(value, JavaObject) else None

    def array(self, name: str) -> JavaObject:
        value = self.reference(name)
        if value is None:
            raise Damaged(f"{name} of {self.object!r} is null", self.object.address)
        return value

    def count(self, name: str, limit: int) -> int:
        value = self.field(name)
        return bounded(
            value if isinstance(value, int) else -1, limit, f"{self._class.name}.{name}", self.object.address
        )


def linked(first: JavaValue, link: str) -> Iterator[JavaObject]:
    if not isinstance(first, JavaObject):
        return
    objects = first.object_model
    for address in chain(first.address, lambda at: objects.reference_at(JavaObject(objects, at).field_slot(link))):
        yield JavaObject(objects, address)


def _first(this: _As, array: str, size: str) -> Items:
    elements = this.array(array)
    return elements.elements(0, this.count(size, elements.array_length))


def _ring(elements: JavaObject, start: int, count: int) -> Items:
    yield from elements.elements(start, start + count)
    yield from elements.elements(0, start + count - elements.array_length)


def _array_deque(this: _As) -> Items:
    elements = this.array("elements")
    head, tail = (this.count(end, elements.array_length) for end in ("head", "tail"))
    return _ring(elements, head, (tail - head) % max(elements.array_length, 1))


def _array_queue(this: _As) -> Items:
    items = this.array("items")
    return _ring(items, this.count("takeIndex", items.array_length), this.count("count", items.array_length))


def _linked_items(this: _As, first: str) -> Items:
    return (node.expect("item") for node in linked(this.field(first), "next"))


def _after_header(this: _As, link: str) -> Iterator[JavaObject]:
    """Up to JDK 6 or 7, a linked collection is a ring through a node that holds nothing."""
    header = this.array("header")
    return takewhile(lambda node: node != header, linked(header.expect(link), link))


def _in_linked_order(this: _As) -> Entries:
    nodes = _after_header(this, "after") if this.has("header") else linked(this.field("head"), "after")
    return ((node.expect("key"), node.expect("value")) for node in nodes)


def _present(items: Items) -> Items:
    return (item for item in items if item is not None)


def _concurrent_deque(this: _As) -> Items:
    """Its head is only near the first node."""
    *_, first = linked(this.array("head"), "prev")
    return _present(node.expect("item") for node in linked(first, "next"))


def _one_or_two(this: _As) -> Items:
    yield this.field("e0")
    # A missing second element is null in older releases, and a marker in newer ones.
    objects = this.object.object_model
    owners = (owner for owner in objects.classes.named("java.util.ImmutableCollections") if owner.static_field("EMPTY"))
    if (second := this.field("e1")) not in (None, *(objects.static(owner, "EMPTY") for owner in owners)):
        yield second


def _keys(this: _As, name: str) -> Items | None:
    entries = entries_of(this.array(name))
    return None if entries is None else (key for key, _ in entries)


def _values(this: _As, name: str) -> Items | None:
    entries = entries_of(this.array(name))
    return None if entries is None else (value for _, value in entries)


def _linked_view(read: Callable[[_As, str], Items | None]) -> Callable[[_As], Items | None]:
    return lambda this: None if this.has("reversed") and this.field("reversed") else read(this, "this$0")


def _sub_list(this: _As) -> Items:
    elements = this.array("root" if this.has("root") else "this$0").required("elementData")
    start = this.count("offset", elements.array_length)
    return elements.elements(start, start + this.count("size", elements.array_length - start))


def _enum_set(this: _As) -> Items:
    bits = this.field("elements")
    words = list(bits) if isinstance(bits, JavaObject) else [bits]
    for index, constant in enumerate(islice(this.array("universe"), 64 * len(words))):
        word = words[index // 64]
        if isinstance(word, int) and (word >> (index % 64)) & 1:
            yield constant


def _unmasked(this: _As, entries: Entries) -> Entries:
    """Some maps store a null key as an object of their own."""
    mask = this.static("NULL_KEY")
    return ((None if key == mask else key, value) for key, value in entries if key is not None)


def _weak_buckets(this: _As) -> Entries:
    for bucket in this.array("table"):
        # Reference has a field called next too, which the entry's own hides.
        yield from ((node.expect("referent"), node.expect("value")) for node in linked(bucket, "next"))


def _buckets(this: _As) -> Entries:
    for bucket in this.reference("table") or ():
        yield from ((node.expect("key"), node.expect("value")) for node in linked(bucket, "next"))


def _concurrent_bins(this: _As) -> Entries:
    """While the table grows, a moved bin's entries are in two bins of the next table."""
    if not this.has("table"):  # Up to JDK 7 it is several plain tables.
        for segment in this.array("segments"):
            yield from _buckets(_As(segment, segment.java_class)) if isinstance(segment, JavaObject) else ()
        return
    table = this.reference("table")
    for index, first in enumerate(table or ()):
        bins = [first]
        if table and isinstance(first, JavaObject) and first.expect("hash") == FORWARDING_HASH:
            larger = first.required("nextTable")
            bins = [larger[index], larger[index + table.array_length]]
        for head in bins:
            if isinstance(head, JavaObject) and head.expect("hash") == TREE_BIN_HASH:
                head = head.expect("first")
            nodes = (node for node in linked(head, "next") if node.integer("hash") >= 0)
            yield from ((node.expect("key"), node.expect("val")) for node in nodes)


def _tree(this: _As) -> Entries:
    above: list[JavaObject] = []
    seen: set[int] = set()
    node = this.reference("root")
    while node or above:
        while node:
            if node.address in seen:
                raise Damaged(f"the tree of {this.object!r} loops back to {node.address:#x}", node.address)
            seen.add(node.address)
            above.append(node)
            node = node.reference("left")
        node = above.pop()
        yield node.expect("key"), node.expect("value")
        node = node.reference("right")


def _skip_list(this: _As) -> Entries:
    head = this.reference("head")
    for node in islice(linked(head.expect("node") if head else None, "next"), 1, None):
        key, value = node.expect("key"), node.expect("val" if node.has_field("val") else "value")
        if key is not None and value is not None:
            yield key, value


def _alternating(this: _As) -> Entries:
    cells = this.array("table").elements()
    return ((key, value) for key, value in zip(cells, cells, strict=False) if key is not None)


def _enum_map(this: _As) -> Entries:
    pairs = zip(this.array("keyUniverse"), this.array("vals"), strict=False)
    for key, value in pairs:
        if isinstance(value, JavaObject):
            yield key, None if value.java_class.name == "java.util.EnumMap$1" else value


def _properties(this: _As) -> Entries | None:
    if not this.has("map"):
        return _buckets(this)
    mapping = this.array("map")
    return _concurrent_bins(_As(mapping, mapping.java_class))


# A string names the field that holds the real collection.
ITEMS: Mapping[str, str | Callable[[_As], Items | None]] = {
    "java.util.ArrayList": lambda this: _first(this, "elementData", "size"),
    "java.util.Vector": lambda this: _first(this, "elementData", "elementCount"),
    "java.util.PriorityQueue": lambda this: _first(this, "queue", "size"),
    "java.util.ArrayDeque": _array_deque,
    "java.util.LinkedList": lambda this: (
        (node.expect("element") for node in _after_header(this, "next"))
        if this.has("header")
        else _linked_items(this, "first")
    ),
    "java.util.HashSet": lambda this: _keys(this, "map"),
    "java.util.TreeSet": lambda this: _keys(this, "m"),
    "java.util.RegularEnumSet": _enum_set,
    "java.util.JumboEnumSet": _enum_set,
    "java.util.ArrayList$SubList": _sub_list,
    "java.util.HashMap$KeySet": lambda this: _keys(this, "this$0"),
    "java.util.HashMap$Values": lambda this: _values(this, "this$0"),
    "java.util.LinkedHashMap$LinkedKeySet": _linked_view(_keys),
    "java.util.LinkedHashMap$LinkedValues": _linked_view(_values),
    "java.util.TreeMap$KeySet": lambda this: _keys(this, "m"),
    "java.util.TreeMap$Values": lambda this: _values(this, "this$0"),
    "java.util.Collections$CopiesList": lambda this: repeat(this.field("element"), this.count("n", MAX_SIZE)),
    "java.util.Collections$CheckedCollection": "c",
    "java.util.Arrays$ArrayList": lambda this: this.array("a").elements(),
    "java.util.Collections$EmptyList": lambda this: iter(()),
    "java.util.Collections$EmptySet": lambda this: iter(()),
    "java.util.Collections$SingletonList": lambda this: iter([this.field("element")]),
    "java.util.Collections$SingletonSet": lambda this: iter([this.field("element")]),
    "java.util.Collections$SetFromMap": lambda this: _keys(this, "m"),
    "java.util.Collections$UnmodifiableCollection": "c",
    "java.util.Collections$SynchronizedCollection": "c",
    "java.util.ImmutableCollections$List12": _one_or_two,
    "java.util.ImmutableCollections$Set12": _one_or_two,
    "java.util.ImmutableCollections$ListN": lambda this: this.array("elements").elements(),
    "java.util.ImmutableCollections$SetN": lambda this: _present(this.array("elements").elements()),
    "java.util.concurrent.ArrayBlockingQueue": _array_queue,
    "java.util.concurrent.PriorityBlockingQueue": lambda this: _first(this, "queue", "size"),
    "java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue": lambda this: (
        items_of(this.array("dq")) if this.has("dq") else _first(this, "queue", "size")  # the first up to JDK 6
    ),
    "java.util.concurrent.DelayQueue": "q",
    "java.util.concurrent.LinkedBlockingQueue": lambda this: _present(_linked_items(this, "head")),
    "java.util.concurrent.LinkedBlockingDeque": lambda this: _linked_items(this, "first"),
    "java.util.concurrent.ConcurrentLinkedQueue": lambda this: _present(_linked_items(this, "head")),
    "java.util.concurrent.ConcurrentLinkedDeque": _concurrent_deque,
    "java.util.concurrent.ConcurrentHashMap$ValuesView": lambda this: _values(this, "map"),
    "java.util.concurrent.CopyOnWriteArrayList": lambda this: this.array("array").elements(),
    "java.util.concurrent.CopyOnWriteArraySet": "al",
    "java.util.concurrent.ConcurrentHashMap$KeySetView": lambda this: _keys(this, "map"),
    "java.util.concurrent.ConcurrentSkipListSet": lambda this: _keys(this, "m"),
}
ENTRIES: Mapping[str, str | Callable[[_As], Entries | None]] = {
    "java.util.HashMap": _buckets,
    "java.util.LinkedHashMap": _in_linked_order,
    "java.util.Hashtable": _buckets,
    "java.util.Properties": _properties,
    "java.util.TreeMap": _tree,
    "java.util.EnumMap": _enum_map,
    "java.util.IdentityHashMap": lambda this: _unmasked(this, _alternating(this)),
    "java.util.WeakHashMap": lambda this: _unmasked(this, _weak_buckets(this)),
    "java.util.Collections$CheckedMap": "m",
    "java.util.Collections$EmptyMap": lambda this: iter(()),
    "java.util.Collections$SingletonMap": lambda this: iter([(this.field("k"), this.field("v"))]),
    "java.util.Collections$UnmodifiableMap": "m",
    "java.util.Collections$SynchronizedMap": "m",
    "java.util.ImmutableCollections$Map1": lambda this: iter([(this.field("k0"), this.field("v0"))]),
    "java.util.ImmutableCollections$MapN": _alternating,
    "java.util.concurrent.ConcurrentHashMap": _concurrent_bins,
    "java.util.concurrent.ConcurrentSkipListMap": _skip_list,
}

WRAPPERS = {name: link for name, link in {**ITEMS, **ENTRIES}.items() if isinstance(link, str)}
BACKING_ARRAYS: Mapping[str, Callable[[_As], JavaObject]] = {
    **dict.fromkeys(("java.util.ArrayList", "java.util.Vector"), lambda this: this.array("elementData")),
    "java.util.Arrays$ArrayList": lambda this: this.array("a"),
}
# Not the concurrent collections: their counts lag behind their links.
SIZES: Mapping[str, str | Callable[[_As], int | None]] = {
    **WRAPPERS,
    **dict.fromkeys(
        (f"java.util.{name}" for name in ("ArrayList", "LinkedList", "PriorityQueue", "HashMap", "TreeMap")),
        lambda this: this.count("size", MAX_SIZE),
    ),
    "java.util.Vector": lambda this: this.count("elementCount", MAX_SIZE),
    "java.util.Hashtable": lambda this: this.count("count", MAX_SIZE),
    "java.util.HashSet": "map",
    "java.util.TreeSet": "m",
    "java.util.Arrays$ArrayList": lambda this: this.array("a").array_length,
    "java.util.Collections$CopiesList": lambda this: this.count("n", MAX_SIZE),
    "java.util.Properties": lambda this: None if this.has("map") else this.count("count", MAX_SIZE),
}


def items_of(collection: JavaObject) -> Items | None:
    """In iteration order, except that sets from Set.of have none. None unless it is a standard collection."""
    return _counted(_read(collection, ITEMS), collection)


def entries_of(mapping: JavaObject) -> Entries | None:
    """None unless it is a standard map."""
    return _counted(_read(mapping, ENTRIES), mapping)


def item_at(collection: JavaObject, position: int) -> Iterator[JavaValue]:
    """Nothing if it has no such item. A list that lies in an array is not read up to there."""
    found, size = unwrapped(collection), size_of(collection)
    if size is not None and (array := _read(found, BACKING_ARRAYS)):
        return array.elements(position, min(position + 1, size))
    return islice(items_of(collection) or (), position, position + 1)


def unwrapped(found: JavaObject) -> JavaObject:
    """The collection or the map behind any views that only guard it."""
    for _ in range(MAX_WRAPPERS):
        known = next((owner for owner in found.java_class.lineage if owner.name in WRAPPERS), None)
        if known is None:
            break
        found = _As(found, known).array(WRAPPERS[known.name])
    return found


def size_of(found: JavaObject) -> int | None:
    """What an array or a standard collection itself says that it holds; None if it keeps no exact count."""
    return found.array_length if found.java_class.is_array else _read(found, SIZES)


def queue_length(queue: JavaObject) -> int:
    """A queue's own count, which may lag by an item. One that keeps none is walked, as far as MAX_WALKED."""
    for name in ("count", "size", "_size"):
        if queue.has_field(name):
            count = queue.expect(name)
            length = count.integer("value") if isinstance(count, JavaObject) else queue.integer(name)
            return bounded(length, MAX_SIZE, "the length of the queue", queue.address)
    return sum(1 for _ in islice(items_of(queue) or (), MAX_WALKED))


def _counted(members: Iterator[Result] | None, owner: JavaObject) -> Iterator[Result] | None:
    """A link that became null looks like the end of a chain. Only the count shows that members are lost."""

    def checked(members: Iterator[Result]) -> Iterator[Result]:
        found = 0
        for member in members:
            found += 1
            yield member
        if (size := size_of(owner)) is not None and found < size:
            raise Damaged(f"{owner!r} counts {size:,} members, but only {found:,} are linked in", owner.address)

    return None if members is None else checked(members)


def _read(found: JavaObject, readers: Mapping[str, str | Callable[[_As], Result | None]]) -> Result | None:
    for _ in range(MAX_WRAPPERS):
        known = next((owner for owner in found.java_class.lineage if owner.name in readers), None)
        if known is None:
            return None
        reader = readers[known.name]
        if not isinstance(reader, str):
            return reader(_As(found, known))
        found = _As(found, known).array(reader)
    raise Damaged(f"{found!r} is wrapped more than {MAX_WRAPPERS} deep", found.address)
