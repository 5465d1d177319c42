"""The class library's own totals of direct and mapped buffers, as BufferPoolMXBean gives them."""

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.vitals import MemoryArea

UNMAPPERS = [f"sun.nio.ch.FileChannelImpl${kind}Unmapper" for kind in ("", "Default", "Sync")]


def direct_buffers(objects: Objects) -> MemoryArea:
    """Return the totals of direct buffers. The limit is on their capacity, without the padding that aligns them."""
    bits, settings = _prepared(objects, "java.nio.Bits"), _prepared(objects, "jdk.internal.misc.VM", "sun.misc.VM")
    return MemoryArea(
        "direct buffers",
        _total(objects, bits, "TOTAL_CAPACITY", "totalCapacity"),
        _total(objects, bits, "RESERVED_MEMORY", "reservedMemory"),
        _total(objects, settings, "directMemory") or None,
        _total(objects, bits, "COUNT", "count"),
        "-XX:MaxDirectMemorySize",
    )


def mapped_buffers(objects: Objects) -> MemoryArea:
    owners = _prepared(objects, *UNMAPPERS)
    used, mapped, count = (_total(objects, owners, name) for name in ("totalCapacity", "totalSize", "count"))
    return MemoryArea("mapped buffers", used, mapped, None, count)


def _prepared(objects: Objects, *names: str) -> list[JavaClass]:
    return [owner for name in names for owner in objects.classes.named(name) if owner.static_base]


def _total(objects: Objects, owners: list[JavaClass], *names: str) -> int | None:
    """Return the sum of a static long or AtomicLong, or None if these classes have no such field.

    A class that is not yet loaded or initialised has counted nothing.
    """
    fields = [field for owner in owners for field in owner.declared_fields if field.is_static and field.name in names]
    values = [objects.read(objects.static_slot(field)) for field in fields]
    total = sum(value.integer("value") if isinstance(value, JavaObject) else int(value or 0) for value in values)
    return None if owners and not fields else total
