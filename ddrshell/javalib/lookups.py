"""One member of a large collection, found as Java would find it, without reading the others.

Source: hashCode of String and the boxes, which the Java SE specification fixes. Check: the map's own keys are found.
"""

from itertools import islice
from typing import Any, NamedTuple

from ddrshell.javalib.collections import LAYOUTS, entries_of, standard_class, unwrapped
from ddrshell.javalib.collections.layout import Hashing, Instance
from ddrshell.javalib.collections.sorted_maps import TREE_MAP, tree_entries_for
from ddrshell.javalib.strings import string_hash
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject, JavaValue

MAX_SCANNED = 20_000  # A map with no more entries than this is read through if its hashes lead to nothing.
SAMPLED_KEYS = 100  # that are looked up to confirm how the map hashes
U32 = 0xFFFF_FFFF


class Lookup(NamedTuple):
    is_found: bool
    value: JavaValue = None
    is_certain: bool = True  # False if only texts and numbers were looked for, and not an enum of that name


def look_up(mapping: JavaObject, key: Any) -> Lookup | None:
    """Return a map's value for a key, which is as `simple_value` gives it. Return None unless it is a standard map."""
    if (entries := entries_of(mapping)) is None:
        return None
    quick = _look_up_directly(unwrapped(mapping), key) if isinstance(key, str | int) else None
    if quick and quick.is_found:
        return quick
    for number, (candidate, value) in enumerate(entries):
        if simple_value(candidate) == key:
            return Lookup(True, value)
        if quick and number >= MAX_SCANNED:
            return Lookup(False, is_certain=False)
    return Lookup(False)


def _look_up_directly(mapping: JavaObject, key: str | int) -> Lookup | None:
    """Look a key up by the map's own hashing or order. Return None where that cannot be followed."""
    known = standard_class(mapping.java_class)
    if known is None or known.name not in LAYOUTS:
        return None
    if known.name == TREE_MAP and (nodes := tree_entries_for(mapping, key)) is not None:
        return Lookup(True, nodes[0].expect("value")) if nodes else Lookup(False)
    hashing, this = LAYOUTS[known.name].hashing, Instance(mapping, known)
    table = this.reference("table") if hashing and this.has_field("table") else None
    if not (hashing and table and table.array_length):
        return None
    if node := _node_with(table, hashing, key):
        return Lookup(True, node.expect(hashing.value_field))
    # A miss counts only if this way finds a key that the map is known to have.
    keys = (simple_value(stored) for stored, _ in islice(entries_of(mapping) or (), SAMPLED_KEYS))
    sample = [stored for stored in keys if type(stored) in (str, int)]
    return Lookup(False) if sample and all(_node_with(table, hashing, stored) for stored in sample) else None


def _node_with(table: JavaObject, hashing: Hashing, key: str | int) -> JavaObject | None:
    nodes = (node for code in _hash_codes(key) for node in hashing.nodes(table, hashing.spread(code)))
    return next((node for node in nodes if simple_value(node.expect("key")) == key), None)


def _hash_codes(key: str | int) -> set[int]:
    """Return the hash codes that the key may have in Java. A number may be in any box."""
    if isinstance(key, bool):
        return {1231 if key else 1237}
    if isinstance(key, int):
        return {key & U32, (key ^ (key >> 32)) & U32}
    return {string_hash(key)}
