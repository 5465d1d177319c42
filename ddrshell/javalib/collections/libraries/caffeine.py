"""Caffeine's caches, as the maps that they keep. An entry that has expired is there until the cache removes it.

Source: the classes named here, and References.java, in com/github/benmanes/caffeine/cache, Caffeine 2.6 to 3.2.
"""

from ddrshell.javalib.collections.layout import Entries, Instance
from ddrshell.javalib.collections.libraries.variants import Classes, wrapping
from ddrshell.javalib.library_names import library_name
from ddrshell.model.objects import JavaObject, JavaValue

PACKAGE = "com.github.benmanes.caffeine.cache."


def _strong(value: JavaValue) -> JavaValue:
    """Return a key or a value itself, if the cache has only a weak or a soft reference to it."""
    if isinstance(value, JavaObject) and (library_name(value.class_name) or "").startswith(f"{PACKAGE}References$"):
        return value.expect("referent")
    return value


def _node_entries(_: Instance, nodes: Entries) -> Entries:
    pairs = ((_strong(key), _strong(node.expect("value"))) for key, node in nodes if isinstance(node, JavaObject))
    return ((key, value) for key, value in pairs if key is not None and value is not None)


ITEMS: Classes = {}
ENTRIES: Classes = {
    f"{PACKAGE}BoundedLocalCache": wrapping("data", _node_entries),
    f"{PACKAGE}UnboundedLocalCache": wrapping("data"),
    **{
        f"{PACKAGE}{bound}LocalCache${bound}Local{kind}Cache": wrapping("cache")
        for bound in ("Bounded", "Unbounded")
        for kind in ("Manual", "Async", "AsyncLoading")
    },
}
