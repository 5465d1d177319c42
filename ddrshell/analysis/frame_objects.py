"""The objects that a frame refers to, and those that an object does."""

from collections.abc import Iterator

from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame
from ddrshell.model.vm import Vm


def objects_in(vm: Vm, frame: Frame) -> list[JavaObject]:
    """Return the objects in a frame's slots. A word of unknown type counts if it points to one, and may be stale."""
    objects = []
    for slot in vm.threads.slots(frame):
        if isinstance(slot.value, JavaObject):
            objects.append(slot.value)
        elif slot.signature is None and slot.word and vm.objects.is_object(slot.word):
            objects.append(JavaObject(vm.objects, slot.word))
    return list(dict.fromkeys(objects))


def references(holder: JavaObject) -> Iterator[tuple[str, JavaObject]]:
    """Yield the objects in an instance's fields, each after its field's name."""
    for field in holder.java_class.instance_fields:
        if field.is_reference and isinstance(value := holder.expect(field), JavaObject):
            yield field.name, value
