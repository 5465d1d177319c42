"""Classes, fields and methods, as every backend presents them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ddrshell.model.services import DumpKind, Provider, Service
from ddrshell.model.signatures import (
    TWO_SLOTS,
    checked_signature,
    is_flat,
    is_reference,
    parameter_signatures,
    type_name,
)
from ddrshell.plumbing.caching import cached_property
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered

# Access flags, as in a class file (JVM specification, 4.1, 4.5 and 4.6).
STATIC, FINAL, SYNCHRONIZED, NATIVE, INTERFACE, ABSTRACT, ENUM = 0x8, 0x10, 0x20, 0x100, 0x200, 0x400, 0x4000
MAX_SUPERCLASSES = 2000  # A longer chain is taken for a loop.


@dataclass(frozen=True)
class JavaField:
    """Internal, and may change: hidden, is_final, is_reference, modifiers, offset, signature."""

    name: str
    signature: str
    declared_in: "JavaClass"
    offset: int  # from the object's address; for a static field, from its class's `static_base`
    modifiers: int  # as in a class file
    hidden: bool = False  # added by the VM

    def __post_init__(self) -> None:
        checked_signature(self.signature, self.declared_in.address)

    @property
    def is_static(self) -> bool:
        return bool(self.modifiers & STATIC)

    @property
    def is_final(self) -> bool:
        return bool(self.modifiers & FINAL)

    @property
    def is_reference(self) -> bool:
        return is_reference(self.signature)

    @property
    def type_name(self) -> str:
        return type_name(self.signature)


class LocalVariable(NamedTuple):
    name: str
    signature: str
    slot: int
    start: int  # in scope for bytecode indexes start <= bci < end
    end: int


class JavaMethod:
    """Every dump that has frames gives `class_name`, `name`, `full_name` and `source_file`.

    Internal, and may change: address, line_at, local_variables, modifiers, parameters, variables_at.
    """

    address: int  # only with Service.DECLARATIONS
    owner: "JavaClass"  # only with Service.CLASSES
    name: str
    signature: str  # empty if the dump does not tell
    modifiers: int  # as in a class file

    @property
    def class_name(self) -> str:
        return self.owner.name

    @property
    def source_file(self) -> str | None:
        return self.owner.source_file

    @property
    def full_name(self) -> str:
        return f"{self.class_name}.{self.name}"

    def line_at(self, bci: int) -> int | None:
        return None

    def local_variables(self) -> Sequence[LocalVariable]:
        """Return the LocalVariableTable, which is empty if the class was compiled without one."""
        return ()

    def variables_at(self, bci: int) -> dict[int, LocalVariable]:
        """Return the variables that are in scope, by slot."""
        return {variable.slot: variable for variable in self.local_variables() if variable.start <= bci < variable.end}

    def parameters(self) -> dict[int, str]:
        """Return the parameters' signatures by slot, the receiver included."""
        receiver = [] if self.modifiers & STATIC else [self.owner.signature]
        slots, number = {}, 0
        for signature in [*receiver, *parameter_signatures(self.signature)]:
            slots[number] = signature
            number += 2 if signature in TWO_SLOTS else 1
        return slots

    def __repr__(self) -> str:
        return f"<method {self.full_name}{self.signature}>"


class NamedMethod(JavaMethod, Provider):
    """A method that a dump only names, as in a stack trace. Make one for each method, so that `is` compares them."""

    class_name = ""
    source_file: str | None = None
    signature = ""
    modifiers = 0

    def __init__(self, kind: DumpKind, class_name: str, name: str, source_file: str | None = None) -> None:
        self.kind, self.class_name, self.name, self.source_file = kind, class_name, name, source_file

    @cached_property
    def owner(self) -> "JavaClass":  # type: ignore[override]
        raise self.unsupported(Service.CLASSES)

    @cached_property
    def address(self) -> int:  # type: ignore[override]
        raise self.unsupported(Service.DECLARATIONS)


