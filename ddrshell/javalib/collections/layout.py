"""What a reader of one collection class is given, and what it supplies."""

from collections.abc import Callable, Iterator
from enum import Flag, auto
from itertools import count, takewhile
from typing import Any, NamedTuple

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue, Slot
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

Items = Iterator[JavaValue]
Entries = Iterator[tuple[JavaValue, JavaValue]]
UTIL = "java.util."
CONCURRENT = "java.util.concurrent."
MAX_SIZE = (1 << 31) - 1
# To find a cycle, a walk remembers all of its first nodes. Beyond those, one in so many finds it a little later.
ALL_REMEMBERED = 1 << 20
REMEMBERED_STEP = 1024


class Instance(JavaObject):
    """An object seen as one of its superclasses, so that a subclass's field of the same name cannot mislead."""

    def __init__(self, obj: JavaObject, owner: JavaClass) -> None:
        super().__init__(obj.object_model, obj.address)
        self.object, self.java_class = obj, owner

    def static(self, name: str) -> JavaValue:
        return self.object_model.static(self.java_class, name)

    def count(self, name: str, limit: int = MAX_SIZE) -> int:
        """Return an int field, or the value of an AtomicInteger in it. One outside 0 to `limit` is damage."""
        value = self.expect(name)
        if isinstance(value, JavaObject):
            value = value.integer("value")
        return bounded(value if isinstance(value, int) else -1, limit, f"{self.java_class.name}.{name}", self.address)


def seen_as(obj: JavaObject, class_name: str) -> Instance:
    """Return the object with only the fields of the superclass that has this name."""
    owner = next((owner for owner in obj.java_class.lineage if owner.name == class_name), None)
    if owner is None:
        raise Damaged(f"the {obj.java_class.name} at {obj.address:#x} is not a {class_name}", obj.address)
    return Instance(obj, owner)


class Hashing(NamedTuple):
    """How a map finds a key in its array `table`, whose bins are chains of nodes with `key` and `next`."""

    value_field: str  # of a node
    spread: Callable[[int], int]  # from a key's hash code to the one that picks its bin
    nodes: Callable[[JavaObject, int], Iterator[JavaObject]]  # of the bin for such a code in a table


class Storage(NamedTuple):
    """The array that a collection replaces with a larger one as it grows."""

    array: str  # the field
    slots_per_member: float = 1  # at which it grows
    is_power_of_two: bool = False
    has_bins: bool = False  # Each slot has the members whose hashes lead there.
    load: str | None = None  # the field that counts what takes up room, where that may be more than the members


def hash_table(array: str = "table", is_power_of_two: bool = True) -> Storage:
    """Return the storage of a table of bins that has the usual load factor, 0.75."""
    return Storage(array, 4 / 3, is_power_of_two, has_bins=True)


class Trait(Flag):
    NONE = 0
    NEVER_EMPTY = auto()
    COMPUTED = auto()  # It stores no members of its own. A few bytes may stand for billions, as in a range.
    PRIMITIVES = auto()  # Its keys or its items may be no objects.
    CONS = auto()  # It has one item, and the rest are in the list that `pieces` names.


class Layout(NamedTuple):
    """How a class stores members of its own. Either function returns None if it cannot tell."""

    members: Callable[[Instance], Iterator[Any] | None]
    size: Callable[[Instance], int | None] | None = None  # None: it keeps no count, so its members are counted
    lags: bool = False  # Its count is updated after its links, so the two may differ in an intact dump.
    array: str | None = None  # the field whose array has item N at index N
    count_path: str | None = None  # the fields that lead to its exact size
    hashing: Hashing | None = None
    storage: Storage | None = None
    ends: tuple[str, str] | None = None  # of a ring in its storage: the fields with its first index, and the next free
    pieces: str | None = None  # the fields with the smaller collections that it is made of, or with arrays of those
    traits: Trait = Trait.NONE


class View(NamedTuple):
    """How a class shows the members of another collection."""

    link: str  # the field that holds the other
    # Given this object and the other's members, it returns the members, or None if it cannot tell. None: the same.
    members: Callable[[Instance, Iterator[Any]], Iterator[Any] | None] | None = None
    size: Callable[[Instance], int | None] | None = None  # None: as many as the other has
    owns: bool = False  # The other is only its storage, as a HashSet's map is.
    of_map: bool | None = None  # whether the other is a map, if that is not as it is for this one


def counter(name: str) -> Callable[[Instance], int]:
    """Return a reader of the count in this field."""
    return lambda this: this.count(name)


def counted_in(field: str, members: Callable[[Instance], Iterator[Any] | None], **more: Any) -> Layout:
    """Return the layout of a collection that keeps its exact size in an int field. `more` has other fields of it."""
    return Layout(members, counter(field), count_path=field, **more)


def in_fields(*names: str) -> Layout:
    """Return the layout of a collection that has a field for each item."""
    return Layout(lambda this: map(this.expect, names), lambda this: len(names), traits=Trait.NEVER_EMPTY)


