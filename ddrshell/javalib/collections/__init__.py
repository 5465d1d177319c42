"""The members and the sizes of collections, read from their fields.

None always means unknown: the object is no collection, or one that no module here can read. It never means empty.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from ddrshell.javalib.collections import concurrent_hash_map, hash_maps, libraries, lists, queues, sorted_maps, views
from ddrshell.javalib.collections.layout import MAX_SIZE, UTIL, Entries, Instance, Items, Layout, View
from ddrshell.javalib.collections.layout import linked as linked
from ddrshell.javalib.library_names import library_name
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import Damaged

MAX_WRAPPERS = 32
MAX_LAG = 10_000  # Each thread that is changing a concurrent collection may have yet to update its count.
ITEMS: Mapping[str, Layout | View] = {**lists.ITEMS, **queues.ITEMS, **views.ITEMS}
ENTRIES: Mapping[str, Layout | View] = {
    **hash_maps.ENTRIES,
    **concurrent_hash_map.ENTRIES,
    **sorted_maps.ENTRIES,
    **views.ENTRIES,
}
READERS = {**ITEMS, **ENTRIES}
# The classes that have just the members of the collection in this field.
WRAPPERS = {
    name: view.link
    for name, view in READERS.items()
    if isinstance(view, View) and view.members is None and name != f"{UTIL}Properties"
}
LAYOUTS = {name: layout for name, layout in READERS.items() if isinstance(layout, Layout)}
BACKING_ARRAYS = ("table", "elementData", "queue", "elements", "items", "array", "a")  # Their lengths are capacities.
# An HPROF file has no interfaces, so there the usual superclasses must do.
QUEUE_TYPES = {f"{UTIL}Queue", f"{UTIL}AbstractQueue", *queues.ITEMS}
COLLECTION_TYPES = {f"{UTIL}{name}" for name in ("Collection", "Map", "AbstractCollection", "AbstractMap")}
COLLECTION_TYPES |= {f"scala.collection.Abstract{name}" for name in ("Iterable", "Traversable")}


def items_of(collection: JavaObject) -> Items | None:
    """Return the items in iteration order, except that sets from Set.of have none. Return None if they are unknown."""
    known = standard_class(collection.java_class)
    return _members(collection) if known and not _is_map(known) else None


def entries_of(mapping: JavaObject) -> Entries | None:
    """Return a map's keys with their values, or None if they are unknown."""
    known = standard_class(mapping.java_class)
    return _members(mapping) if known and _is_map(known) else None


def size_of(obj: JavaObject) -> int | None:
    """Return the length of an array, or what `size()` would give; None if unknown. It may have to count members."""
    if (size := stated_size(obj)) is not None:
        return size
    for this, reader in _layers(obj):  # An entry set has as many members as its map, though they are not stored.
        if (members := _members(this.object)) is not None:
            return sum(1 for _ in members)
        if isinstance(reader, View) and reader.size:
            break
    return None


def stated_size(obj: JavaObject) -> int | None:
    """Return the size if it is known without reading the members. A concurrent collection's may lag by a few."""
    if obj.java_class.is_array:
        return obj.array_length
    return next((reader.size(this) for this, reader in _layers(obj) if reader.size), None)


def size_may_lag(obj: JavaObject) -> bool:
    """Return whether the stated size may differ from the number of members in an intact dump."""
    return any(isinstance(reader, Layout) and reader.lags for _, reader in _layers(obj))


def item_at(collection: JavaObject, position: int) -> Iterator[JavaValue]:
    """Yield the item at a position, if there is one. A list that lies in an array is not read up to there."""
    if not 0 <= position <= MAX_SIZE:
        return iter(())
    layers = _layers(unwrapped(collection))
    if len(layers) == 1:
        this, layout = layers[0]
        if isinstance(layout, Layout) and layout.array and layout.size:
            return this.required(layout.array).elements(position, min(position + 1, layout.size(this) or 0))
    return islice(items_of(collection) or (), position, position + 1)


def unwrapped(obj: JavaObject) -> JavaObject:
    """Return the collection or the map behind any views that only guard it."""
    return next((this.object for this, reader in _layers(obj) if isinstance(reader, Layout) or reader.members), obj)


def standard_class(java_class: JavaClass) -> JavaClass | None:
    """Return the nearest of the class and its superclasses that has a reader."""
    for owner in java_class.lineage:
        reader = reader_of(owner)
        if isinstance(reader, Layout) or (reader and _link_field(owner, reader)):
            return owner
        if libraries.is_listed(owner):  # It has other fields in this release, so its superclass's would mislead.
            break
    return None


def reader_of(java_class: JavaClass) -> Layout | View | None:
    """Return how this very class is read, leaving its superclasses aside."""
    return READERS.get(java_class.name) or libraries.reader_of(java_class) or queues.framework_layout(java_class)


def layout_of(java_class: JavaClass) -> Layout | None:
    """Return how objects of a class store their members, or None if they are views or have no reader."""
    known = standard_class(java_class)
    reader = reader_of(known) if known else None
    return reader if isinstance(reader, Layout) else None


def storage_link(known: JavaClass) -> str | None:
    """Return the field with the collection that stores just this class's members, as a HashSet's map does."""
    view = reader_of(known)
    if isinstance(view, View) and (view.members is None or (view.owns and view.members is views.keys)):
        return _link_field(known, view)
    return None


