"""Maps that are hash tables or arrays, other than ConcurrentHashMap.

Source: the classes named here, in java/util, and java/lang/ThreadLocal.java, JDK 6 to 25.
"""

from collections.abc import Iterator

from ddrshell.javalib.collections.layout import (
    EMPTY,
    MAX_SIZE,
    UTIL,
    Entries,
    Hashing,
    Instance,
    Layout,
    Storage,
    after_header,
    counted_in,
    hash_table,
    in_pairs,
    linked,
    linked_values,
    pairs_in_fields,
)
from ddrshell.model.objects import JavaObject, JavaValue


def chained_entries(table: JavaObject | None, key_field: str = "key") -> Entries:
    """Yield the entries of a table of linked buckets."""
    for bucket in table or ():
        yield from ((key, value) for _, (key, value) in linked_values(bucket, "next", key_field, "value"))


def _bucket_for(table: JavaObject, code: int) -> Iterator[JavaObject]:
    """Yield the nodes among which a key with this spread hash code would be."""
    return linked(table[code % table.array_length], "next")


def thread_local_entries(mapping: JavaValue) -> Entries:
    """Yield the entries of a ThreadLocalMap. One whose ThreadLocal was collected has no key, but keeps its value."""
    if isinstance(mapping, JavaObject):
        entries = (entry for entry in mapping.required("table") if isinstance(entry, JavaObject))
        yield from ((entry.expect("referent"), entry.expect("value")) for entry in entries)


def thread_local_entry(mapping: JavaValue, local: JavaObject) -> JavaObject | None:
    """Return a ThreadLocalMap's entry for a ThreadLocal, or None. It probes from the hash code to the next gap."""
    table = mapping.reference("table") if isinstance(mapping, JavaObject) else None
    start = local.field_of("java.lang.ThreadLocal", "threadLocalHashCode")
    if table is None or not isinstance(start, int):
        return None
    for step in range(table.array_length):
        entry = table[(start + step) % table.array_length]
        if not isinstance(entry, JavaObject):
            break
        if entry.expect("referent") == local:
            return entry
    return None


def _bucket_entries(this: Instance) -> Entries:
    return chained_entries(this.reference("table"))


def _in_linked_order(this: Instance) -> Entries:
    nodes = after_header(this, "after") if this.has_field("header") else linked(this.expect("head"), "after")
    return ((node.expect("key"), node.expect("value")) for node in nodes)


def _unmasked(this: Instance, entries: Entries) -> Entries:
    """Yield the entries of a map that stores a null key as an object of its own."""
    mask = this.static("NULL_KEY")
    return ((None if key == mask else key, value) for key, value in entries if key is not None)


def _alternating(this: Instance) -> Entries:
    """Return the entries of a table in which each key is followed by its value."""
    return ((key, value) for key, value in in_pairs(this.required("table").elements()) if key is not None)


def _enum_map_entries(this: Instance) -> Entries:
    for key, value in zip(this.required("keyUniverse"), this.required("vals"), strict=False):
        if isinstance(value, JavaObject):
            yield key, None if value.java_class.name == f"{UTIL}EnumMap$1" else value


HASH_MAP = Hashing("value", lambda code: code ^ (code >> 16), _bucket_for)
HASHTABLE = Hashing("value", lambda code: code & MAX_SIZE, _bucket_for)
ENTRIES = {
    f"{UTIL}HashMap": counted_in("size", _bucket_entries, hashing=HASH_MAP, storage=hash_table()),
    f"{UTIL}LinkedHashMap": counted_in("size", _in_linked_order, hashing=HASH_MAP, storage=hash_table()),
    f"{UTIL}Hashtable": counted_in(
        "count", _bucket_entries, hashing=HASHTABLE, storage=hash_table(is_power_of_two=False)
    ),
    f"{UTIL}EnumMap": counted_in("size", _enum_map_entries),
    f"{UTIL}IdentityHashMap": counted_in(
        "size", lambda this: _unmasked(this, _alternating(this)), storage=Storage("table", 3, is_power_of_two=True)
    ),
    # Its own count includes entries whose keys are gone.
    f"{UTIL}WeakHashMap": Layout(
        lambda this: _unmasked(this, chained_entries(this.required("table"), "referent")),
        storage=hash_table()._replace(load="size"),
    ),
    f"{UTIL}Collections$EmptyMap": EMPTY,
    f"{UTIL}Collections$SingletonMap": pairs_in_fields("k", "v"),
    f"{UTIL}ImmutableCollections$Map1": pairs_in_fields("k0", "v0"),
    f"{UTIL}ImmutableCollections$MapN": Layout(_alternating),
    f"{UTIL}stream.Collectors$Partition": Layout(
        lambda this: iter([(False, this.expect("forFalse")), (True, this.expect("forTrue"))])
    ),
    "java.lang.ThreadLocal$ThreadLocalMap": Layout(lambda this: thread_local_entries(this.object)),
}
