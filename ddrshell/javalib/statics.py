"""What the class library keeps in static fields: properties, totals of buffers, limits and the finalizer queue."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ddrshell.javalib.collections import entries_of, linked
from ddrshell.javalib.values import simple_value
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue, Objects
from ddrshell.model.vitals import Backlog, MemoryArea
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import bounded

VM_CLASSES = ("jdk.internal.misc.VM", "sun.misc.VM")
UNMAPPERS = [f"sun.nio.ch.FileChannelImpl${kind}Unmapper" for kind in ("", "Default", "Sync")]
PROPERTIES_FIELDS = ("props", "systemProperties")  # in OpenJDK's class library, and in OpenJ9's
OWN_LIMIT = "sun.nio.MaxDirectMemorySize"
MAX_QUEUED = 1 << 31


def system_properties(vm: Vm) -> Mapping[str, str | None] | None:
    """Return the system properties, or None if the VM had not got as far as setting them."""
    with vm.problems.guard("the system properties"):
        first = next(_values(vm.objects, vm.classes.named("java.lang.System"), PROPERTIES_FIELDS), None)
        properties: dict[str, str | None] = {}
        for table in linked(first, "defaults"):
            for key, value in entries_of(table) or ():
                if key is not None:  # JDK 5 writes null for a string of its class archive.
                    properties.setdefault(str(simple_value(key)), None if value is None else str(simple_value(value)))
        return properties if first else None
    return None


def maximum_heap(objects: Objects, text_of: Callable[[JavaValue], object] = simple_value) -> int | None:
    """Return the limit on direct memory, which is Runtime.maxMemory() unless it was set (VM.java, JDK 7 to 25)."""
    for settings in objects.classes.prepared(*VM_CLASSES):
        if not (settings.static_field("savedProps") and settings.static_field("directMemory")):
            continue
        saved, limit = objects.static(settings, "savedProps"), objects.static(settings, "directMemory")
        if isinstance(saved, JavaObject) and isinstance(limit, int) and (entries := entries_of(saved)) is not None:
            given = next((text_of(value) for key, value in entries if text_of(key) == OWN_LIMIT), None)
            # JDK 7 and 8 always name it, and without it keep a fixed default.
            is_default = given == "-1" or (given is None and settings.name.startswith("jdk."))
            return limit if is_default and limit > 0 else None
    return None


def direct_buffers(objects: Objects) -> MemoryArea:
    """Return what BufferPoolMXBean would of direct buffers. The limit leaves out the padding that aligns them."""
    bits, settings = objects.classes.prepared("java.nio.Bits"), objects.classes.prepared(*VM_CLASSES)
    return MemoryArea(
        "direct buffers",
        _total(objects, bits, "TOTAL_CAPACITY", "totalCapacity"),
        _total(objects, bits, "RESERVED_MEMORY", "reservedMemory"),
        _total(objects, settings, "directMemory") or None,
        _total(objects, bits, "COUNT", "count"),
        "-XX:MaxDirectMemorySize",
    )


def mapped_buffers(objects: Objects) -> MemoryArea:
    owners = objects.classes.prepared(*UNMAPPERS)
    used, mapped, count = (_total(objects, owners, name) for name in ("totalCapacity", "totalSize", "count"))
    return MemoryArea("mapped buffers", used, mapped, None, count)


def queued_finalizers(objects: Objects) -> Backlog:
    """Return the finalizer queue of a class library that keeps it in Java, as HotSpot's does."""
    queue = next(_values(objects, objects.classes.prepared("java.lang.ref.Finalizer"), ["queue"]), None)
    if not isinstance(queue, JavaObject):
        return Backlog(0, iter(()))
    length = bounded(queue.integer("queueLength"), MAX_QUEUED, "the finalizer queue's length", queue.address)
    return Backlog(length, _referents(queue.reference("head"), length))


def _referents(reference: JavaObject | None, length: int) -> Iterator[JavaObject]:
    """Yield the queued objects. Finalizer hides the link with a `next` of its own; the last links to itself."""
    for _ in range(length):
        if reference is None:
            return
        if referent := reference.reference("referent"):
            yield referent
        following = reference.field_of("java.lang.ref.Reference", "next")
        reference = following if isinstance(following, JavaObject) and following != reference else None


def _values(objects: Objects, owners: Sequence[JavaClass], names: Sequence[str]) -> Iterator[JavaValue]:
    """Yield the values of the static fields with these names that the classes themselves declare."""
    fields = (field for owner in owners for field in owner.declared_fields if field.is_static and field.name in names)
    return (objects.read(objects.static_slot(field)) for field in fields)


def _total(objects: Objects, owners: list[JavaClass], *names: str) -> int | None:
    """Return the sum of a static long or AtomicLong, or None if these classes have no such field.

    A class that is not yet loaded or initialised has counted nothing.
    """
    values = list(_values(objects, owners, names))
    total = sum(value.integer("value") if isinstance(value, JavaObject) else int(value or 0) for value in values)
    return None if owners and not values else total