def is_set_of_keys(known: JavaClass) -> bool:
    """Return whether its items are the keys of a map."""
    view = reader_of(known)
    return isinstance(view, View) and view.owns and view.members is views.keys


def is_view(java_class: JavaClass) -> bool:
    """Return whether it shows a collection that is there for its own sake, as a map's values or a sub-list do."""
    known = standard_class(java_class)
    reader = reader_of(known) if known else None
    return isinstance(reader, View) and not reader.owns


def is_queue(java_class: JavaClass) -> bool:
    """Return whether it is a queue. A LinkedList is one by its type, but seldom by its use."""
    names = {each.name for each in java_class.supertypes()}
    if names.isdisjoint(QUEUE_TYPES):
        return any(map(queues.framework_layout, java_class.lineage))
    return f"{UTIL}LinkedList" not in names


def is_collection(java_class: JavaClass) -> bool:
    """Return whether it is a collection or a map, whether or not its members can be read."""
    return any(each.name in COLLECTION_TYPES or reader_of(each) for each in java_class.supertypes())


def may_store_elsewhere(java_class: JavaClass) -> bool:
    """Return whether it is a program's subclass of a known collection that has fields for members of its own."""
    known = standard_class(java_class)
    if known is None or known is java_class:
        return False
    subclasses = java_class.lineage[: java_class.lineage.index(known)]
    added = [owner for owner in subclasses if not owner.name.startswith("java.")]
    if libraries.is_listed(known):  # Its reader knows the library's own subclasses.
        added = [owner for owner in added if not library_name(owner.name)]
    if not any(field.is_reference and not field.is_static for owner in added for field in owner.declared_fields):
        return False
    return not java_class.has(Service.DECLARATIONS) or any(
        method.name == "size" and method.signature == "()I" for owner in added for method in owner.methods
    )


def _is_map(known: JavaClass) -> bool:
    return known.name in ENTRIES or libraries.is_map(known)


def _link_field(java_class: JavaClass, view: View) -> str | None:
    return next(filter(java_class.instance_field, view.link.split()), None)


def _layers(obj: JavaObject, trusting: bool = False) -> list[tuple[Instance, Layout | View]]:
    """Return the views from the outside in, and last what stores the members; nothing if any of them is unknown."""
    layers: list[tuple[Instance, Layout | View]] = []
    shows_a_map = False  # of the last view
    for _ in range(MAX_WRAPPERS):
        known = standard_class(obj.java_class)
        reader = reader_of(known) if known else None
        if not (known and reader) or (not trusting and _stores_elsewhere(obj, known)):
            return []
        this = Instance(obj, known)
        if layers and _is_map(known) != shows_a_map:
            raise Damaged(f"{layers[-1][0].object!r} cannot be a view of {obj!r}", obj.address)
        layers.append((this, reader))
        if isinstance(reader, Layout):
            return layers
        shows_a_map = (_is_map(known) or reader.members in views.OF_MAPS) if reader.of_map is None else reader.of_map
        obj = this.required(_link_field(known, reader) or reader.link)
    raise Damaged(f"{obj!r} is wrapped more than {MAX_WRAPPERS} deep", obj.address)


def _members(obj: JavaObject, trusting: bool = False) -> Iterator[Any] | None:
    """Return the items or entries, or None. With `trusting`, a subclass's own fields cast no doubt on them."""
    layers, members = _layers(obj, trusting), None
    if len(layers) == 2 and layers[0][1].members is views.part:  # A part of an array is not read up to there.
        (part, _), (whole, layout) = layers
        if isinstance(layout, Layout) and layout.array:
            elements, start = whole.required(layout.array), part.count("offset")
            return elements.elements(start, start + part.count("size", elements.array_length - start))
    for this, reader in reversed(layers):
        if isinstance(reader, Layout):
            members = _checked_members(this, reader)
        elif reader.members and members is not None:
            members = reader.members(this, members)
    return members


def _checked_members(this: Instance, layout: Layout) -> Iterator[Any] | None:
    """Return the members. A link that became null looks like the end of a chain; only the count shows the loss."""

    def counted(members: Iterator[Any]) -> Iterator[Any]:
        linked_in = 0
        for member in members:
            linked_in += 1
            yield member
        size = layout.size(this) if layout.size else None
        if size is not None and linked_in < size - MAX_LAG * layout.lags:
            message = f"{this.object!r} counts {size:,} members, but only {linked_in:,} are linked in"
            raise Damaged(message, this.address)

    members = layout.members(this)
    return None if members is None else counted(members)


def _stores_elsewhere(obj: JavaObject, known: JavaClass) -> bool:
    """Return whether a subclass seems to keep members in fields of its own, so that the inherited ones mislead."""
    if not may_store_elsewhere(obj.java_class):
        return False
    added = (field for field in obj.java_class.instance_fields if field.declared_in not in known.lineage)
    held = [value for value in map(obj.expect, added) if isinstance(value, JavaObject) and value != obj]
    others = [value for value in held if is_collection(value.java_class) and not _is_empty(value)]
    if obj.java_class.has(Service.DECLARATIONS):  # It overrides size().
        return bool(others) or (bool(held) and _is_empty(obj))
    if is_queue(known) and any(is_queue(other.java_class) for other in others):
        return True
    return bool(others) and _is_empty(obj)


def _is_empty(obj: JavaObject) -> bool:
    """Return whether its inherited fields show that it is empty."""
    members = _members(obj, trusting=True)
    return members is not None and not any(True for _ in members)
