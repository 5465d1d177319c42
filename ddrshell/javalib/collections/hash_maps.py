"""Maps that are hash tables or arrays, other than ConcurrentHashMap.

Source: the classes named here, in java/util, and java/lang/ThreadLocal.java, JDK 6 to 25.
"""

from collections.abc import Iterator

from ddrshell.javalib.collections.layout import (
    EMPTY,
    UTIL,
    Entries,
    Instance,
    Layout,
    after_header,
    counter,
    linked,
    linked_values,
)
from ddrshell.model.objects import JavaObject, JavaValue

THREAD_LOCAL_MAP = "java.lang.ThreadLocal$ThreadLocalMap"


def chained_entries(table: JavaObject | None, key_field: str = "key") -> Entries:
    """Yield the entries of a table of linked buckets."""
    for bucket in table or ():
        yield from ((key, value) for _, (key, value) in linked_values(bucket, "next", key_field, "value"))


def bucket_for(table: JavaObject, code: int) -> Iterator[JavaObject]:
    """Yield the nodes among which a key with this spread hash code would be."""
    return linked(table[code % table.array_length], "next")


def thread_local_entries(mapping: JavaValue) -> Entries:
    """Yield the entries of a ThreadLocalMap. One whose ThreadLocal was collected has no key, but keeps its value."""
    for entry in mapping.required("table") if isinstance(mapping, JavaObject) else ():
        if isinstance(entry, JavaObject):
            yield entry.expect("referent"), entry.expect("value")


def _buckets(this: Instance) -> Entries:
    return chained_entries(this.reference("table"))


def _in_linked_order(this: Instance) -> Entries:
    nodes = after_header(this, "after") if this.has("header") else linked(this.field("head"), "after")
    return ((node.expect("key"), node.expect("value")) for node in nodes)


def _unmasked(this: Instance, entries: Entries) -> Entries:
    """Yield the entries of a map that stores a null key as an object of its own."""
    mask = this.static("NULL_KEY")
    return ((None if key == mask else key, value) for key, value in entries if key is not None)


def _weak_entries(this: Instance) -> Entries:
    return _unmasked(this, chained_entries(this.required("table"), "referent"))


def _alternating(this: Instance) -> Entries:
    cells = this.required("table").elements()
    return ((key, value) for key, value in zip(cells, cells, strict=False) if key is not None)


def _enum_map(this: Instance) -> Entries:
    for key, value in zip(this.required("keyUniverse"), this.required("vals"), strict=False):
        if isinstance(value, JavaObject):
            yield key, None if value.java_class.name == f"{UTIL}EnumMap$1" else value


def _single(key: str, value: str) -> Layout:
    return Layout(lambda this: iter([(this.field(key), this.field(value))]), lambda this: 1)


ENTRIES = {
    f"{UTIL}HashMap": Layout(_buckets, counter("size")),
    f"{UTIL}LinkedHashMap": Layout(_in_linked_order, counter("size")),
    f"{UTIL}Hashtable": Layout(_buckets, counter("count")),
    f"{UTIL}EnumMap": Layout(_enum_map, counter("size")),
    f"{UTIL}IdentityHashMap": Layout(lambda this: _unmasked(this, _alternating(this)), counter("size")),
    f"{UTIL}WeakHashMap": Layout(_weak_entries),  # Its own count includes entries whose keys are gone.
    f"{UTIL}Collections$EmptyMap": EMPTY,
    f"{UTIL}Collections$SingletonMap": _single("k", "v"),
    f"{UTIL}ImmutableCollections$Map1": _single("k0", "v0"),
    f"{UTIL}ImmutableCollections$MapN": Layout(_alternating),
    f"{UTIL}stream.Collectors$Partition": Layout(
        lambda this: iter([(False, this.field("forFalse")), (True, this.field("forTrue"))])
    ),
    THREAD_LOCAL_MAP: Layout(lambda this: thread_local_entries(this.object)),
}
