"""Lists very many virtual threads as arrays. It must agree with `virtual.py`, which takes over if it raises Damaged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ddrshell.javalib.collections.concurrent_hash_map import keys_in_bulk
from ddrshell.javalib.strings import string_text
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def members(vm: "HotSpot", mapping: JavaObject, wanted: JavaClass) -> tuple[list[int], list[int]]:
    """The keys of a ConcurrentHashMap that are of this class, and those of them that have opened scopes."""
    many = vm.many
    keys = keys_in_bulk(many, mapping)
    threads = next((keys[positions] for java_class, positions in many.by_class(keys) if java_class is wanted), keys[:0])
    return threads.tolist(), threads[many.fields(threads, "headStackableScopes")[0] != 0].tolist()


def descriptions(vm: "HotSpot", addresses: Sequence[int]) -> tuple[list[int], list[int], list[str]]:
    """Their ids, the numbers of their states, and their names."""
    ids, states, names = vm.many.fields(np.array(addresses, np.int64), "tid", "state", "name").tolist()
    texts = {name: string_text(JavaObject(vm.objects, name)) if name else "" for name in set(names)}
    return ids, states, [texts[name] for name in names]
