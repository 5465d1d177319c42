"""The objects that a frame refers to."""

from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame
from ddrshell.model.vm import Vm


def objects_in(vm: Vm, frame: Frame) -> list[JavaObject]:
    """A word of unknown type counts if it points to an object, so the caller must check that it is one that fits."""
    found = []
    for slot in vm.threads.slots(frame):
        if isinstance(slot.value, JavaObject):
            found.append(slot.value)
        elif slot.signature is None and slot.word and vm.objects.is_object(slot.word):
            found.append(JavaObject(vm.objects, slot.word))
    return list(dict.fromkeys(found))
