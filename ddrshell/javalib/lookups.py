"""One member of a large collection, found as Java would find it, without reading the others.

Source: hashCode of String and the boxes, which the Java SE specification fixes; java/util/HashMap.java, Hashtable.java
and concurrent/ConcurrentHashMap.java, JDK 8 to 25. Check: the hashes that the map has stored.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ddrshell.javalib.collections import concurrent_hash_map, entries_of, unwrapped
from ddrshell.javalib.collections.hash_maps import bucket_for
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject, JavaValue

MAX_SCANNED = 20_000  # A map with no more entries than this is read through if its hashes lead to nothing.
MAX_TREE_DEPTH, SAMPLED_KEYS = 128, 100
U32, POSITIVE = 0xFFFF_FFFF, 0x7FFF_FFFF
TREE = "java.util.TreeMap"


class Lookup(NamedTuple):
    is_found: bool
    value: JavaValue = None
    is_certain: bool = True  # False if only texts and numbers were looked for, and not an enum of that name


class Hashing(NamedTuple):
    spread: Callable[[int], int]
    value_field: str
    nodes: Callable[[JavaObject, int], Iterator[JavaObject]] = bucket_for


HASHED = {
    "java.util.HashMap": Hashing(lambda code: code ^ (code >> 16), "value"),
    "java.util.Hashtable": Hashing(lambda code: code & POSITIVE, "value"),
    concurrent_hash_map.NAME: Hashing(
        lambda code: (code ^ (code >> 16)) & POSITIVE, "val", concurrent_hash_map.bin_for
    ),
}


def look_up(mapping: JavaObject, key: Any) -> Lookup | None:
    """`key` is as `simple_value` gives it. None unless it is a standard map."""
    entries = entries_of(mapping)
    if entries is None:
        return None
    quick = _directly(unwrapped(mapping), key) if isinstance(key, str | int) else None
    if quick and quick.is_found:
        return quick
    for number, (candidate, value) in enumerate(entries):
        if simple_value(candidate) == key:
            return Lookup(True, value)
        if quick and number >= MAX_SCANNED:
            return Lookup(False, is_certain=False)
    return Lookup(False)


def _directly(mapping: JavaObject, key: str | int) -> Lookup | None:
    """None where the map's own order cannot be followed."""
    owner = next((owner for owner in mapping.java_class.lineage if owner.name in (*HASHED, TREE)), None)
    if owner is None:
        return None
    if owner.name == TREE:
        return None if mapping.field_of(TREE, "comparator") else _descend(mapping.field_of(TREE, "root"), key)
    table, hashing = mapping.field_of(owner.name, "table"), HASHED[owner.name]
    if not isinstance(table, JavaObject) or not table.array_length:
        return None
    if node := _node_with(table, hashing, key):
        return Lookup(True, node.expect(hashing.value_field))
    # A miss counts only if this way finds a key that the map is known to have.
    keys = (simple_value(known) for known, _ in islice(entries_of(mapping) or (), SAMPLED_KEYS))
    sample = [known for known in keys if type(known) in (str, int)]
    return Lookup(False) if sample and all(_node_with(table, hashing, known) for known in sample) else None


def _node_with(table: JavaObject, hashing: Hashing, key: str | int) -> JavaObject | None:
    for code in map(hashing.spread, _hash_codes(key)):
        for node in hashing.nodes(table, code):
            if simple_value(node.expect("key")) == key:
                return node
    return None


def _hash_codes(key: str | int) -> set[int]:
    """A number may be in any box."""
    if isinstance(key, bool):
        return {1231 if key else 1237}
    if isinstance(key, int):
        return {key & U32, (key ^ (key >> 32)) & U32}
    code = 0
    for unit in _units(key):
        code = (31 * code + unit) & U32
    return {code}


def _units(text: str) -> list[int]:
    data = text.encode("utf-16-be", "surrogatepass")
    return [(high << 8) | low for high, low in zip(data[::2], data[1::2], strict=True)]


def _descend(node: JavaValue, key: str | int) -> Lookup | None:
    wanted: Any = _units(key) if isinstance(key, str) else key
    for _ in range(MAX_TREE_DEPTH):
        if not isinstance(node, JavaObject):
            return Lookup(False)
        here = simple_value(node.expect("key"))
        if type(here) is not type(key):
            return None
        if here == key:
            return Lookup(True, node.expect("value"))
        node = node.expect("left" if wanted < (_units(here) if isinstance(here, str) else here) else "right")
    return None
