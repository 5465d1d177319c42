"""The system properties as Java code sees them."""

from collections.abc import Mapping

from ddrshell.javalib.collections import entries_of, linked
from ddrshell.javalib.values import simple_value
from ddrshell.model.vm import Vm

FIELD_NAMES = ("props", "systemProperties")  # in OpenJDK's class library, and in OpenJ9's


def system_properties(vm: Vm) -> Mapping[str, str | None] | None:
    """Return the system properties, or None if the VM had not got as far as setting them."""
    with vm.problems.guard("the system properties"):
        fields = (system.static_field(name) for system in vm.classes.named("java.lang.System") for name in FIELD_NAMES)
        field = next(filter(None, fields), None)
        first = vm.objects.read(vm.objects.static_slot(field)) if field else None
        properties: dict[str, str | None] = {}
        for table in linked(first, "defaults"):
            for key, value in entries_of(table) or ():
                if key is not None:  # JDK 5 writes null for a string of its class archive.
                    properties.setdefault(str(simple_value(key)), None if value is None else str(simple_value(value)))
        return properties if first else None
    return None
