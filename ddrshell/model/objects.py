"""Objects on the heap: what a backend must know of them, and the view that everything else uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, TypeAlias

from ddrshell.arch.byte_order import LITTLE, ByteOrder
from ddrshell.model.classes import Classes, JavaClass, JavaField
from ddrshell.model.floats import Single
from ddrshell.model.services import Provider, Service
from ddrshell.model.signatures import PRIMITIVE_SIZES, is_reference
from ddrshell.plumbing.caching import cached_property
from ddrshell.plumbing.errors import Damaged, NoSuchField, ShellError
from ddrshell.plumbing.text import printable
from ddrshell.target.memory import Memory

REPR_CHARACTERS = 60
FORMATS = {"Z": "?", "B": "b", "C": "H", "S": "h", "I": "i", "J": "q", "F": "f", "D": "d"}

JavaValue: TypeAlias = "bool | int | float | str | JavaObject | None"  # str: one char


class Slot(NamedTuple):
    """Where a field or an element is stored."""

    address: int
    signature: str
    static: bool = False


class Objects(ABC):
    """Addresses that go in and come out are where objects are now: uncompressed, uncoloured, forwarded."""

    memory: Memory
    reference_size: int  # of a field or an element

    @property
    @abstractmethod
    def classes(self) -> Classes: ...

    @abstractmethod
    def class_of(self, address: int) -> JavaClass:
        """Return an object's class. Raise Damaged unless the address is on the heap and its header names a class."""

    @abstractmethod
    def size_of(self, address: int) -> int:
        """Return an object's bytes on the heap, as the VM's own histogram counts them."""

    @abstractmethod
    def length_of(self, address: int) -> int: ...

    @abstractmethod
    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        """Yield the (address, element count) of each contiguous piece of these elements, which are in range."""

    @abstractmethod
    def reference_at(self, slot: Slot) -> int:
        """Return the object that a field or an element refers to, or 0 for null."""

    @abstractmethod
    def stored_form(self, slot: Slot, address: int) -> int:
        """Return the word that the slot would hold to refer to this object, or with 0, to none."""

    @abstractmethod
    def interpretations(self, word: int) -> Iterator[int]:
        """Yield what a typed number may mean, the likeliest first: an address, a compressed or coloured reference."""

    @abstractmethod
    def identity_hash(self, address: int) -> int | None:
        """Return the object's identity hash, or None if it was never asked for one."""

    @abstractmethod
    def mirrored_class(self, address: int) -> JavaClass | None:
        """Return the class that a java.lang.Class object stands for, or None, as for a primitive type."""

    def is_pinned(self, address: int) -> bool | None:
        """Return whether native code keeps the object's region from moving, or None unless the dump tells."""
        return None

    def report_unreliable(self, java_class: JavaClass, signature: str) -> None:  # noqa: B027
        """Report a problem if such objects' values of this type are not the program's. Bulk readers must call it."""

    def slot_size(self, slot: Slot) -> int:
        return PRIMITIVE_SIZES.get(slot.signature, self.reference_size)

    def read(self, slot: Slot) -> JavaValue:
        if is_reference(slot.signature):
            return self.wrap(self.reference_at(slot))
        if slot.signature == "I":  # the commonest
            return self.memory.i32(slot.address)
        return _primitives(self.memory.order, slot.signature, self.memory.read(slot.address, self.slot_size(slot)))[0]

    def is_object(self, address: int) -> bool:
        """Return whether a word, which may be anything, is the address of an object."""
        try:
            self.class_of(address)
        except Damaged:
            return False
        return True

    def wrap(self, address: int) -> "JavaObject | None":
        return JavaObject(self, address) if address else None

    def static_slot(self, field: JavaField) -> Slot:
        base = field.declared_in.static_base
        if not base:
            raise ShellError(f"{field.declared_in.name} has no static fields yet: the VM has not prepared it")
        return Slot(base + field.offset, field.signature, static=True)

    def static(self, java_class: JavaClass, name: str) -> JavaValue:
        field = java_class.static_field(name)
        if field is None:
            raise ShellError(f"{java_class.name} has no static field {name}")
        return self.read(self.static_slot(field))

    def text_order(self, element_signature: str | None) -> ByteOrder:
        """Return the byte order of the UTF-16 in a char[], or in the byte[] of a String or a builder."""
        return self.memory.order

    def identify(self, word: int) -> "JavaObject":
        """Return the object that a typed number means."""
        reasons = []
        for address in self.interpretations(word):
            try:
                self.class_of(address)
                return JavaObject(self, address)
            except Damaged as damage:
                reasons.append(str(damage))
        raise Damaged(f"{word:#x} is not an object" + (f": {reasons[0]}" if reasons else ""), word)


