"""The VM's containers: pools of equal elements, and the hash tables that keep their nodes in them."""

from collections.abc import Iterator

from ddrshell.errors import Damaged
from ddrshell.layout.table import Struct
from ddrshell.problems import bounded, chain

MAX_PUDDLE_ELEMENTS = 1 << 22
BITS = 32


def _wide_relative(holder: Struct, field: str) -> int:
    distance = holder[field]
    return holder.address_of(field) + distance if distance else 0


def pool_elements(pool: Struct) -> Iterator[int]:
    """A pool is a list of puddles. A bitmap after each one's header marks its free elements, from the top bit."""
    types = pool.types
    capacity = bounded(pool["elementsPerPuddle"], MAX_PUDDLE_ELEMENTS, "the capacity of the pool", pool.address)
    size = pool["elementSize"]
    first = _wide_relative(types.view("J9PoolPuddleList", _wide_relative(pool, "puddleList")), "nextPuddle")
    for address in chain(first, lambda puddle: _wide_relative(types.view("J9PoolPuddle", puddle), "nextPuddle")):
        puddle = types.view("J9PoolPuddle", address)
        free = types.memory.array("I", address + types.size("J9PoolPuddle"), -(-capacity // BITS))
        used = [index for index in range(capacity) if not free[index // BITS] >> BITS - 1 - index % BITS & 1]
        # A thread may have been between marking an element and counting it.
        if abs(len(used) - puddle["usedElements"]) > 1:
            message = f"the puddle at {address:#x} counts {puddle['usedElements']:,} elements but marks {len(used):,}"
            raise Damaged(message, address)
        start = puddle.address_of("firstElementAddress") + puddle["firstElementAddress"]
        yield from (start + index * size for index in used)


def hash_table_entries(table: Struct) -> Iterator[int]:
    """For a table of chained nodes. A chain that grows long becomes a tree, whose nodes start with their links."""
    yield from pool_elements(table.follow("listNodePool"))
    if tree_nodes := table.follow("treeNodePool"):
        yield from (node + table.types.size("J9AVLTreeNode") for node in pool_elements(tree_nodes))
