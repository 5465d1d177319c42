"""Queues and deques.

Source: the classes named here, in JDK 6 to 25, Jetty 9.4 and Tomcat 9 and 10.
"""

from ddrshell.javalib.collections.layout import (
    CONCURRENT,
    EMPTY,
    UTIL,
    Instance,
    Items,
    Layout,
    counter,
    leading,
    linked,
    linked_values,
    ring,
)
from ddrshell.model.objects import JavaValue
from ddrshell.plumbing.problems import bounded

TOMCAT = "org.apache.tomcat.util.collections."


def _between(array: str, head: str, tail: str) -> Layout:
    """Return the layout of a circular buffer that knows both of its ends."""

    def size(this: Instance) -> int:
        length = this.required(array).array_length
        return (this.count(tail, length) - this.count(head, length)) % max(length, 1)

    return Layout(lambda this: ring(this.required(array), this.count(head), size(this)), size)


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
    nodes = linked_values(this.field("head"), "next", "isData", "item")
    return (item for node, (is_data, item) in nodes if is_data and item is not None and item != node)


def _delayed_work(this: Instance) -> Instance:
    """Return what has the heap of tasks. Up to JDK 6 that is the PriorityQueue of a DelayQueue."""
    if not this.has("dq"):
        return this
    inner = this.required("dq").required("q")
    return Instance(inner, inner.java_class)


def _jetty_queue(this: Instance) -> Items | None:
    """Return its items. It keeps its two ends in an array, a cache line apart."""
    if not (this.has("_indexes") and this.java_class.static_field("HEAD_OFFSET")):
        return None
    elements, indexes, place = this.required("_elements"), this.required("_indexes"), this.static("HEAD_OFFSET")
    head = next(indexes.elements(place), None) if isinstance(place, int) else None
    start = bounded(head if isinstance(head, int) else -1, elements.array_length, "the head", this.object.address)
    return ring(elements, start, this.count("_size", elements.array_length))


def _tomcat_stack(this: Instance) -> Items:
    stack = this.required("stack")
    return stack.elements(0, _tomcat_depth(this))


def _tomcat_depth(this: Instance) -> int:
    """Return its size. The field called `size` is its capacity."""
    top, length = this.field("index"), this.required("stack").array_length
    return bounded(top + 1 if isinstance(top, int) else -1, length, "the depth of the stack", this.object.address)


HEAP = leading("queue", "size")
ITEMS = {
    f"{UTIL}ArrayDeque": _between("elements", "head", "tail"),
    f"{UTIL}PriorityQueue": HEAP,
    f"{CONCURRENT}PriorityBlockingQueue": HEAP,
    f"{CONCURRENT}ScheduledThreadPoolExecutor$DelayedWorkQueue": Layout(
        lambda this: HEAP.members(_delayed_work(this)), lambda this: _delayed_work(this).count("size")
    ),
    f"{CONCURRENT}ArrayBlockingQueue": Layout(_array_queue, counter("count")),
    f"{CONCURRENT}LinkedBlockingQueue": Layout(lambda this: _node_items(this.field("head")), counter("count"), True),
    f"{CONCURRENT}LinkedBlockingDeque": Layout(lambda this: _node_items(this.field("first")), counter("count"), True),
    f"{CONCURRENT}ConcurrentLinkedQueue": Layout(lambda this: _node_items(this.field("head"))),
    f"{CONCURRENT}ConcurrentLinkedDeque": Layout(_concurrent_deque),
    f"{CONCURRENT}LinkedTransferQueue": Layout(_transfer_queue),
    f"{CONCURRENT}SynchronousQueue": EMPTY,  # It hands each item from one thread to another, and holds none.
    "org.eclipse.jetty.util.BlockingArrayQueue": Layout(
        _jetty_queue, lambda this: this.count("_size") if this.has("_size") else None, lags=True
    ),
    f"{TOMCAT}SynchronizedQueue": _between("queue", "remove", "insert"),
    f"{TOMCAT}SynchronizedStack": Layout(_tomcat_stack, _tomcat_depth),
}
