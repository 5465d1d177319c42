"""The VM's containers: pools of equal elements, and the hash tables that keep their nodes in them.

Source: OMR's util/pool/pool.c and util/hashtable/hashtable.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator

from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

MAX_PUDDLE_ELEMENTS = 1 << 22
MAX_BUCKETS = 1 << 26
BITS = 32


def wide_relative(holder: Struct, field: str) -> int:
    distance = holder[field]
    return holder.address_of(field) + distance if distance else 0


def marked_in(pool: Struct, puddle: Struct) -> tuple[int, list[int]]:
    """Return where a puddle's elements start, and the offsets of those that are in use."""
    types, size = pool.types, pool["elementSize"]
    capacity = bounded(pool["elementsPerPuddle"], MAX_PUDDLE_ELEMENTS, "the capacity of the pool", pool.address)
    # A bitmap after the header marks the free elements, from the top bit.
    free = types.memory.array("I", puddle.address + types.size("J9PoolPuddle"), -(-capacity // BITS))
    used = [index * size for index in range(capacity) if not (free[index // BITS] >> (BITS - 1 - index % BITS)) & 1]
    return puddle.address_of("firstElementAddress") + puddle["firstElementAddress"], used


def require_count(puddle: Struct, marked: int) -> None:
    # A thread may have been between marking an element and counting it.
    if abs(marked - (counted := puddle["usedElements"])) > 1:
        message = f"the puddle at {puddle.address:#x} counts {counted:,} elements but marks {marked:,}"
        raise Damaged(message, puddle.address)


def _puddles(pool: Struct) -> Iterator[tuple[int, list[int]]]:
    types = pool.types
    first = wide_relative(types.view("J9PoolPuddleList", wide_relative(pool, "puddleList")), "nextPuddle")
    for address in chain(first, lambda puddle: wide_relative(types.view("J9PoolPuddle", puddle), "nextPuddle")):
        puddle = types.view("J9PoolPuddle", address)
        start, offsets = marked_in(pool, puddle)
        require_count(puddle, len(offsets))
        yield start, offsets


def pool_elements(pool: Struct, as_type: str, offset: int = 0) -> Iterator[Struct]:
    """Yield the structure at an offset in each element that is in use."""
    return (pool.types.view(as_type, start + at + offset) for start, used in _puddles(pool) for at in used)


def pool_words(pool: Struct, offset: int = 0) -> Iterator[int]:
    """Yield the word at this offset in each element, with one read for a puddle."""
    for start, offsets in _puddles(pool):
        if offsets:
            data = pool.types.memory.read(start + offset, offsets[-1] + WORD)
            word = pool.types.memory.order.layout("Q")
            yield from (word.unpack_from(data, element)[0] for element in offsets)


def hash_table_entries(table: Struct, as_type: str) -> Iterator[Struct]:
    """Yield the entries of a table of chained nodes. A long chain becomes a tree, whose nodes start with links."""
    yield from pool_elements(table.follow("listNodePool"), as_type)
    if tree_nodes := table.follow("treeNodePool"):
        yield from pool_elements(tree_nodes, as_type, table.types.size("J9AVLTreeNode"))


def hash_table_words(table: Struct) -> Iterator[int]:
    """Yield the first word of each entry. A table with no nodes keeps its one-word entries in the buckets."""
    if not (nodes := table.follow("listNodePool")):
        size = bounded(table["tableSize"], MAX_BUCKETS, "the size of the hash table", table.address)
        yield from filter(None, table.types.memory.words(table["nodes"], size))
        return
    yield from pool_words(nodes)
    if tree_nodes := table.follow("treeNodePool"):
        yield from pool_words(tree_nodes, table.types.size("J9AVLTreeNode"))