def pairs_in_fields(*names: str) -> Layout:
    """Return the layout of a map that has a field for each key, and after it one for its value."""
    return Layout(
        lambda this: in_pairs(map(this.expect, names)), lambda this: len(names) // 2, traits=Trait.NEVER_EMPTY
    )


def in_pairs(cells: Items) -> Entries:
    """Return the entries of a run of cells in which each key is followed by its value."""
    return zip(cells, cells, strict=False)


def in_order(root: JavaObject | None, child: Callable[[JavaObject, str], JavaObject | None]) -> Iterator[JavaObject]:
    """Yield the nodes of a binary tree. `child` is given a node, and "left" or "right". A cycle is damage."""
    above: list[JavaObject] = []
    seen: set[int] = set()
    node = root
    while node or above:
        while node:
            if node.address in seen:
                raise Damaged(f"the tree at {root!r} loops back to {node.address:#x}", node.address)
            seen.add(node.address)
            above.append(node)
            node = child(node, "left")
        node = above.pop()
        yield node
        node = child(node, "right")


def linked(first: JavaValue, link: str) -> Iterator[JavaObject]:
    """Yield the nodes of a linked list, up to a null link. A cycle is damage."""
    return (node for node, _ in linked_values(first, link))


def linked_values(first: JavaValue, link: str, *names: str) -> Iterator[tuple[JavaObject, list[JavaValue]]]:
    """Yield each node of a linked list with these of its fields. Lists are long, so each class is looked at once."""
    if not isinstance(first, JavaObject):
        return
    objects, address = first.object_model, first.address
    seen: set[int] = set()
    node_class = None
    for position in count():
        if address in seen:
            raise Damaged(f"the list at {first.address:#x} loops back to {address:#x}", address)
        if position < ALL_REMEMBERED or not position % REMEMBERED_STEP:
            seen.add(address)
        node = JavaObject(objects, address)
        if node.java_class is not node_class:
            node_class, slots = node.java_class, map(node.field_slot, (link, *names))
            (link_offset, link_type), *fields = [(slot.address - address, slot.signature) for slot in slots]
        yield node, [objects.read(Slot(address + offset, signature)) for offset, signature in fields]
        address = objects.reference_at(Slot(address + link_offset, link_type))
        if not address:
            return


def linked_until(first: JavaObject, link: str) -> Iterator[JavaObject]:
    """Yield the cells of a list that ends in an object of another class, and never in a null link."""
    for cell in linked(first, link):
        yield cell
        if cell.required(link).java_class is not first.java_class:
            return


def after_header(this: Instance, link: str) -> Iterator[JavaObject]:
    """Yield the nodes of a ring through a node that holds nothing, as linked collections were up to JDK 6 or 7."""
    header = this.required("header")
    return takewhile(lambda node: node != header, linked(header.expect(link), link))


def array_prefix(array: str, size: str) -> Layout:
    """Return the layout of a collection whose items are the first elements of an array."""

    def items(this: Instance) -> Items:
        elements = this.required(array)
        return elements.elements(0, this.count(size, elements.array_length))

    return Layout(items, counter(size), array=array, count_path=size, storage=Storage(array))


def whole_array(array: str) -> Layout:
    """Return the layout of a collection whose items are all the elements of an array."""
    return Layout(
        lambda this: this.required(array).elements(),
        lambda this: this.required(array).array_length,
        array=array,
        count_path=f"{array}.length",
    )


def array_ring(array: str, head: str, tail: str) -> Layout:
    """Return the layout of a circular buffer that knows both of its ends."""

    def size(this: Instance) -> int:
        length = this.required(array).array_length
        return (this.count(tail, length) - this.count(head, length)) % max(length, 1)

    return Layout(
        lambda this: ring(this.required(array), this.count(head), size(this)),
        size,
        ends=(head, tail),
        storage=Storage(array),
    )


def ring(elements: JavaObject, start: int, length: int) -> Items:
    """Yield the items of a circular buffer."""
    yield from elements.elements(start, start + length)
    yield from elements.elements(0, start + length - elements.array_length)


def set_bits(*words: JavaValue) -> Iterator[int]:
    """Yield the positions of the ones in longs, or in arrays of them, from the lowest bit of the first."""
    longs = (each for word in words for each in (word if isinstance(word, JavaObject) else [word]))
    for number, word in enumerate(longs):
        left = word % (1 << 64) if isinstance(word, int) else 0
        while left:
            yield 64 * number + (left & -left).bit_length() - 1
            left &= left - 1


def striped_sum(base: int, cells: JavaObject | None) -> int:
    """Return the value of a counter that is spread over cells, as a LongAdder is."""
    return base + sum(cell.integer("value") for cell in cells or () if isinstance(cell, JavaObject))


EMPTY = Layout(lambda this: iter(()), lambda this: 0)
