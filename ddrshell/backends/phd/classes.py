"""Classes as a PHD file has them: a name, a superclass, a loader and the size of an instance."""

from collections.abc import Sequence
from functools import cached_property

from ddrshell.backends.phd.catalogue import Catalogue, ClassRecord
from ddrshell.model.classes import Classes, JavaClass, JavaField, JavaMethod
from ddrshell.model.services import PHD, Service
from ddrshell.model.signatures import PRIMITIVES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

SIGNATURES = {name: letter for letter, name in PRIMITIVES.items()}


class PhdClass(JavaClass):
    kind = PHD
    interfaces = ()
    modifiers = 0
    static_base = 0
    source_file = None

    def __init__(self, classes: "PhdClasses", record: ClassRecord, row: int) -> None:
        self._classes, self._record = classes, record
        self.address, self.name = record.address or row, record.name

    @property
    def superclass(self) -> JavaClass | None:
        return self._classes.by_row.get(self._record.superclass)

    @property
    def component(self) -> JavaClass | None:
        return self._classes.by_row.get(self._record.component)

    @property
    def loader(self) -> int:
        return self._record.loader

    @property
    def mirror(self) -> int:
        return self.address if self._record.has_mirror else 0

    @property
    def instance_size(self) -> int | None:
        return self._record.instance_size

    @property
    def may_be_interface(self) -> bool:
        return not self.is_array and len(self.lineage) == 2 and self not in self._classes.in_use

    @cached_property
    def element_signature(self) -> str | None:
        element = self.name.partition("[]")[0]
        if not self.name.endswith("[]"):
            return None
        return "[" * (self.name.count("[]") - 1) + SIGNATURES.get(element, f"L{element.replace('.', '/')};")

    @property
    def declared_fields(self) -> Sequence[JavaField]:
        raise self.unsupported(Service.FIELDS)

    @cached_property
    def instance_fields(self) -> Sequence[JavaField]:
        return () if self.is_array else self.declared_fields

    @property
    def methods(self) -> Sequence[JavaMethod]:
        raise self.unsupported(Service.DECLARATIONS)


class PhdClasses(Classes):
    def __init__(self, catalogue: Catalogue, problems: Problems) -> None:
        self._catalogue, self.problems = catalogue, problems
        self.by_row: dict[int, JavaClass] = {
            row: PhdClass(self, record, row) for row, record in enumerate(catalogue.classes, 1)
        }
        self.by_address = {each.address: each for each in self.by_row.values()}

    @cached_property
    def in_use(self) -> set[JavaClass | None]:
        """Return the classes that have an instance or a subclass."""
        instantiated = {each for row, each in self.by_row.items() if self._catalogue.counts[row][0]}
        return {*instantiated, *(each.superclass for each in self.by_row.values())}

    def all(self) -> Sequence[JavaClass]:
        if self._catalogue.losses:
            self.problems.report(f"classes may be missing: {self._catalogue.losses[0]}")
        return list(self.by_row.values())

    def at(self, address: int) -> JavaClass:
        if address not in self.by_address:
            raise Damaged(f"the file has no class at {address:#x}", address)
        return self.by_address[address]

    def method_at(self, address: int) -> JavaMethod:
        raise Damaged(f"the file has no method at {address:#x}", address)