def primitive_in(word: int, signature: str) -> JavaValue:
    """Return the value in the low bits of a frame's slot."""
    return _primitives(LITTLE, signature, LITTLE.bytes_of(word))[0]


def _primitives(order: ByteOrder, signature: str, data: bytes) -> list[JavaValue]:
    if signature not in FORMATS:
        raise Damaged(f"{signature!r} is not the signature of a value")
    values = [value for (value,) in order.layout(FORMATS[signature]).iter_unpack(data)]
    return list(map(chr if signature == "C" else Single, values)) if signature in ("C", "F") else values


class JavaObject:
    """`obj.name` and `obj.expect("name")` read a field; `array[i]` reads an element.

    Internal, and may change: array_length, element_bytes, element_slot, elements, expect, field_of, field_slot,
    has_field, identity_hash, integer, is_pinned, mirrored_class, object_model, reference, repr_value, require_of,
    required.
    """

    # For `repr`, it returns the value of a String, a box or an enum. The class library lies a layer up, and sets it.
    repr_value: ClassVar[Callable[["JavaObject", int], object]] = lambda obj, _limit: obj

    def __init__(self, objects: Objects, address: int) -> None:
        self.object_model = objects
        self.address = address

    def __eq__(self, other: object) -> bool:
        """Return whether it is the same object of the same dump. Another dump may have any object at this address."""
        return (
            isinstance(other, JavaObject) and other.address == self.address and other.object_model is self.object_model
        )

    def __hash__(self) -> int:
        return hash(self.address)

    def __repr__(self) -> str:
        try:
            name = self.java_class.name
            name = name.replace("[]", f"[{self.array_length}]", 1) if self.java_class.is_array else name
            mirrored = self.mirrored_class
            value: object = mirrored.name if mirrored else self
            if not mirrored and self.java_class.has(Service.FIELDS):
                value = JavaObject.repr_value(self, REPR_CHARACTERS)
            return f"<{printable(name)}{'' if value is self else f' {value!r}'} at {self.address:#x}>"
        except Damaged:
            return f"<no object at {self.address:#x}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.field(name)

    def __getitem__(self, index: int) -> JavaValue:
        return self.object_model.read(self.element_slot(index + self.array_length if index < 0 else index))

    def __len__(self) -> int:
        if not self.java_class.is_array:
            raise TypeError(f"{self!r} is not an array")
        return self.array_length

    def __bool__(self) -> bool:
        return True

    def __dir__(self) -> list[str]:
        fields = self.java_class.instance_fields if self.java_class.has(Service.FIELDS) else ()
        return [*super().__dir__(), *(field.name for field in fields)]

    def __iter__(self) -> Iterator[JavaValue]:
        return self.elements()

    @cached_property
    def java_class(self) -> JavaClass:
        return self.object_model.class_of(self.address)

    @property
    def class_name(self) -> str:
        return self.java_class.name

    @property
    def mirrored_class(self) -> JavaClass | None:
        """Return the class that this stands for, if it is a java.lang.Class object."""
        return self.object_model.mirrored_class(self.address) if self.java_class.name == "java.lang.Class" else None

    @property
    def shallow_size(self) -> int:
        return self.object_model.size_of(self.address)

    @property
    def identity_hash(self) -> int | None:
        """Return the object's identity hash, or None if it was never asked for one."""
        return self.object_model.identity_hash(self.address)

    @property
    def is_pinned(self) -> bool | None:
        """Return whether native code keeps the object's region from moving, or None unless the dump tells."""
        return self.object_model.is_pinned(self.address)

    @cached_property
    def array_length(self) -> int:
        self._element_signature()
        return self.object_model.length_of(self.address)

    def require_of(self, objects: Objects) -> None:
        """Raise ShellError if it is of another dump, where its address would mean some other object."""
        if self.object_model is not objects:
            raise ShellError(f"{self!r} is of another dump, or of this one before it was altered; look it up again")

    def has_field(self, name: str) -> bool:
        return self.java_class.instance_field(name) is not None

    def field_slot(self, field: str | JavaField) -> Slot:
        declared = self.java_class.instance_field(field) if isinstance(field, str) else field
        if declared is None:
            raise Damaged(f"the {self.java_class.name} at {self.address:#x} has no field {field}", self.address)
        return Slot(self.address + declared.offset, declared.signature)

    def field(self, field: str | JavaField) -> JavaValue:
        """Return a field's value. Raise NoSuchField for a name that the class does not have."""
        if isinstance(field, str) and not self.has_field(field):
            raise NoSuchField(self.java_class.name, field, [known.name for known in self.java_class.instance_fields])
        return self.expect(field)

    def expect(self, field: str | JavaField) -> JavaValue:
        """Return a field that an intact object here must have, so that its absence is damage."""
        return self.object_model.read(self.field_slot(field))

    def field_of(self, owner: str, *names: str) -> JavaValue:
        """Return a field that this superclass declares, even if a subclass hides it, or None if there is none."""
        for field in self.java_class.instance_fields:
            if field.name in names and field.declared_in.name == owner:
                return self.expect(field)
        return None

    def reference(self, name: str) -> "JavaObject | None":
        value = self.expect(name)
        if value is None or isinstance(value, JavaObject):
            return value
        raise Damaged(f"{self.java_class.name}.{name} at {self.address:#x} is not a reference", self.address)

    def required(self, name: str) -> "JavaObject":
        """Return a reference field that an intact object never leaves null."""
        value = self.reference(name)
        if value is None:
            raise Damaged(f"{name} of the {self.java_class.name} at {self.address:#x} is null", self.address)
        return value

    def integer(self, name: str) -> int:
        value = self.expect(name)
        if isinstance(value, int):
            return value
        raise Damaged(f"{self.java_class.name}.{name} at {self.address:#x} is not an integer", self.address)

    def element_slot(self, index: int) -> Slot:
        if not 0 <= index < self.array_length:
            raise ShellError(f"index {index} is outside the {self.array_length} elements at {self.address:#x}")
        address, _ = next(self.object_model.element_runs(self.address, index, 1))
        return Slot(address, self._element_signature())

    def element_bytes(self, start: int = 0, stop: int | None = None) -> bytes:
        """Return elements as they are stored. The range is clipped to the array."""
        size = self.object_model.slot_size(Slot(0, self._element_signature()))
        return b"".join(
            self.object_model.memory.read(address, count * size) for address, count in self._runs(start, stop)
        )

    def elements(self, start: int = 0, stop: int | None = None) -> Iterator[JavaValue]:
        """Yield the elements of a range, which is clipped to the array."""
        signature, memory = self._element_signature(), self.object_model.memory
        size = self.object_model.slot_size(Slot(0, signature))
        for address, count in self._runs(start, stop):
            end = address + count * size
            if is_reference(signature):
                yield from (self.object_model.read(Slot(slot, signature)) for slot in range(address, end, size))
            else:
                for piece in range(address, end, 1 << 16):
                    yield from _primitives(memory.order, signature, memory.read(piece, min(1 << 16, end - piece)))

    def _runs(self, start: int, stop: int | None) -> Iterator[tuple[int, int]]:
        stop = self.array_length if stop is None else min(stop, self.array_length)
        return self.object_model.element_runs(self.address, start, stop - start) if 0 <= start < stop else iter(())

    def _element_signature(self) -> str:
        signature = self.java_class.element_signature
        if signature is None:
            raise Damaged(f"the {self.java_class.name} at {self.address:#x} is not an array", self.address)
        return signature


class NamedObject(JavaObject):
    """An object that a dump only names, as a thread dump names a lock: it has `address` and `class_name`, no more.

    Internal, and may change: object_model.
    """

    class_name = ""

    def __init__(self, dump: Provider, address: int, class_name: str) -> None:
        self._dump, self.address, self.class_name = dump, address, class_name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedObject) and (other.address, other._dump) == (self.address, self._dump)

    __hash__ = JavaObject.__hash__

    def __repr__(self) -> str:
        return f"<{printable(self.class_name)} at {self.address:#x}>"

    @property
    def object_model(self) -> Objects:  # type: ignore[override]
        raise self._dump.unsupported(Service.OBJECTS)
