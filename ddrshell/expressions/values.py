"""What an expression stands for."""

from dataclasses import dataclass
from typing import NewType

from ddrshell.errors import ShellError
from ddrshell.jvm.classes import JavaClass
from ddrshell.jvm.objects import JavaObject, JavaValue, Slot
from ddrshell.jvm.vm import Vm

Address = NewType("Address", int)


@dataclass(frozen=True)
class Value:
    text: str  # as typed
    content: "JavaValue | JavaClass"  # an int with no `slot` was typed, and may be an address
    slot: Slot | None = None  # where it is stored, if it is a field or an element

    def as_address(self) -> Address:
        if isinstance(self.content, JavaObject | JavaClass):
            return Address(self.content.address)
        if self.content is None:
            raise ShellError(f"{self.text} is null")
        if (
            isinstance(self.content, int)
            and not isinstance(self.content, bool)
            and -(1 << 63) <= self.content < 1 << 64
        ):
            return Address(self.content % (1 << 64))
        raise ShellError(f"{self.text} is {self.content!r}, not an address")

    def as_object(self, vm: Vm) -> JavaObject:
        """A class stands for its java.lang.Class object."""
        if isinstance(self.content, JavaObject):
            return self.content
        if isinstance(self.content, JavaClass):
            return vm.objects.identify(self.content.mirror)
        if self.slot is not None and self.content is not None and self.slot.signature != "J":
            raise ShellError(f"{self.text} is the primitive {self.content!r}, not an object")
        return vm.objects.identify(self.as_address())
