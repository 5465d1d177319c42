"""Netty's maps and headers, and the queues of JCTools in which its event loops keep their tasks.

Source: the classes named here, in Netty 4.1 and JCTools 2.
"""

from ddrshell.javalib.collections.layout import (
    MAX_SIZE,
    Entries,
    Instance,
    Items,
    Layout,
    Trait,
    array_prefix,
    counted_in,
    linked,
)
from ddrshell.javalib.collections.libraries.variants import Classes, having, made, wrapping
from ddrshell.javalib.collections.views import keys
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.problems import bounded

UTIL = "io.netty.util."
CODEC = "io.netty.handler.codec."
QUEUES = "org.jctools.queues."


def _primitive_entries(this: Instance) -> Entries:
    """Return the entries of a map with open addressing, which stores a null value as an object of its own."""
    mask, slots = this.static("NULL_VALUE"), zip(this.required("keys"), this.required("values"), strict=False)
    return ((key, None if value == mask else value) for key, value in slots if value is not None)


def _header_entries(this: Instance) -> Entries:
    head = this.required("head")
    if (first := head.required("after")) != head:
        for entry in linked(first, "after"):
            if entry == head:
                return
            yield entry.expect("key"), entry.expect("value")


def _index(this: Instance, name: str) -> int:
    """Return a queue's index. Where there is no Unsafe, it may be in an AtomicLong."""
    value = this.expect(name)
    return value.integer("value") if isinstance(value, JavaObject) else this.integer(name)


def _slots(buffer: JavaObject) -> JavaObject:
    """Return a queue's array, which may be in an AtomicReferenceArray."""
    array = buffer if buffer.java_class.is_array else buffer.required("array")
    bounded(array.array_length - 2, MAX_SIZE, "the room in a queue's array", array.address)
    return array


def _queued(this: Instance, step: int) -> int:
    waiting = (_index(this, "producerIndex") - _index(this, "consumerIndex")) // step
    return bounded(waiting, MAX_SIZE, "the size of the queue", this.address)


def _ring_items(this: Instance) -> Items:
    """Return the items of a bounded queue. A producer takes a slot before it stores its item."""
    slots, first = _slots(this.required("buffer")), _index(this, "consumerIndex")
    size = bounded(_queued(this, 1), len(slots), "the size of the queue", this.address)
    return filter(None, (slots[index % len(slots)] for index in range(first, first + size)))


def _chunked_items(this: Instance) -> Items:
    """Yield the items of a queue of linked rings, whose indexes go up by 2.

    Where a ring was full, it has a marker in place of the item. Its last slot then leads to the next ring.
    """
    slots, first = _slots(this.required("consumerBuffer")), _index(this, "consumerIndex") // 2
    jump, left = this.static("JUMP"), len(slots)
    seen = {slots.address}
    for index in range(first, first + _queued(this, 2)):
        item = slots[index % (len(slots) - 1)]
        if item == jump and isinstance(following := slots[-1], JavaObject):
            slots = _slots(following)
            item, left = slots[index % (len(slots) - 1)], 0 if slots.address in seen else len(slots)
            seen.add(slots.address)
        if not left:  # The indexes claim more than the rings have, which the check of the size reports.
            return
        left -= 1
        if item is not None:
            yield item


INDEXES = "producerIndex consumerIndex"
RING = having(f"buffer {INDEXES}", Layout(_ring_items, lambda this: _queued(this, 1), lags=True))
CHUNKS = having(f"consumerBuffer {INDEXES}", Layout(_chunked_items, lambda this: _queued(this, 2), lags=True))
ITEMS: Classes = {
    f"{UTIL}internal.ConcurrentSet": wrapping("map", keys),
    f"{UTIL}internal.DefaultPriorityQueue": made("queue size", array_prefix),
    f"{QUEUES}MpscArrayQueue": RING,
    f"{QUEUES}atomic.MpscAtomicArrayQueue": RING,
    f"{QUEUES}BaseMpscLinkedArrayQueue": CHUNKS,
    f"{QUEUES}atomic.BaseMpscLinkedAtomicArrayQueue": CHUNKS,
}
ENTRIES: Classes = {
    **{
        f"{UTIL}collection.{key}ObjectHashMap": having(
            "keys values size", counted_in("size", _primitive_entries, traits=Trait.PRIMITIVES)
        )
        for key in ("Byte", "Char", "Short", "Int", "Long")
    },
    f"{CODEC}DefaultHeaders": having("head size", counted_in("size", _header_entries)),
    f"{CODEC}http.DefaultHttpHeaders": wrapping("headers"),
}
