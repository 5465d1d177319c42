"""The size that the heap may grow to, as the class library noted it at start-up."""

from collections.abc import Callable

from ddrshell.javalib.collections import entries_of
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject, JavaValue, Objects

OWN_LIMIT = "sun.nio.MaxDirectMemorySize"


def maximum_heap(objects: Objects, text_of: Callable[[JavaValue], object] = simple_value) -> int | None:
    """Return the limit on direct memory, which is Runtime.maxMemory() unless it was set (VM.java, JDK 7 to 25)."""
    for settings in (*objects.classes.named("jdk.internal.misc.VM"), *objects.classes.named("sun.misc.VM")):
        if not (settings.static_field("savedProps") and settings.static_field("directMemory")):
            continue
        saved, limit = objects.static(settings, "savedProps"), objects.static(settings, "directMemory")
        if isinstance(saved, JavaObject) and isinstance(limit, int) and (entries := entries_of(saved)) is not None:
            given = next((text_of(value) for key, value in entries if text_of(key) == OWN_LIMIT), None)
            # JDK 7 and 8 always name it, and without it keep a fixed default.
            is_default = given == "-1" or (given is None and settings.name.startswith("jdk."))
            return limit if is_default and limit > 0 else None
    return None
