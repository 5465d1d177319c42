"""Java's named modules, their packages, and what they read and export."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.model.classes import JavaClass


class JavaModule(NamedTuple):
    address: int  # of the VM's structure, or else of its object
    name: str
    object: int  # its java.lang.Module
    loader: int  # its ClassLoader object, or 0 for the boot loader
    version: str | None
    is_open: bool  # It exports all of its packages.


class JavaPackage(NamedTuple):
    """A package that is open to a module counts as exported to it."""

    address: int | None  # of the VM's structure
    name: str  # with dots
    module: JavaModule
    to_all: bool
    to_unnamed: bool
    targets: Sequence[JavaModule]

    @property
    def is_exported(self) -> bool:
        return self.to_all or self.to_unnamed or bool(self.targets)


class JavaModules(ABC):
    """What was added while the program ran is included. Damage is reported, and what could be read is returned."""

    module_type: str | None = None  # the C type at a module's address
    package_type: str | None = None

    @abstractmethod
    def all(self) -> Sequence[JavaModule]: ...

    @abstractmethod
    def reads(self) -> Sequence[tuple[JavaModule, JavaModule]]:
        """Return each module with each that it reads."""

    @abstractmethod
    def packages(self, module: JavaModule) -> Sequence[JavaPackage]: ...

    @abstractmethod
    def address_of(self, java_class: JavaClass) -> int:
        """Return the address of the module that a class is in. That of an unnamed module is none of `all`'s."""
