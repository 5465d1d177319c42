"""What is left of an unloaded class.

A gap too small for a free list keeps its dead objects. Until the VM has overwritten those, it keeps their J9Class
for their size, but it frees the names, fields and methods at once.
"""

from ddrshell.backends.openj9.classes.service import OpenJ9Class, OpenJ9Classes
from ddrshell.layout.types import Struct


class UnloadedClass(OpenJ9Class):
    modifiers = mirror = static_base = 0
    component = None

    def __init__(self, classes: OpenJ9Classes, view: Struct) -> None:
        self.classes, self.view, self.address = classes, view, view.address
        self._arity = int(bool(view["classDepthAndFlags"] & classes.rom.access_flag("J9AccClassRAMArray")))
        self.name = "(unloaded class)" + "[]" * self._arity
        self.superclass, self.interfaces, self.loader, self.source_file = None, (), 0, None
        self.element_signature = "Ljava/lang/Object;" if self._arity else None
        self.declared_fields = self.instance_fields = ()
        self.method_addresses = range(0)

    @property
    def has_instances(self) -> bool:
        return not self._arity
