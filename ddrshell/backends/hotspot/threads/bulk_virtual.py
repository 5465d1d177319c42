"""Lists very many virtual threads as arrays. It must agree with `virtual.py`, which takes over if this fails."""

from collections.abc import Sequence

import numpy as np

from ddrshell.javalib.collections.concurrent_hash_map import keys_in_bulk
from ddrshell.javalib.strings import string_text
from ddrshell.model.bulk import BulkReader
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects


def members(bulk: BulkReader, mapping: JavaObject, wanted: JavaClass) -> tuple[list[int], list[int]]:
    """Return the keys of a ConcurrentHashMap that are of this class, and those of them that have opened scopes."""
    keys = keys_in_bulk(bulk, mapping)
    threads = next((keys[positions] for java_class, positions in bulk.by_class(keys) if java_class is wanted), keys[:0])
    return threads.tolist(), threads[bulk.fields(threads, "headStackableScopes")[0] != 0].tolist()


def descriptions(
    objects: Objects, bulk: BulkReader, addresses: Sequence[int]
) -> tuple[list[int], list[int], list[str]]:
    """Return the ids, the numbers of the states, and the names of these virtual threads."""
    ids, states, names = bulk.fields(np.array(addresses, np.int64), "tid", "state", "name").tolist()
    texts = {name: string_text(JavaObject(objects, name)) if name else "" for name in set(names)}
    return ids, states, [texts[name] for name in names]
