"""The references that one object stores. A long array goes through the heap's kernels; nothing walks the heap."""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.model.objects import JavaObject, Slot
from ddrshell.model.signatures import is_reference
from ddrshell.model.subtypes import is_subtype
from ddrshell.plumbing.errors import Damaged

LONG_ARRAY = 20_000  # Below this, loading the kernels takes longer than reading each element.
LISTED_SLOTS = 1000

Labelled = tuple[str, Slot]


class Referring(NamedTuple):
    first: list[tuple[str, int]]  # each slot's label and address
    total: int


def referring_slots(heap: HeapStages, holder: JavaObject, target: int) -> Referring:
    first: list[tuple[str, int]] = []
    total = 0
    with heap.problems.guard(f"the references of {holder.address:#x}"):
        if _is_long(holder):
            from ddrshell.analysis.heap.references import References

            for part in References(heap.layout()).stored(holder.address):
                (positions,) = (part.targets == target).nonzero()
                total += len(positions)
                first += [(part.label(at), part.slots[at]) for at in positions[: LISTED_SLOTS - len(first)].tolist()]
                for at in (part.targets < 0).nonzero()[0][:1].tolist():
                    heap.problems.report(f"element {part.label(at)} holds a broken reference", part.slots[at])
        else:
            for label, slot in _all_slots(holder):
                with heap.problems.guard(f"{label} at {slot.address:#x}"):
                    if holder.object_model.reference_at(slot) == target:
                        total += 1
                        first.append((label, slot.address))
    return Referring(first[:LISTED_SLOTS], total)


def slots_to_check(heap: HeapStages, holder: JavaObject) -> Iterator[Labelled]:
    """Yield every reference slot; of a long array, those that may not hold null or an object of a class that fits."""
    return _doubtful_elements(heap, holder) if _is_long(holder) else _all_slots(holder)


def _all_slots(holder: JavaObject) -> Iterator[Labelled]:
    """Yield an object's reference slots. A Class object's include the static fields of its class."""
    objects, signature = holder.object_model, holder.java_class.element_signature
    if signature is not None:
        if is_reference(signature):
            yield from ((f"[{index}]", holder.element_slot(index)) for index in range(holder.array_length))
        return
    for field in holder.java_class.instance_fields:
        if field.is_reference:
            shadowed = holder.java_class.instance_field(field.name) is not field
            yield f".{field.name}{f' (of {field.declared_in.name})' if shadowed else ''}", holder.field_slot(field)
    mirrored = holder.mirrored_class
    # A class archive also has Class objects for classes that were never loaded.
    if mirrored and mirrored.mirror == holder.address:
        statics = (field for field in mirrored.static_fields if field.is_reference)
        yield from ((f"static {field.name}", objects.static_slot(field)) for field in statics)


def _doubtful_elements(heap: HeapStages, array: JavaObject) -> Iterator[Labelled]:
    import numpy as np

    from ddrshell.analysis.heap.kernels.contents import locate
    from ddrshell.analysis.heap.references import References

    layout, signature = heap.layout(), array.java_class.element_signature or ""
    tables = layout.tables
    for part in References(layout).stored(array.address):
        headers = part.targets + tables.class_offset
        locate(tables.areas, headers, np.full(len(headers), tables.class_size, np.int64))
        in_heap, is_sound = (headers != 0) & (part.targets % tables.alignment == 0), part.targets == 0
        targets = part.targets[in_heap]
        _, firsts, inverse = np.unique(layout.reader.class_keys(targets), return_index=True, return_inverse=True)
        is_sound[in_heap] = np.array([_fits(array, one) for one in targets[firsts].tolist()], np.bool_)[inverse]
        yield from ((part.label(at), Slot(part.slots[at], signature)) for at in np.flatnonzero(~is_sound).tolist())


def _fits(array: JavaObject, element: int) -> bool:
    try:
        component = array.java_class.component
        return component is not None and is_subtype(array.object_model.class_of(element), component)
    except Damaged:
        return False


def _is_long(holder: JavaObject) -> bool:
    return holder.java_class.component is not None and holder.array_length >= LONG_ARRAY
