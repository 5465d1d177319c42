"""Guava's immutable collections, multimaps, multisets and caches.

Source: the classes named here, in com/google/common/collect and cache, Guava 16 to 33.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from ddrshell.javalib.collections import items_of
from ddrshell.javalib.collections.layout import (
    MAX_SIZE,
    Entries,
    Instance,
    Items,
    Layout,
    Trait,
    View,
    array_prefix,
    counted_in,
    counter,
    in_fields,
    linked,
    pairs_in_fields,
    whole_array,
)
from ddrshell.javalib.collections.libraries.variants import EMPTY, Classes, having, made, wrapping
from ddrshell.javalib.collections.sorted_maps import backwards
from ddrshell.javalib.library_names import optional_object
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing import problems
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

COLLECT = "com.google.common.collect."
CACHE = "com.google.common.cache."


def _objects(owner: JavaObject, values: Iterable[JavaValue]) -> Iterator[JavaObject]:
    """Yield values of which an intact collection has none that is null."""
    for value in values:
        if not isinstance(value, JavaObject):
            raise Damaged(f"a part of {owner!r} is null", owner.address)
        yield value


def _pairs(this: Instance, entries: Iterable[JavaValue]) -> Entries:
    return ((entry.expect("key"), entry.expect("value")) for entry in _objects(this.object, entries))


def _array_part(this: Instance) -> Items:
    return this.required("array").elements(this.count("offset"), this.count("offset") + this.count("size"))


def _sub_list(this: Instance, items: Items) -> Items:
    return islice(items, this.count("offset"), this.count("offset") + this.count("length"))


def _sorted_entries(this: Instance) -> Entries | None:
    keys, values = items_of(this.required("keySet")), items_of(this.required("valueList"))
    return None if keys is None or values is None else zip(keys, values, strict=False)


def _multimap_entries(this: Instance, groups: Entries) -> Entries | None:
    """Return an entry for each value of each key, or None if the collections of values have no reader."""

    def entries(key: JavaValue, group: JavaValue) -> Entries | None:
        values = items_of(group) if isinstance(group, JavaObject) else None
        return None if values is None else zip(repeat(key), values)

    def rest() -> Entries:
        for key, group in groups:
            if (more := entries(key, group)) is None:
                raise Damaged(f"{group!r} cannot be the values of a key in {this.object!r}", this.address)
            yield from more

    first = next(groups, None)
    start = entries(*first) if first else iter(())
    return None if start is None else chain(start, rest())


def _linked_multimap_entries(this: Instance, _: Entries) -> Entries:
    """Return the entries in the order in which they were put, which a ring through a header keeps."""
    ring = linked(this.required("multimapHeaderEntry"), "successorInMultimap")
    return _pairs(this, islice(ring, 1, 1 + this.count("totalSize")))


def _value_set_items(this: Instance) -> Items:
    entries = islice(linked(this.expect("firstEntry"), "successorInValueSet"), this.count("size"))
    return (entry.expect("value") for entry in entries)


def _multiset_items(this: Instance, counts: Entries) -> Items:
    for item, count in counts:
        yield from repeat(item, next(_objects(this.object, [count])).integer("value"))


def _immutable_multiset_items(this: Instance) -> Items:
    for entry in _objects(this.object, this.required("entries")):
        yield from repeat(entry.expect("element"), entry.integer("count"))


def _segments(this: Instance) -> Iterator[JavaObject]:
    return _objects(this.object, this.required("segments"))


def _cached_value(entry: JavaObject) -> JavaObject | None:
    """Return an entry's value, or None if it was collected. One that is being loaded has its old value, if any."""
    if entry.has_field("value"):
        return entry.reference("value")
    holder = entry.reference("valueReference")
    if holder and holder.has_field("oldValue"):
        holder = holder.reference("oldValue")
    return optional_object(holder, "referent") if holder else None


def _chained(head: JavaValue) -> Iterator[JavaObject]:
    """Yield the entries of a bin. In newer releases the last has no `next`, other than that of a Reference."""
    if not isinstance(head, JavaObject):
        return

    def following(address: int) -> int:
        entry = JavaObject(head.object_model, address)
        field = entry.java_class.instance_field("next")
        link = entry.reference("next") if field and not field.declared_in.name.startswith("java.") else None
        return link.address if link else 0

    yield from (JavaObject(head.object_model, address) for address in problems.chain(head.address, following))


def _segment_entries(this: Instance) -> Entries:
    for segment in _segments(this):
        for head in segment.required("table").required("array"):
            for entry in _chained(head):
                key = optional_object(entry, "key|referent")
                if key and entry.class_name.endswith("DummyValueEntry"):  # An interner has only keys.
                    yield key, None
                elif key and (value := _cached_value(entry)):
                    yield key, value


