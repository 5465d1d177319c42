"""The jar or folder that a class was loaded from.

Source: ProtectionDomain.java and CodeSource.java in java/security, JDK 8 to 25.
"""

from functools import cache

from ddrshell.javalib.readable.forms import readable
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm

BOOT = "(boot class path)"
UNKNOWN = "(no code source)"
MAX_DIMENSIONS = 255
DOMAIN_FIELDS = ("protectionDomain", "protection_domain")  # HotSpot adds the second to a Class that lacks the first.
DOMAIN_LABEL = "its protection domain"


class CodeSources:
    def __init__(self, vm: Vm) -> None:
        vm.require(Service.FIELDS)
        self._vm, self._location = vm, cache(_location)

    def of(self, java_class: JavaClass) -> str:
        """Return a path, or a URL if it is no file's. An array has that of its elements."""
        for _ in range(MAX_DIMENSIONS):
            if (component := java_class.component) is None:
                break
            java_class = component
        if not (java_class.mirror and java_class.loader):
            return BOOT
        domain = self._domain(JavaObject(self._vm.objects, java_class.mirror))
        return self._location(domain) if isinstance(domain, JavaObject) else UNKNOWN

    def _domain(self, mirror: JavaObject) -> object:
        if not self._vm.roots.are_incomplete:
            return mirror.field_of("java.lang.Class", *DOMAIN_FIELDS)
        return self._vm.objects.wrap(dict(self._vm.roots.vm_references(mirror)).get(DOMAIN_LABEL, 0))


def _location(domain: JavaObject) -> str:
    source = domain.field_of("java.security.ProtectionDomain", "codesource")
    url = source.field_of("java.security.CodeSource", "location") if isinstance(source, JavaObject) else None
    text = readable(url) if isinstance(url, JavaObject) else None
    return text.removeprefix("file:") if text else UNKNOWN
