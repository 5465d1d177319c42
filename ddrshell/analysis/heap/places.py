"""Which object an address lies in, and in which field."""

from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.model.heap_shape import ListedHeap
from ddrshell.model.objects import JavaObject, Slot
from ddrshell.plumbing.errors import Damaged


class ObjectPlace(NamedTuple):
    object: JavaObject
    part: str  # "field next", "element 3", "header or padding"


def place_of(heap: HeapStages, address: int) -> ObjectPlace | None:
    """Return the object, and the part of it, at an address. The heap is walked only if the address is inside it."""
    if isinstance(heap.vm.heap_shape, ListedHeap):
        holder = heap.index().node_around(address)
        return None if holder is None else ObjectPlace(heap.index().object(holder), "bytes")
    if not any(space.start <= address < space.end and space.used != 0 for space in heap.vm.heap_shape.spaces()):
        return None
    index = heap.index()
    for node in index.irregular:  # Their elements lie apart from them.
        with suppress(Damaged):
            if part := _element(index.object(node), address):
                return ObjectPlace(index.object(node), part)
    around = index.node_around(address)
    if around is None:
        return None
    obj = index.object(around)
    return ObjectPlace(obj, _element(obj, address) or _field(obj, address) or "header or padding")


def _element(array: JavaObject, address: int) -> str | None:
    signature, objects, first = array.java_class.element_signature, array.object_model, 0
    if signature is None or not array.array_length:
        return None
    size = objects.slot_size(Slot(0, signature))
    for start, count in objects.element_runs(array.address, 0, array.array_length):
        if start <= address < start + count * size:
            return f"element {first + (address - start) // size}"
        first += count
    return None


def _field(obj: JavaObject, address: int) -> str | None:
    objects, mirrored = obj.object_model, obj.mirrored_class
    slots = [(f"field {field.name}", obj.field_slot(field)) for field in obj.java_class.instance_fields]
    statics = mirrored.static_fields if mirrored else ()
    slots += [(f"static field {field.name}", objects.static_slot(field)) for field in statics]
    return next((name for name, slot in slots if 0 <= address - slot.address < objects.slot_size(slot)), None)
