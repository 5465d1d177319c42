"""What a VM keeps of class files: declarations, code and constant pools, and the tables that linking makes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ddrshell.layout.types import Struct
from ddrshell.model.bytecodes import Bytecode, Constant
from ddrshell.model.classes import JavaClass, JavaMethod
from ddrshell.model.code import Position
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import ShellError, Unsupported


class MadeByVm(ShellError):
    """The class is an array or a primitive type."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was made by the VM, and not from a class file")


class Resolution(NamedTuple):
    """What the VM has linked an entry of a constant pool to."""

    is_resolved: bool | None  # None for a number, and where the dump does not tell
    target: JavaClass | JavaMethod | JavaObject | None = None
    offset: int | None = None  # of an instance field, from its object's address
    slot: int | None = None  # the address of a static field
    itable_index: int | None = None


UNRESOLVED, UNTOLD = Resolution(False), Resolution(None)


class PoolEntry(NamedTuple):
    number: int
    address: int  # of the entry that has the constant
    constant: Constant
    resolution: Resolution


class VtableEntry(NamedTuple):
    number: int
    slot: int
    method: JavaMethod | None  # None if a call only throws an error, or the class is not linked yet
    entry: int | None  # where a call from compiled code goes


class ClassHeader(NamedTuple):
    structure: Struct  # a J9ROMClass or an InstanceKlass
    name: str
    superclass: str | None
    interfaces: Sequence[str]
    modifiers: int
    version: tuple[int, int]
    source_file: str | None
    size: int | None = None  # of a ROM class
    is_shared: bool | None = None  # It lies in a shared class cache.
    details: Mapping[str, str] = {}


class DeclaredField(NamedTuple):
    name: str
    signature: str
    modifiers: int


class Handler(NamedTuple):
    start: int
    end: int
    target: int
    catches: str | None  # None for `finally`


class DeclaredMethod(NamedTuple):
    structure: Struct  # a J9ROMMethod or a Method
    method: JavaMethod  # It may have no owner, as its class need not be loaded.
    max_stack: int
    max_locals: int
    bytecodes: Iterable[Bytecode]
    handlers: Iterable[Handler]


class RomSummary(NamedTuple):
    classes: int
    sections: Mapping[str, int]  # bytes
    # The size of each ROM class that is not loaded, and that the dump has zeros in, by address. It is in no section.
    blank: Mapping[int, int]


class ClassFile(ABC):
    """One class as it was defined. Iterating raises Damaged where the rest cannot be found."""

    @abstractmethod
    def header(self) -> ClassHeader: ...

    @abstractmethod
    def fields(self) -> Iterable[DeclaredField]: ...

    @abstractmethod
    def methods(self) -> Iterable[DeclaredMethod]: ...


class ClassFiles(ABC):
    """A damaged entry is reported to the VM's `problems`, and the others are returned."""

    pool_gap: str | None = None  # a sentence on the resolutions that the dump does not tell

    @abstractmethod
    def of(self, java_class: JavaClass) -> ClassFile:
        """Return the definition of a class, or raise MadeByVm."""

    @abstractmethod
    def pool(self, java_class: JavaClass) -> Iterator[PoolEntry]: ...

    @abstractmethod
    def vtable(self, java_class: JavaClass) -> Iterator[VtableEntry]: ...

    @abstractmethod
    def positions_at(self, address: int) -> list[Position]:
        """Return the loaded methods whose bytecodes lie at an address. Classes may share theirs."""

    def at(self, address: int) -> ClassFile | None:
        """Return the definition at an address, if the VM keeps definitions apart from classes and one is there."""
        return None

    def matching(self, is_wanted: Callable[[str], bool]) -> Iterator[ClassFile]:
        """Yield by name the definitions that the VM keeps apart from classes, even those that no class uses."""
        return iter(())

    def classes_using(self, address: int) -> Sequence[JavaClass]:
        """Return the loaded classes that have the ROM class or the J9ConstantPool at an address."""
        return ()

    def methods_using(self, address: int) -> Sequence[JavaMethod]:
        """Return the loaded methods that have the ROM method at an address."""
        return ()

    def rom_summary(self, is_shared: bool | None) -> RomSummary:
        """Add up all ROM classes, or those in or outside a shared cache."""
        raise Unsupported("only OpenJ9 has ROM classes; '!classloaders' and '!memory' show what classes take here")
