"""Walks of the wide, shallow trees that persistent collections are made of."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ddrshell.javalib.collections.layout import Items
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.errors import Damaged

BITS = 5  # of an index or a hash, that each level takes
WIDTH = 1 << BITS
MAX_LEVELS = 7
Contents = tuple[Iterable[Any], Iterable[JavaValue]]  # of a node: its own members, and its children


def trie_members(root: JavaValue, contents: Callable[[JavaObject], Contents]) -> Iterator[Any]:
    """Yield the members of a hash trie, each node's own before its children's. A node that is met twice is damage."""
    pending, seen = [root], set[int]()
    while pending:
        if isinstance(node := pending.pop(), JavaObject):
            if node.address in seen:
                raise Damaged(f"the trie at {root!r} leads to {node.address:#x} twice", node.address)
            seen.add(node.address)
            members, children = contents(node)
            yield from members
            pending += reversed(list(children))


def branch(array: JavaObject, place: int) -> JavaObject:
    """Return the element of a vector's inner array, which an intact vector has."""
    child = next(array.elements(place), None)
    if not isinstance(child, JavaObject):
        raise Damaged(f"{array!r}, a part of a vector, has nothing at index {place}", array.address)
    return child


def indexed_items(start: int, stop: int, leaf_for: Callable[[int], JavaObject]) -> Items:
    """Yield the items of a vector between two indexes, given the array of WIDTH items that has an index."""
    while start < stop:
        first = start % WIDTH
        length = min(WIDTH - first, stop - start)
        leaf = leaf_for(start)
        if leaf.array_length < first + length:
            raise Damaged(f"{leaf!r}, a part of a vector, is too short", leaf.address)
        yield from leaf.elements(first, first + length)
        start += length
