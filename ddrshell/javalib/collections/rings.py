"""Finds a ring among a map's nodes, which a race between its writers leaves, and which no lookup gets out of.

Source: HashMap.java, WeakHashMap.java and TreeMap.java in java/util, JDK 6 to 25.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from ddrshell.model.objects import JavaObject

MAX_NODES = 20_000  # that one search visits, so that its time does not grow with the heap
MAX_STARTS = 8  # objects from which a field is followed
MAPS = {"java.util.HashMap": "table", "java.util.WeakHashMap": "table", "java.util.TreeMap": "root"}
NODES = ("java.util.HashMap$", "java.util.LinkedHashMap$", "java.util.WeakHashMap$Entry", "java.util.TreeMap$Entry")
DIRECTIONS = (("next",), ("left", "right"), ("parent",))  # Along each, an intact map's links come to an end.


def ring_among(objects: Iterable[JavaObject]) -> JavaObject | None:
    """Return a node of a ring that these maps, nodes or iterators lead to, or None if the search finds none."""
    objects = list(objects)
    starts = [each for each in objects if each.class_name.startswith(NODES)]
    in_maps = islice((node for each in objects for node in _first_nodes(each)), MAX_NODES)
    return _any_ring(starts) or _any_ring(list(in_maps))


def ring_along(starts: list[JavaObject], field: str) -> JavaObject | None:
    """Return a node of a ring that one field makes. A Throwable that is its own cause has none."""
    for start in starts[:MAX_STARTS]:
        node = _ring([start], (field,))
        if node and not (field == "cause" and node.field(field) == node):
            return node
    return None


def _any_ring(starts: list[JavaObject]) -> JavaObject | None:
    return next(filter(None, (_ring(starts, fields) for fields in DIRECTIONS)), None)


def _first_nodes(instance: JavaObject) -> Iterator[JavaObject]:
    for name, field in MAPS.items():
        first = None if instance.java_class.is_array else instance.field_of(name, field)
        if isinstance(first, JavaObject):
            cells = islice(first, MAX_NODES) if first.java_class.is_array else [first]
            yield from (node for node in cells if isinstance(node, JavaObject))


def _ring(starts: list[JavaObject], fields: tuple[str, ...]) -> JavaObject | None:
    """Search depth first for a node that leads back to itself."""
    on_path, done = set[JavaObject](), set[JavaObject]()
    pending = [(node, False) for node in reversed(starts)]
    while pending and len(done) + len(on_path) < MAX_NODES:
        node, is_left = pending.pop()
        if is_left:
            on_path.remove(node)
            done.add(node)
        elif node in on_path:
            return node
        elif node not in done:
            on_path.add(node)
            links = (node.field(field) for field in fields if node.has_field(field))
            pending += [(node, True), *((link, False) for link in links if isinstance(link, JavaObject))]
    return None
