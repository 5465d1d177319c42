"""What an expression stands for."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NewType, TypeVar

from ddrshell.layout.variables import Variable
from ddrshell.model.classes import JavaClass, JavaMethod
from ddrshell.model.objects import JavaObject, JavaValue, Objects, Slot
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, NullInPath, ShellError

Address = NewType("Address", int)
CodeAddress = NewType("CodeAddress", int)  # As a command's argument, it takes a frame's pc from a pipe.
User = TypeVar("User", JavaClass, JavaMethod)
MAX_USERS = 5  # in a message


def only_user(text: str, plural: str, users: Sequence[User]) -> User:
    """Return the loaded class or method that has a ROM class or a ROM method. Several loaders may share one."""
    if len(users) > 1:
        choices = ", ".join(hex(user.address) for user in users[:MAX_USERS])
        raise ShellError(f"{len(users):,} loaded {plural} share {text}; give one of them, such as {choices}")
    return users[0]


class Value:
    """The result of an expression, whose `text` is as it was typed.

    A field or an element has a `slot`, in the object or the class `holder`. A value from C has its `variable`.

    Internal, and may change: as_address, as_class, as_integer, as_object, holder, is_stored, is_typed_number,
    slot, variable.
    """

    def __init__(
        self,
        text: str,
        content: "JavaValue | JavaClass" = None,
        slot: Slot | None = None,
        objects: Objects | None = None,
        variable: Variable | None = None,
        holder: "Value | None" = None,
        is_stored: bool = False,
    ) -> None:
        self.text, self.slot, self.variable, self.holder = text, slot, variable, holder
        self._content, self._objects = content, objects
        self.is_stored = is_stored or slot is not None  # It was read from the dump, and not typed.

    def __repr__(self) -> str:
        return f"<{self.text} = {self.content!r}>"

    @cached_property
    def content(self) -> "JavaValue | JavaClass":
        """Return the value. A slot is read only now, so that a command can examine one with a broken reference."""
        return self._objects.read(self.slot) if self.slot and self._objects else self._content

    @property
    def is_typed_number(self) -> bool:
        """Return whether this is a number that the user typed, and so may be an address."""
        return not self.is_stored and type(self.content) is int

    def as_integer(self) -> int:
        if isinstance(self.content, JavaObject | JavaClass):
            return self.content.address
        if self.content is None:
            raise NullInPath(f"{self.text} is null")
        if isinstance(self.content, int) and not isinstance(self.content, bool):
            return self.content
        raise ShellError(f"{self.text} is {self.content!r}, not an integer or an address")

    def as_address(self) -> Address:
        number = self.as_integer()
        lowest = -(1 << 63) if self.slot else 0  # Java's long is signed.
        if not lowest <= number < 1 << 64:
            worth = "" if self.text == hex(number) else f" ({number:#x})"
            raise ShellError(f"{self.text}{worth} is not a 64-bit address")
        return Address(number % (1 << 64))

    def as_object(self, vm: Vm) -> JavaObject:
        """Return the object that it stands for. A class stands for its java.lang.Class object."""
        if isinstance(self.content, JavaObject):
            return self.content
        if isinstance(self.content, JavaClass):
            if not self.content.mirror:
                raise ShellError(f"{self.content.name} has no java.lang.Class object yet")
            return JavaObject(vm.objects, self.content.mirror)
        if self.slot is not None and self.content is not None and self.slot.signature != "J":
            raise ShellError(f"{self.text} is the primitive value {self.content!r}, not an object")
        return vm.objects.identify(self.as_address())

    def as_class(self, vm: Vm) -> JavaClass:
        """Return the class that it stands for: an object's own, or the one that a java.lang.Class object mirrors."""
        if isinstance(self.content, JavaClass):
            return self.content
        if self.is_typed_number:
            with suppress(Damaged):
                return vm.classes.at(self.as_address())
        try:
            obj = self.as_object(vm)
        except Damaged as damage:
            may_be_part = self.is_typed_number and vm.has(Service.CODE)
            if users := vm.class_files.classes_using(self.as_address()) if may_be_part else ():
                return only_user(self.text, "classes", users)
            raise ShellError(f"{self.text} is not a class, and {damage}") from damage
        return obj.mirrored_class or obj.java_class


# A value that is wanted for the VM's own structure, where a record has a Java object too.
NativeValue = NewType("NativeValue", Value)
# A word that stands for objects, as it was typed. After a pipe, a command that takes these runs once, with all of them.
Gathered = NewType("Gathered", str)