class JavaClass(Provider, ABC):
    """A backend makes one instance for each address, so `is` compares classes.

    Without Service.DECLARATIONS it has no methods, interfaces or modifiers, and each reference field is an Object.

    Internal, and may change: component, declared_fields, element_signature, has, instance_field, instance_size,
    is_interface, kind, lineage, loader, may_be_interface, mirror, missing, modifiers, signature, source_file,
    static_base, static_field, static_fields, supertypes, unsupported.
    """

    address: int  # of the J9Class or Klass
    name: str  # as Java source prints it: `long[]`, `java.util.Map$Entry`

    @property
    @abstractmethod
    def superclass(self) -> "JavaClass | None": ...

    @property
    @abstractmethod
    def interfaces(self) -> Sequence["JavaClass"]:
        """Return at least the interfaces that the class declares."""

    @property
    @abstractmethod
    def modifiers(self) -> int: ...

    @property
    @abstractmethod
    def loader(self) -> int:
        """Return the address of its ClassLoader object, or 0 for the boot loader."""

    @property
    @abstractmethod
    def mirror(self) -> int:
        """Return the address of its java.lang.Class object, or 0 if it has none yet."""

    @property
    @abstractmethod
    def element_signature(self) -> str | None:
        """Return `J` for long[], `Ljava/lang/String;` for String[], and None unless it is an array class."""

    @property
    @abstractmethod
    def component(self) -> "JavaClass | None":
        """Return the class of the elements of an array of references, and otherwise None."""

    @property
    @abstractmethod
    def instance_size(self) -> int | None:
        """Return an instance's bytes on the heap, header and alignment included, or None for an array class."""

    @property
    @abstractmethod
    def declared_fields(self) -> Sequence[JavaField]:
        """Return its instance, static and hidden fields, without inherited ones."""

    @property
    @abstractmethod
    def static_base(self) -> int: ...

    @property
    @abstractmethod
    def methods(self) -> Sequence[JavaMethod]: ...

    @property
    @abstractmethod
    def source_file(self) -> str | None: ...

    @property
    def is_interface(self) -> bool:
        return bool(self.modifiers & INTERFACE) and not self.is_array

    @property
    def may_be_interface(self) -> bool:
        """Return True if the dump does not tell whether it is an interface, nor which classes implement it."""
        return False

    @property
    def is_array(self) -> bool:
        return self.element_signature is not None

    @property
    def signature(self) -> str:
        """Return the signature that a field of this type has."""
        if self.element_signature and is_flat(self.element_signature):
            return f"[L{self.element_signature[1:]}"
        return f"[{self.element_signature}" if self.is_array else f"L{self.name.replace('.', '/')};"

    @cached_property
    def lineage(self) -> Sequence["JavaClass"]:
        """Return the class, then its superclasses."""
        lineage = [self]
        while (parent := lineage[-1].superclass) is not None:
            if len(lineage) > MAX_SUPERCLASSES:
                raise Damaged(f"the superclasses of {self.name} at {self.address:#x} never end", self.address)
            lineage.append(parent)
        return lineage

    @cached_property
    def instance_fields(self) -> Sequence[JavaField]:
        """Return the fields of an instance, the inherited ones first."""
        return [field for owner in reversed(self.lineage) for field in owner.declared_fields if not field.is_static]

    @cached_property
    def _fields_by_name(self) -> dict[str, JavaField]:
        return {field.name: field for field in self.instance_fields}

    @property
    def static_fields(self) -> Sequence[JavaField]:
        """Return the static fields that it declares. It has none until the VM has prepared it."""
        return [field for field in self.declared_fields if field.is_static] if self.static_base else []

    def instance_field(self, name: str) -> JavaField | None:
        """Return the field that Java code in this class would see under that name."""
        return self._fields_by_name.get(name)

    def supertypes(self) -> Iterator["JavaClass"]:
        """Yield the class, its superclasses, and every interface that any of them has."""
        queue, seen = list(self.lineage), set(self.lineage)
        for supertype in queue:
            yield supertype
            queue += [interface for interface in supertype.interfaces if interface not in seen]
            seen.update(supertype.interfaces)

    def static_field(self, name: str) -> JavaField | None:
        fields = (field for owner in self.supertypes() for field in owner.declared_fields)
        return next((field for field in fields if field.is_static and field.name == name), None)

    def extends(self, name: str) -> bool:
        """Return whether this class or a superclass has that name."""
        return name in self._lineage_names

    @cached_property
    def _lineage_names(self) -> list[str]:
        return [owner.name for owner in self.lineage]

    def __repr__(self) -> str:
        return f"<class {self.name}>"


class Namesakes(list[JavaClass]):
    """The classes of one name: one for each loader that defines it."""


class Classes(ABC):
    problems: Problems

    @abstractmethod
    def all(self) -> Sequence[JavaClass]:
        """Return every loaded class, arrays included. Damage is reported, and the walk goes on."""

    @abstractmethod
    def at(self, address: int) -> JavaClass:
        """Return the class at an address, or raise Damaged."""

    @abstractmethod
    def method_at(self, address: int) -> JavaMethod:
        """Return the method at an address, or raise Damaged."""

    @remembered
    def by_name(self) -> dict[str, list[JavaClass]]:
        index: dict[str, list[JavaClass]] = {}
        for java_class in self.all():
            index.setdefault(java_class.name, []).append(java_class)
        return index

    def named(self, name: str) -> list[JavaClass]:
        """Return one class for each loader that defines the name."""
        return self.by_name().get(name, [])

    def prepared(self, *names: str) -> list[JavaClass]:
        """Return the classes with these names whose static fields the VM has made."""
        return [java_class for name in names for java_class in self.named(name) if java_class.static_base]