def _segments_size(this: Instance) -> int | None:
    """Return the sum of the segments' counts, or None if those may include entries that were collected."""
    for name in ("keyStrength", "valueStrength"):
        strength = optional_object(this, name)
        if strength is None or string_text(strength.required("name")) != "STRONG":
            return None
    return bounded(sum(each.integer("count") for each in _segments(this)), MAX_SIZE, "the size", this.address)


ENTRY_ARRAY = Layout(
    lambda this: _pairs(this, this.required("entries")),
    lambda this: this.required("entries").array_length,
    count_path="entries.length",
)
SEGMENTS = having("segments", Layout(_segment_entries, _segments_size, lags=True))
SORTED_MAP = having("keySet valueList", Layout(_sorted_entries))
MULTIMAP = View("map", _multimap_entries, counter("totalSize"), owns=True)
ITEMS: Classes = {
    **{f"{COLLECT}EmptyImmutable{kind}": EMPTY for kind in ("Set", "SortedSet")},
    f"{COLLECT}RegularImmutableList": having("array offset size", counted_in("size", _array_part))
    + made("array size", array_prefix)
    + made("array", whole_array),
    f"{COLLECT}RegularImmutableSet": made("elements size", array_prefix) + made("elements", whole_array),
    f"{COLLECT}SingletonImmutableList": made("element", in_fields),
    f"{COLLECT}SingletonImmutableSet": made("element", in_fields),
    f"{COLLECT}RegularImmutableSortedSet": wrapping("elements"),
    f"{COLLECT}JdkBackedImmutableSet": wrapping("delegateList"),
    f"{COLLECT}RegularImmutableAsList": wrapping("delegateList", owns=False),
    f"{COLLECT}ImmutableEnumSet": wrapping("delegate"),
    f"{COLLECT}ImmutableList$SubList": having("this$0 offset length", View("this$0", _sub_list, counter("length"))),
    f"{COLLECT}ImmutableList$ReverseImmutableList": wrapping("forwardList", backwards, owns=False),
    f"{COLLECT}LinkedHashMultimap$ValueSet": having("firstEntry size", counted_in("size", _value_set_items)),
    f"{COLLECT}EvictingQueue": wrapping("delegate"),
    f"{COLLECT}AbstractMapBasedMultiset": having(
        "backingMap size", View("backingMap", _multiset_items, counter("size"), of_map=True)
    ),
    f"{COLLECT}ConcurrentHashMultiset": wrapping("countMap", _multiset_items, lambda _: None, owns=False, of_map=True),
    f"{COLLECT}RegularImmutableMultiset": having(
        "entries size", counted_in("size", _immutable_multiset_items, traits=Trait.COMPUTED)
    ),
}
ENTRIES: Classes = {
    f"{COLLECT}RegularImmutableMap": having("entries", ENTRY_ARRAY),
    f"{COLLECT}RegularImmutableBiMap": having("entries", ENTRY_ARRAY),
    f"{COLLECT}JdkBackedImmutableMap": wrapping("entries", _pairs, of_map=False),
    f"{COLLECT}SingletonImmutableBiMap": made("singleKey singleValue", pairs_in_fields),
    f"{COLLECT}ImmutableSortedMap": SORTED_MAP,
    f"{COLLECT}RegularImmutableSortedMap": SORTED_MAP,
    **{f"{COLLECT}EmptyImmutable{kind}": EMPTY for kind in ("BiMap", "SortedMap")},
    f"{COLLECT}ImmutableEnumMap": wrapping("delegate"),
    f"{COLLECT}AbstractBiMap": wrapping("delegate"),
    f"{COLLECT}HashBiMap": having(
        "firstInKeyInsertionOrder size",
        counted_in(
            "size",
            lambda this: _pairs(this, linked(this.expect("firstInKeyInsertionOrder"), "nextInKeyInsertionOrder")),
        ),
    ),
    f"{COLLECT}AbstractMapBasedMultimap": having("map totalSize", MULTIMAP),
    f"{COLLECT}LinkedHashMultimap": having("multimapHeaderEntry", MULTIMAP._replace(members=_linked_multimap_entries))
    + having("map totalSize", MULTIMAP),
    f"{COLLECT}LinkedListMultimap": having(
        "head size", counted_in("size", lambda this: _pairs(this, linked(this.expect("head"), "next")))
    ),
    f"{COLLECT}ImmutableMultimap": having("map size", View("map", _multimap_entries, counter("size"), owns=True)),
    f"{COLLECT}MapMakerInternalMap": SEGMENTS,
    f"{CACHE}LocalCache": SEGMENTS,
    f"{CACHE}LocalCache$LocalManualCache": wrapping("localCache"),
}
