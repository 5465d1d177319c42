"""Queues and deques: the class library's, and the layouts that a framework's file can name.

Source: the classes named here, in JDK 6 to 25.
"""

from ddrshell.javalib.collections.layout import (
    CONCURRENT,
    EMPTY,
    UTIL,
    Instance,
    Items,
    Layout,
    array_prefix,
    array_ring,
    counted_in,
    counter,
    linked,
    linked_values,
    ring,
)
from ddrshell.javalib.frameworks.catalogue import described
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaValue
from ddrshell.plumbing.problems import bounded


def _array_queue(this: Instance) -> Items:
    items = this.required("items")
    return ring(items, this.count("takeIndex", items.array_length), this.count("count", items.array_length))


def _node_items(first: JavaValue) -> Items:
    """Yield the items of a list whose dummy and removed nodes hold null."""
    return (item for _, (item,) in linked_values(first, "next", "item") if item is not None)


def _concurrent_deque(this: Instance) -> Items:
    *_, first = linked(this.required("head"), "prev")  # Its head is only near the first node.
    return _node_items(first)


def _transfer_queue(this: Instance) -> Items:
    """Yield its items. Other nodes stand for waiting consumers; a node that is done with holds null or itself."""
    nodes = linked_values(this.expect("head"), "next", "isData", "item")
    return (item for node, (is_data, item) in nodes if is_data and item is not None and item != node)


def _delayed_work(this: Instance) -> Instance:
    """Return what has the heap of tasks. Up to JDK 6 that is the PriorityQueue of a DelayQueue."""
    if not this.has_field("dq"):
        return this
    inner = this.required("dq").required("q")
    return Instance(inner, inner.java_class)


def _padded_ring(head_index: str, array: str, ends: str, size: str) -> Layout:
    """Return the layout of a circular buffer that keeps its ends in an array, at places that static fields give."""

    def items(this: Instance) -> Items | None:
        if not (this.has_field(ends) and this.java_class.static_field(head_index)):
            return None
        elements, place = this.required(array), this.static(head_index)
        head = next(this.required(ends).elements(place), None) if isinstance(place, int) else None
        start = bounded(head if isinstance(head, int) else -1, elements.array_length, "the head", this.address)
        return ring(elements, start, this.count(size, elements.array_length))

    return Layout(items, lambda this: this.count(size) if this.has_field(size) else None, lags=True)


def _stack(array: str, top: str) -> Layout:
    """Return the layout of a stack that keeps the index of its last item."""

    def depth(this: Instance) -> int:
        index, length = this.expect(top), this.required(array).array_length
        return bounded(index + 1 if isinstance(index, int) else -1, length, "the stack's depth", this.address)

    return Layout(lambda this: this.required(array).elements(0, depth(this)), depth)


def framework_layout(java_class: JavaClass) -> Layout | None:
    """Return the layout that a framework's file gives for this very class, or None."""
    if (known := described("queue", java_class)) is None:
        return None
    layout, fields = known.table["layout"], known.table["fields"]
    if layout == "padded_ring":
        return _padded_ring(known.table["head_index"], **fields)
    return _stack(**fields) if layout == "stack" else array_ring(**fields)


HEAP = array_prefix("queue", "size")
ITEMS = {
    f"{UTIL}ArrayDeque": array_ring("elements", "head", "tail"),
    f"{UTIL}PriorityQueue": HEAP,
    f"{CONCURRENT}PriorityBlockingQueue": HEAP,
    f"{CONCURRENT}ScheduledThreadPoolExecutor$DelayedWorkQueue": Layout(
        lambda this: HEAP.members(_delayed_work(this)), lambda this: _delayed_work(this).count("size")
    ),
    f"{CONCURRENT}ArrayBlockingQueue": counted_in("count", _array_queue),
    f"{CONCURRENT}LinkedBlockingQueue": Layout(lambda this: _node_items(this.expect("head")), counter("count"), True),
    f"{CONCURRENT}LinkedBlockingDeque": Layout(lambda this: _node_items(this.expect("first")), counter("count"), True),
    f"{CONCURRENT}ConcurrentLinkedQueue": Layout(lambda this: _node_items(this.expect("head"))),
    f"{CONCURRENT}ConcurrentLinkedDeque": Layout(_concurrent_deque),
    f"{CONCURRENT}LinkedTransferQueue": Layout(_transfer_queue),
    f"{CONCURRENT}SynchronousQueue": EMPTY,  # It hands each item from one thread to another, and holds none.
}
