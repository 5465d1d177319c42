"""The class library's own totals of direct and mapped buffers, as BufferPoolMXBean gives them."""

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.vitals import MemoryArea

UNMAPPERS = [f"sun.nio.ch.FileChannelImpl${kind}Unmapper" for kind in ("", "Default", "Sync")]


def direct_buffers(objects: Objects) -> MemoryArea:
    """Its limit is on the buffers' capacity, without the padding that aligns them."""
    bits, settings = _loaded(objects, "java.nio.Bits"), _loaded(objects, "jdk.internal.misc.VM", "sun.misc.VM")
    return MemoryArea(
        "direct buffers",
        _number(objects, bits, "TOTAL_CAPACITY", "totalCapacity"),
        _number(objects, bits, "RESERVED_MEMORY", "reservedMemory"),
        _number(objects, settings, "directMemory") or None,
        _number(objects, bits, "COUNT", "count"),
        "-XX:MaxDirectMemorySize",
    )


def mapped_buffers(objects: Objects) -> MemoryArea:
    owners = _loaded(objects, *UNMAPPERS)
    used, mapped, count = (_number(objects, owners, name) for name in ("totalCapacity", "totalSize", "count"))
    return MemoryArea("mapped buffers", used, mapped, None, count)


def _loaded(objects: Objects, *names: str) -> list[JavaClass]:
    return [found for name in names for found in objects.classes.named(name) if found.static_base]


def _number(objects: Objects, owners: list[JavaClass], *names: str) -> int | None:
    """Return the sum of a static long or AtomicLong, or None if these classes have no such field.

    A class that is not yet loaded or initialised has counted nothing.
    """
    fields = [field for owner in owners for field in owner.declared_fields if field.is_static and field.name in names]
    values = [objects.read(objects.static_slot(field)) for field in fields]
    total = sum(value.integer("value") if isinstance(value, JavaObject) else int(value or 0) for value in values)
    return None if owners and not fields else total
