"""Lists very many virtual threads as arrays. It must agree with `virtual.py`, which takes over if it raises Damaged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ddrshell.errors import Damaged
from ddrshell.javalib.strings import string_text
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

MAX_CHAIN = 64  # in one bin of a map


def members(vm: "HotSpot", mapping: JavaObject, wanted: JavaClass) -> tuple[list[int], list[int]]:
    """The keys of a ConcurrentHashMap that are of this class, and those of them that have opened scopes."""
    many, found = vm.many, [np.zeros(0, np.int64)]
    for table in filter(None, map(mapping.reference, ("table", "nextTable"))):
        nodes = many.elements(table)
        trees = many.having(nodes, "first")
        nodes[trees] = many.fields(nodes[trees], "first")[0]
        for _ in range(MAX_CHAIN):
            keys, nodes = many.fields(nodes[nodes != 0], "key", "next")
            found.append(keys[keys != 0])
        if nodes.any():
            raise Damaged(f"a bin of the map at {mapping.address:#x} is too long", mapping.address)
    keys = np.concatenate(found)
    threads = next((keys[positions] for java_class, positions in many.by_class(keys) if java_class is wanted), keys[:0])
    return threads.tolist(), threads[many.fields(threads, "headStackableScopes")[0] != 0].tolist()


def descriptions(vm: "HotSpot", addresses: Sequence[int]) -> tuple[list[int], list[int], list[str]]:
    """Their ids, the numbers of their states, and their names."""
    ids, states, names = vm.many.fields(np.array(addresses, np.int64), "tid", "state", "name").tolist()
    texts = {name: string_text(JavaObject(vm.objects, name)) if name else "" for name in set(names)}
    return ids, states, [texts[name] for name in names]
